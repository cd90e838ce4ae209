/* turns.h: shortening a conversation that has outgrown the context. Pure.
 * A turn is a user message and all that answers it, tool calls and their results included. */
#ifndef GFXRUN_ENGINE_TURNS_H
#define GFXRUN_ENGINE_TURNS_H
#include <yyjson.h>

/* `messages` is an array of objects with a "role". */
size_t turns_count(yyjson_mut_val *messages);
/* Removes up to `count` of the oldest turns, and says how many it did. System messages and the last turn stay. */
size_t turns_drop(yyjson_mut_val *messages, size_t count);
#endif
