#include "os/windows/event_log.h"
#include "os/system.h"
#include "os/windows/optional.h"
#include <stdlib.h>
#include <winevt.h>

#define NEXT_TIMEOUT_MS 5000
#define MAX_RECORD_BYTES (256 * KIB)

bool win_event_log_query(const char *channel, const char *query, size_t max, struct strlist *records, struct err *err)
{
    __auto_type open = WIN_OPTIONAL(L"wevtapi.dll", EvtQuery);
    __auto_type next = WIN_OPTIONAL(L"wevtapi.dll", EvtNext);
    __auto_type render = WIN_OPTIONAL(L"wevtapi.dll", EvtRender);
    __auto_type close = WIN_OPTIONAL(L"wevtapi.dll", EvtClose);
    /* Wine exports these, and ends the program that calls some of them. */
    if (!open || !next || !render || !close || os_is_wine())
        return err_set(err, ERR_UNSUPPORTED, "there is no Event Log here");
    wchar_t *wide_channel = win_wide(channel), *wide_query = win_wide(query), *xml = mem_alloc(MAX_RECORD_BYTES, 1);
    EVT_HANDLE record, results = open(NULL, wide_channel, wide_query, EvtQueryChannelPath | EvtQueryReverseDirection);
    if (!results)
        win_err_set(err, GetLastError(), "cannot read the %s event log", channel);
    for (DWORD got, used, count; results && max > 0 && next(results, 1, &record, NEXT_TIMEOUT_MS, 0, &got); max--) {
        if (render(NULL, record, EvtRenderEventXml, MAX_RECORD_BYTES, xml, &used, &count))
            strlist_take(records, win_utf8(xml));
        close(record);
    }
    if (results)
        close(results);
    free(xml);
    free(wide_query);
    free(wide_channel);
    return results != NULL;
}
