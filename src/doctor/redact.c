#include "doctor/redact.h"
#include "base/buf.h"
#include "base/path.h"
#include "base/str.h"
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define ALNUM "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define SHORTEST_TOKEN 16
#define SHORTEST_NAME 3

/* Each of these looks at one position. If it finds its kind there it writes a stand-in and returns the length taken. */
typedef size_t (*redactor)(struct identity *identity, const char *at, struct buf *out);

static size_t slashes(const char *at)
{
    return strspn(at, "/\\");
}

/* Logs spell a path with either slash, and double the backslashes. */
static size_t own_home(struct identity *identity, const char *at, struct buf *out)
{
    const char *home = identity->home, *start = at;
    if (!home || strlen(path_base(home)) == 0)
        return 0;
    while (*home && (slashes(home) ? slashes(at) > 0 : tolower((unsigned char)*home) == tolower((unsigned char)*at))) {
        at += MAX_OF(slashes(at), 1U);
        home += MAX_OF(slashes(home), 1U);
    }
    if (*home || isalnum((unsigned char)*at))
        return 0;
    buf_adds(out, path_is_windows(identity->home) ? "C:\\Users\\USER" : "/home/USER");
    return (size_t)(at - start);
}

static size_t any_home(struct identity *identity, const char *at, struct buf *out)
{
    (void)identity;
    size_t len = slashes(at);
    if (len == 0)
        return 0;
    size_t word = str_istarts(at + len, "users") ? 5 : str_starts(at + len, "home") ? 4 : 0;
    if (word == 0 || slashes(at + len + word) == 0)
        return 0;
    len += word + slashes(at + len + word);
    size_t name = strcspn(at + len, "/\\\"';:,\n");
    if (!slashes(at + len + name))
        name = strcspn(at + len, "/\\\"';:,\n ");
    buf_add(out, at, len);
    buf_adds(out, "USER");
    return len + name;
}

static size_t known_secret(struct identity *identity, const char *at, struct buf *out)
{
    for (size_t i = 0; i < identity->secrets.count; i++) {
        if (str_starts(at, identity->secrets.items[i])) {
            buf_adds(out, "SECRET");
            return strlen(identity->secrets.items[i]);
        }
    }
    return 0;
}

/* These identify nobody, and a report needs them for other things. */
static bool is_common(const char *name)
{
    static const char *const common[] = { "root", "user", "admin", "amd",    "ollama",  "rocm",  "llama",  "home",
                                          "gpu",  "cpu",  "hip",   "server", "windows", "linux", "radeon", "vulkan" };
    for (size_t i = 0; i < COUNT_OF(common); i++)
        if (str_ieq(name, common[i]))
            return true;
    return false;
}

/* The longest counts: a computer is often named after its user. */
static size_t known_name(struct identity *identity, const char *at, struct buf *out)
{
    size_t longest = 0;
    for (size_t i = 0; i < identity->names.count; i++) {
        const char *name = identity->names.items[i];
        size_t len = strlen(name);
        if (len >= SHORTEST_NAME && str_istarts(at, name) && !isalnum((unsigned char)at[len]) && !is_common(name))
            longest = MAX_OF(longest, len);
    }
    if (longest)
        buf_adds(out, "NAME");
    return longest;
}

/* A mask may give only the start of an id; it must still match the id's stand-in, and no other. */
static size_t gpu_id(struct identity *identity, const char *at, struct buf *out)
{
    size_t digits = str_starts(at, "GPU-") ? strspn(at + 4, "0123456789abcdefABCDEF-") : 0, number = 0;
    if (digits < 4)
        return 0;
    char *id = str_ndup(at, 4 + digits);
    while (number < identity->gpu_ids.count && !str_istarts(identity->gpu_ids.items[number], id))
        number++;
    if (number == identity->gpu_ids.count)
        strlist_add(&identity->gpu_ids, id);
    buf_addf(out, "GPU-%04zx%.*s", number + 1, (int)(digits - 4), "000000000000");
    free(id);
    return 4 + digits;
}

static size_t token(struct identity *identity, const char *at, struct buf *out)
{
    static const char *const prefixes[] = {
        "hf_", "sk-", "ghp_", "gho_", "github_pat_", "eyJ", "AAAAC3Nz", "AAAAB3Nz"
    };
    (void)identity;
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        size_t len = str_starts(at, prefixes[i]) ? strspn(at, ALNUM "_-.+/") : 0;
        if (len >= SHORTEST_TOKEN) {
            buf_adds(out, "SECRET");
            return len;
        }
    }
    return 0;
}

