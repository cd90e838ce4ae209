/* state.h: JSON files that gfxrun stores. Each is an object with a "version"; a file from a newer gfxrun is
 * refused and left untouched. Hold state_lock from load to save when changing one. */
#ifndef GFXRUN_STATE_H
#define GFXRUN_STATE_H
#include "base/json.h"
#include "os/fs.h"

#define STATE_MAX_BYTES (64 * MIB)

/* A missing file is a success with *doc NULL, which the json.h getters accept as yyjson_doc_get_root(*doc).
 * ERR_UNSUPPORTED: newer than `version`. ERR_BAD_INPUT: damaged. */
bool state_load(const char *path, int version, yyjson_doc **doc, struct err *err);
/* For a file that is replaced unread. */
bool state_is_newer(const char *path, int version);
/* Sets "version" in the root object and replaces the file in one step. */
bool state_save(const char *path, int version, yyjson_mut_doc *doc, struct err *err);
/* Locks "path.lock", waiting a while for another holder. End with os_lock_release. */
struct os_lock *state_lock(const char *path, struct err *err);
#endif
