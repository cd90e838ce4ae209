/* anthropic.h: what the engine's own Messages route needs done for it. Pure; see relay.h. */
#ifndef GFXRUN_SERVER_ANTHROPIC_H
#define GFXRUN_SERVER_ANTHROPIC_H
#include "server/catalog.h"

bool anthropic_adapt(yyjson_mut_doc *request, const struct served_model *model, struct err *err);
#endif