/* "api_key=...", "--api-key ...", "password: ...", "Bearer ...". */
static size_t labelled_secret(struct identity *identity, const char *at, struct buf *out)
{
    static const char *const labels[] = { "api-key",  "api_key",  "apikey",       "password", "secret",
                                          "hf-token", "hf_token", "access_token", "bearer",   "token=",
                                          "key=",     "serial=",  "serial:" };
    (void)identity;
    for (size_t i = 0; i < COUNT_OF(labels); i++) {
        if (!str_istarts(at, labels[i]))
            continue;
        size_t label = strlen(labels[i]), gap = strspn(at + label, " =:\"'");
        size_t value = strcspn(at + label + gap, " \"',;&]\n");
        if (value == 0 || (gap == 0 && isalpha((unsigned char)at[label - 1])))
            continue;
        buf_add(out, at, label + gap);
        buf_adds(out, "SECRET");
        return label + gap + value;
    }
    return 0;
}

/* A mail address, a shell's prompt, or the name and password in a URL. */
static size_t account(struct identity *identity, const char *at, struct buf *out)
{
    (void)identity;
    size_t name = strspn(at, ALNUM "._-+%:");
    if (name == 0 || at[name] != '@' || !isalnum((unsigned char)at[name + 1]))
        return 0;
    size_t host = strspn(at + name + 1, ALNUM "._-");
    /* Not a symbol's version, as in hipMalloc@hip_4.2. */
    if (memchr(at + name + 1, '_', host))
        return 0;
    buf_adds(out, "USER@HOST");
    return name + 1 + host;
}

/* Versions have four parts too, so an address counts only with a port or in a URL. */
static size_t address(struct identity *identity, const char *at, struct buf *out)
{
    (void)identity;
    size_t len = strspn(at, "0123456789."), dots = 0;
    for (size_t i = 0; i < len; i++)
        dots += at[i] == '.';
    bool placed = (at[len] == ':' && isdigit((unsigned char)at[len + 1])) || str_ends(buf_str(out), "://") ||
                  str_starts(at, "192.168.");
    if (dots != 3 || !placed || str_starts(at, "127.") || str_starts(at, "0.0.0.0"))
        return 0;
    buf_adds(out, "ADDRESS");
    return len;
}

char *redact_text(struct identity *identity, const char *text)
{
    static const redactor anywhere[] = { known_secret, own_home, any_home };
    static const redactor at_a_word[] = { gpu_id, token, labelled_secret, account, known_name, address };
    struct buf out = { 0 };
    for (const char *at = text; *at;) {
        size_t taken = 0;
        for (size_t i = 0; i < COUNT_OF(anywhere) && !taken; i++)
            taken = anywhere[i](identity, at, &out);
        bool starts_word = at == text || !isalnum((unsigned char)at[-1]);
        for (size_t i = 0; starts_word && i < COUNT_OF(at_a_word) && !taken; i++)
            taken = at_a_word[i](identity, at, &out);
        if (!taken)
            buf_addc(&out, *at);
        at += MAX_OF(taken, 1U);
    }
    return buf_detach(&out);
}

/* Values from our own vocabulary, which a user's name might happen to be part of. */
static bool is_vocabulary(const char *key)
{
    static const char *const keys[] = { "cause", "severity", "backend", "verdict", "kind", "id", "os", "source" };
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (str_eq(key, keys[i]))
            return true;
    return false;
}

void redact_json(struct identity *identity, yyjson_mut_doc *doc, yyjson_mut_val *value)
{
    size_t index, count;
    yyjson_mut_val *key, *item;
    if (yyjson_mut_is_str(value)) {
        char *text = redact_text(identity, yyjson_mut_get_str(value));
        yyjson_mut_set_str(value, yyjson_mut_get_str(yyjson_mut_strcpy(doc, text)));
        free(text);
    }
    yyjson_mut_arr_foreach(value, index, count, item)
    {
        redact_json(identity, doc, item);
    }
    yyjson_mut_obj_foreach(value, index, count, key, item)
    {
        if (!is_vocabulary(yyjson_mut_get_str(key)))
            redact_json(identity, doc, item);
    }
}

void identity_release(struct identity *identity)
{
    strlist_release(&identity->names);
    strlist_release(&identity->secrets);
    strlist_release(&identity->gpu_ids);
}
