/* event_list.h: shared by the two events.c. */
#ifndef GFXRUN_OS_EVENT_LIST_H
#define GFXRUN_OS_EVENT_LIST_H
#include "os/events.h"

/* Keeps the list in order of time, and at most OS_MAX_EVENTS long. */
void os_events_add(struct os_events *events, const struct os_event *event);
#endif
