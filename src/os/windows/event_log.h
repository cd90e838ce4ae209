/* event_log.h: records of the Event Log as XML, because their messages are translated. */
#ifndef GFXRUN_OS_WIN_EVENT_LOG_H
#define GFXRUN_OS_WIN_EVENT_LOG_H
#include "base/err.h"
#include "base/strlist.h"

/* Appends the newest `max` records of a channel that match an XPath query. */
bool win_event_log_query(const char *channel, const char *query, size_t max, struct strlist *records, struct err *err);
#endif
