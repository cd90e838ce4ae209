/* sim.h: the simulated machine, a folder that tests/support/machines.py writes and SIM_MACHINE names. */
#ifndef GFXRUN_TESTS_SIM_H
#define GFXRUN_TESTS_SIM_H
#include "base/json.h"
#include "base/path.h"
#include "base/str.h"
#include "os/env.h"
#include "os/fs.h"
#include <stdlib.h>
#include <string.h>

/* With no machine named, every path is one that does not exist. */
static inline char *sim_path(const char *name)
{
    char *folder = os_getenv("SIM_MACHINE");
    char *path = path_join(folder ? folder : "/no simulated machine", name);
    free(folder);
    return path;
}

/* machine.json as it is now; NULL if there is none. */
static inline yyjson_doc *sim_load(void)
{
    char *path = sim_path("machine.json");
    char *text = os_read_text(path, MIB, NULL);
    yyjson_doc *doc = text ? json_parse(text, strlen(text), NULL) : NULL;
    free(text);
    free(path);
    return doc;
}

static inline yyjson_arr_iter sim_list(yyjson_doc *doc, const char *key)
{
    return yyjson_arr_iter_with(yyjson_obj_get(yyjson_doc_get_root(doc), key));
}

#define SIM_TEXT(field, item, key) str_copy(field, sizeof(field), json_str(item, key) ? json_str(item, key) : "")
#endif
