/* chat.h: asking a loaded model, once or in a conversation on the terminal. */
#ifndef GFXRUN_CHAT_H
#define GFXRUN_CHAT_H
#include "cli/chat/conversation.h"
#include "cli/chat/link.h"
#include "cli/chat/request.h"

#define CHAT_MAX_PROMPT (16 * MIB)

struct chat {
    struct chat_link link;
    struct chat_settings settings;
    struct conversation conversation;
    const struct progress *progress;
    bool json;             /* print the whole answer as JSON, and stream nothing */
    size_t turns_left_out; /* the oldest ones, which no longer fit: still saved, but not sent */
};

/* Prints the answer and the line about its speed, and adds both sides to the conversation; so does an answer that
 * Ctrl-C cut short (ERR_CANCELLED). After any other failure the conversation is as it was. */
bool chat_ask(struct chat *chat, const char *prompt, struct err *err);
/* Until the user leaves. False if the model is lost for good. */
bool chat_converse(struct chat *chat, struct err *err);
#endif
