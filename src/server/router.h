/* router.h: from a request's head to its route, past the guard. */
#ifndef GFXRUN_SERVER_ROUTER_H
#define GFXRUN_SERVER_ROUTER_H
#include "server/call.h"
#include "server/guard.h"

/* 0, with the exchange's route and rest set; else the status to refuse the request with, and err. */
int router_admit(struct call *call, const struct guard *guard, struct err *err);
#endif
