#include "cli/chat/conversation.h"

#include "base/str.h"
#include "home/chats.h"
#include "home/state.h"
#include <stdlib.h>
#include <string.h>

void conversation_start(struct conversation *conversation, const char *system)
{
    yyjson_mut_val *root;
    conversation->doc = json_new(&root);
    conversation->messages = yyjson_mut_obj_add_arr(conversation->doc, root, "messages");
    conversation_set_system(conversation, system);
}

void conversation_copy(struct conversation *copy, const struct conversation *conversation)
{
    copy->doc = yyjson_mut_doc_mut_copy(conversation->doc, NULL);
    copy->messages = yyjson_mut_obj_get(yyjson_mut_doc_get_root(copy->doc), "messages");
}

void conversation_release(struct conversation *conversation)
{
    yyjson_mut_doc_free(conversation->doc);
    *conversation = (struct conversation){ 0 };
}

static yyjson_mut_val *new_message(yyjson_mut_doc *doc, const char *role, const char *content)
{
    yyjson_mut_val *message = yyjson_mut_obj(doc);
    json_add_str(doc, message, "role", role);
    json_add_str(doc, message, "content", content);
    return message;
}

void conversation_add(struct conversation *conversation, const char *role, const char *content)
{
    yyjson_mut_arr_append(conversation->messages, new_message(conversation->doc, role, content));
}

const char *conversation_system(const struct conversation *conversation)
{
    yyjson_mut_val *first = yyjson_mut_arr_get_first(conversation->messages);
    bool is_system = yyjson_mut_equals_str(yyjson_mut_obj_get(first, "role"), "system");
    return is_system ? yyjson_mut_get_str(yyjson_mut_obj_get(first, "content")) : NULL;
}

void conversation_set_system(struct conversation *conversation, const char *system)
{
    if (conversation_system(conversation))
        yyjson_mut_arr_remove_first(conversation->messages);
    if (!str_empty(system))
        yyjson_mut_arr_prepend(conversation->messages, new_message(conversation->doc, "system", system));
}

char *conversation_path(const char *name, struct err *err)
{
    return strpbrk(name, "/\\") || str_iends(name, ".json") ? os_absolute(name) : chats_path(name, err);
}

static bool read_messages(struct conversation *conversation, yyjson_val *messages)
{
    yyjson_arr_iter iter = yyjson_arr_iter_with(messages);
    for (yyjson_val *message; (message = yyjson_arr_iter_next(&iter));) {
        const char *role = json_str(message, "role"), *content = json_str(message, "content");
        if (!content || !(str_eq(role, "system") || str_eq(role, "user") || str_eq(role, "assistant")))
            return false;
        conversation_add(conversation, role, content);
    }
    return yyjson_is_arr(messages);
}

bool conversation_load(struct conversation *conversation, const char *path, struct err *err)
{
    yyjson_doc *doc;
    if (!state_load(path, CHATS_VERSION, &doc, err))
        return false;
    if (!doc) {
        err_set(err, ERR_NOT_FOUND, "there is no conversation '%s'", path);
        return err_next_step(err, "/load with no name lists the saved ones");
    }
    struct conversation loaded;
    conversation_start(&loaded, NULL);
    bool ok = read_messages(&loaded, yyjson_obj_get(yyjson_doc_get_root(doc), "messages"));
    yyjson_doc_free(doc);
    conversation_release(ok ? conversation : &loaded);
    if (ok)
        *conversation = loaded;
    return ok || err_set(err, ERR_BAD_INPUT,
                         "'%s' is not a conversation: it needs \"messages\", each with a role and text", path);
}

bool conversation_save(const struct conversation *conversation, const char *model, const char *path, struct err *err)
{
    struct conversation copy = { 0 };
    struct err problem = { 0 };
    bool replaceable = conversation_load(&copy, path, &problem) || problem.code == ERR_NOT_FOUND;
    conversation_release(&copy);
    if (!replaceable) {
        err_set(err, ERR_EXISTS, "'%s' is there already, and is not a conversation that this gfxrun can read", path);
        return err_next_step(err, "save under another name");
    }
    conversation_copy(&copy, conversation);
    json_add_str(copy.doc, yyjson_mut_doc_get_root(copy.doc), "model", model);
    bool ok = state_save(path, CHATS_VERSION, copy.doc, err);
    conversation_release(&copy);
    return ok;
}
