#include "net/proxy.h"

#include "base/str.h"
#include "net/url.h"
#include "os/env.h"
#include <stdlib.h>
#include <string.h>

#define SEPARATORS "; \t\r\n"

static bool is_excepted(const char *exceptions, const char *url)
{
    struct strlist patterns = { 0 };
    strlist_split(&patterns, exceptions, SEPARATORS);
    char *host = url_host(url);
    bool excepted =
        !host || strlist_matches(&patterns, host) || (strlist_has(&patterns, "<local>") && !strpbrk(host, ".:"));
    free(host);
    strlist_release(&patterns);
    return excepted;
}

/* An empty label finds the entry that has none. */
static const char *labelled(const struct strlist *entries, const char *label)
{
    for (size_t i = 0; i < entries->count; i++) {
        const char *entry = entries->items[i];
        if (*label ? str_istarts(entry, label) && entry[strlen(label)] : !strchr(entry, '='))
            return entry + strlen(label);
    }
    return NULL;
}

char *proxy_choose(const struct os_proxy *settings, const char *url)
{
    if (is_excepted(settings->exceptions, url))
        return NULL;
    struct strlist entries = { 0 };
    strlist_split(&entries, settings->servers, SEPARATORS);
    const char *server = labelled(&entries, str_istarts(url, "https:") ? "https=" : "http="), *scheme = "http://";
    if (!server)
        server = labelled(&entries, "");
    if (!server) {
        server = labelled(&entries, "socks=");
        scheme = "socks4a://";
    }
    char *proxy = server ? str_format("%s%s", str_contains(server, "://") ? "" : scheme, server) : NULL;
    strlist_release(&entries);
    return proxy;
}

static bool environment_names_one(void)
{
    static const char *const variables[] = { "https_proxy", "HTTPS_PROXY", "http_proxy", "all_proxy", "ALL_PROXY" };
    bool named = false;
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        char *value = os_getenv(variables[i]);
        named |= value != NULL;
        free(value);
    }
    return named;
}

char *proxy_for(const char *url)
{
    if (url_is_loopback(url))
        return str_dup("");
    if (environment_names_one())
        return NULL;
    struct os_proxy settings = os_proxy_settings();
    char *proxy = proxy_choose(&settings, url);
    free(settings.servers);
    free(settings.exceptions);
    return proxy;
}
