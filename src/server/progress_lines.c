#include "server/progress_lines.h"

#include "os/system.h"

enum { BYTES_EVERY_MS = 200 };

static yyjson_mut_doc *new_line(yyjson_mut_val **root, const char *kind, const char *text)
{
    yyjson_mut_doc *doc = json_new(root);
    json_add_str(doc, *root, "kind", kind);
    if (text)
        json_add_str(doc, *root, "text", text);
    return doc;
}

yyjson_mut_doc *progress_lines_done(yyjson_mut_val **root)
{
    return new_line(root, "done", NULL);
}

static void report(void *context, const struct progress_event *event)
{
    struct progress_lines *lines = context;
    uint64_t now = os_clock_ms();
    if (event->kind == PROGRESS_BYTES && now - lines->sent_ms < BYTES_EVERY_MS)
        return;
    lines->sent_ms = event->kind == PROGRESS_BYTES ? now : 0;
    reply_progress(lines->exchange, event);
}

static bool cancelled(void *context)
{
    const struct progress_lines *lines = context;
    return progress_cancelled(&lines->exchange->progress, NULL);
}

static bool confirm(void *context, const char *question)
{
    const struct progress_lines *lines = context;
    yyjson_mut_val *root;
    bool yes = json_bool(lines->exchange->json, "yes", false);
    if (!yes)
        reply_line(lines->exchange, new_line(&root, "question", question));
    return yes;
}

const struct progress *progress_lines_start(struct progress_lines *lines, struct exchange *exchange)
{
    *lines = (struct progress_lines){ { report, cancelled, confirm, lines }, exchange, 0 };
    return &lines->progress;
}
