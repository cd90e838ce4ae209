/* Stands in for src/os/windows/event_log.c: the records are in machine.json. */
#include "os/windows/event_log.h"
#include "../sim.h"

bool win_event_log_query(const char *channel, const char *query, size_t max, struct strlist *records, struct err *err)
{
    (void)err;
    yyjson_doc *doc = sim_load();
    yyjson_arr_iter iter = sim_list(doc, "events");
    for (yyjson_val *item; records->count < max && (item = yyjson_arr_iter_next(&iter));)
        if (str_eq(json_str(item, "channel"), channel) && str_contains(query, json_str(item, "selector")))
            strlist_add(records, json_str(item, "xml"));
    yyjson_doc_free(doc);
    return true;
}
