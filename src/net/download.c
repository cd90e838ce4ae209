#include "net/download.h"

#include "base/path.h"
#include "base/str.h"
#include "os/system.h"
#include <stdlib.h>
#include <string.h>

enum { FIRST_PAUSE_MS = 250, LONGEST_PAUSE_MS = 30000, POLL_MS = 100, MAX_VALIDATOR = 1024 };

struct transfer {
    const struct download *download;
    const struct progress *progress;
    const char *label;
    char *partial, *validator_path, *status_text;
    char *validator; /* the ETag or date of the reply that the partial file came from */
    struct os_file *file;
    struct sha256 *hash; /* of the partial file's bytes */
    uint64_t have, total;
    bool body_started, resumed;
};

bool download_status_error(const char *what, const struct http_response *response, struct err *err)
{
    int status = response->status;
    if (status == 404 || status == 410)
        return err_set(err, ERR_NOT_FOUND, "the server does not have %s (HTTP %d)", what, status);
    if (status == 401 || status == 403)
        return err_set(err, ERR_DENIED, "the server refused %s (HTTP %d)", what, status);
    if (status == 429)
        err_set(err, ERR_BUSY, "the server limits how often %s may be asked for (HTTP 429)", what);
    else
        err_set(err, ERR_NETWORK, "the server could not send %s (HTTP %d)", what, status);
    return err_next_step(err, "try again later");
}

static bool status_may_pass(int status)
{
    return status == 408 || status == 429 || (status >= 500 && status != 501);
}

/* 0 if the server asks for a longer wait than is worth sitting through. */
static unsigned pause_after(unsigned failures, const struct http_response *response)
{
    int64_t seconds;
    const char *asked = http_header(response, "Retry-After");
    if (asked && str_to_int(asked, &seconds) && seconds > 0)
        return seconds <= LONGEST_PAUSE_MS / 1000 ? (unsigned)seconds * 1000 : 0;
    return (unsigned)FIRST_PAUSE_MS << (failures - 1);
}

static bool wait_for(unsigned ms, const struct progress *progress, struct err *err)
{
    for (uint64_t end = os_clock_ms() + ms; os_clock_ms() < end; os_sleep_ms(POLL_MS / 2))
        if (progress_cancelled(progress, err))
            return false;
    return true;
}

bool download_reply(const struct http_request *request, struct http_response *response, struct err *err)
{
    for (unsigned failures = 1;; failures++) {
        struct err problem = { 0 };
        bool ok = http_fetch(request, response, &problem);
        bool may_pass = ok ? status_may_pass(response->status) : problem.code == ERR_NETWORK;
        unsigned pause = may_pass && failures < DOWNLOAD_TRIES ? pause_after(failures, response) : 0;
        if (!pause) {
            if (!ok)
                err_copy(err, &problem);
            return ok;
        }
        http_response_release(response);
        if (!wait_for(pause, request->progress, err))
            return false;
    }
}

static void take_digest(struct transfer *t, char hex[SHA256_HEX_SIZE])
{
    sha256_finish(t->hash, hex);
    t->hash = sha256_start();
}

static bool start_over(struct transfer *t, struct err *err)
{
    char unused[SHA256_HEX_SIZE];
    take_digest(t, unused);
    t->have = 0;
    t->resumed = false;
    str_take(&t->validator, NULL);
    return os_remove(t->partial, err) && os_remove(t->validator_path, err);
}

/* Without a digest or a validator nothing could tell that the file changed between two tries. */
static bool can_resume(const struct transfer *t)
{
    return (t->download->sha256 || t->validator) && (!t->download->size || t->have <= t->download->size);
}

static bool adopt_partial(struct transfer *t, struct err *err)
{
    struct os_stat stat;
    if (!os_stat(t->partial, &stat, NULL))
        return true;
    t->have = stat.size;
    t->validator = os_read_text(t->validator_path, MAX_VALIDATOR, NULL);
    if (!t->have || !can_resume(t))
        return start_over(t, err);
    progress_note(t->progress, "resuming %s after %s", t->label, str_size(t->have).text);
    t->resumed = true;
    return sha256_add_file(t->hash, t->partial, t->progress, err);
}

static bool keep_validator(struct transfer *t, const struct http_response *response, struct err *err)
{
    const char *value = http_header(response, "ETag");
    if (!value || str_starts(value, "W/"))
        value = http_header(response, "Last-Modified");
    if (t->download->sha256 || str_empty(value) || strlen(value) >= MAX_VALIDATOR)
        return true;
    str_take(&t->validator, str_dup(value));
    return os_write_file(t->validator_path, value, strlen(value), err);
}

static bool wrong_size(const struct transfer *t, uint64_t size, struct err *err)
{
    if (!t->download->size)
        return err_set(err, ERR_LIMIT, "%s is larger than the limit of %s", t->label,
                       str_limit(DOWNLOAD_MAX_BYTES).text);
    err_set(err, ERR_BAD_DOWNLOAD, "the server sent %llu bytes for %s, which should have %llu",
            (unsigned long long)size, t->label, (unsigned long long)t->download->size);
    return err_next_step(err, "try again; if it repeats, a proxy, mirror or login page is answering in its place");
}

static bool check_range(struct transfer *t, const struct http_response *response, struct err *err)
{
    char *expected = str_format("bytes %llu-", (unsigned long long)t->have);
    bool right = str_istarts(http_header(response, "Content-Range"), expected);
    free(expected);
    return right || (start_over(t, err) && err_set(err, ERR_NETWORK, "the server sent the wrong part of the file"));
}

/* A proxy's error page must not cost the part that is here. */
static bool is_other_file(const struct transfer *t, const struct http_response *response)
{
    int64_t length = 0;
    bool known =
        !http_header(response, "Content-Encoding") && str_to_int(http_header(response, "Content-Length"), &length);
    if (known && t->download->size)
        return (uint64_t)length != t->download->size;
    return str_istarts(http_header(response, "Content-Type"), "text/html") && (uint64_t)length < t->have;
}

static bool begin_body(struct transfer *t, const struct http_response *response, struct err *err)
{
    t->body_started = true;
    if (t->have && response->status != 206 && is_other_file(t, response)) {
        err_set(err, ERR_NETWORK, "something else was sent in place of %s", t->label);
        return err_next_step(err, "check whether a proxy or a sign-in page answers, then try again");
    }
    if (response->status == 206 ? !check_range(t, response, err)
                                : !start_over(t, err) || !keep_validator(t, response, err))
        return false;
    int64_t number;
    const char *length = http_header(response, "Content-Length");
    if (response->status == 206)
        length = str_after(http_header(response, "Content-Range"), "/");
    /* A length of compressed bytes says nothing of the file. */
    if (!t->download->size && length && str_to_int(length, &number) && number > 0 &&
        !http_header(response, "Content-Encoding"))
        t->total = (uint64_t)number;
    if (t->total > DOWNLOAD_MAX_BYTES)
        return wrong_size(t, t->total, err);
    if (t->total > t->have && !os_check_space(t->partial, t->total - t->have, t->label, err))
        return false;
    t->file = os_file_open(t->partial, OS_APPEND, err);
    return t->file != NULL;
}

static bool on_data(void *context, const struct http_response *response, const char *bytes, size_t len, struct err *err)
{
    struct transfer *t = context;
    if (!t->body_started && !begin_body(t, response, err))
        return false;
    if (t->have + len > (t->download->size ? t->download->size : DOWNLOAD_MAX_BYTES))
        return wrong_size(t, t->have + len, err);
    if (!os_file_write(t->file, bytes, len, err))
        return false;
    sha256_add(t->hash, bytes, len);
    t->have += len;
    progress_bytes(t->progress, t->status_text, t->have, t->total);
    return true;
}

static bool judge_reply(struct transfer *t, const struct http_response *response, struct err *err)
{
    if (response->status == 416 && t->have)
        return start_over(t, err) && err_set(err, ERR_NETWORK, "the server cannot resume this file");
    if (response->status / 100 != 2) {
        download_status_error(t->label, response, err);
        if (t->download->explain)
            t->download->explain(t->download->context, response, err);
        return false;
    }
    if (!t->body_started && !begin_body(t, response, err))
        return false;
    if (t->have < t->total && response->status == 206)
        return err_set(err, ERR_NETWORK, "the server sent only part of the file");
    if (t->have < t->total && !http_header(response, "Content-Length"))
        return err_set(err, ERR_NETWORK, "the connection closed early");
    return os_file_sync(t->file, err);
}

static bool try_once(struct transfer *t, struct http_response *response, struct err *err)
{
    if (t->have && !can_resume(t) && !start_over(t, err))
        return false;
    struct strlist headers = { 0 };
    if (t->have)
        strlist_addf(&headers, "Range: bytes=%llu-", (unsigned long long)t->have);
    if (t->have && t->validator)
        strlist_addf(&headers, "If-Range: %s", t->validator);
    struct http_request request = { .url = t->download->url,
                                    .token = t->download->token,
                                    .headers = &headers,
                                    .stall_ms = DOWNLOAD_STALL_MS,
                                    .on_data = on_data,
                                    .context = t,
                                    .progress = t->progress };
    t->body_started = false;
    t->total = t->download->size;
    bool ok = http_fetch(&request, response, err) && judge_reply(t, response, err);
    os_file_close(t->file);
    t->file = NULL;
    strlist_release(&headers);
    return ok;
}

static bool fetch_rest(struct transfer *t, struct err *err)
{
    uint64_t furthest = t->have;
    unsigned failures = 0, patience = DOWNLOAD_TRIES;
    while (!t->download->size || t->have < t->download->size) {
        struct http_response response = { 0 };
        bool ok = try_once(t, &response, err);
        if (t->have > furthest) {
            furthest = t->have;
            failures = 0;
            patience = 2 * DOWNLOAD_TRIES;
        }
        bool broke = response.status < 400 || response.status == 416;
        bool may_pass = broke ? err->code == ERR_NETWORK || err->code == ERR_TIMEOUT : status_may_pass(response.status);
        unsigned pause = !ok && may_pass && ++failures < patience ? pause_after(failures, &response) : 0;
        http_response_release(&response);
        if (!pause)
            return ok;
        progress_step(t->progress, "%s; trying %s again", err->message, t->label);
        if (!wait_for(pause, t->progress, err))
            return false;
    }
    return true;
}

static bool verify(struct transfer *t, char digest[SHA256_HEX_SIZE], struct err *err)
{
    take_digest(t, digest);
    if (t->download->size && t->have != t->download->size)
        return wrong_size(t, t->have, err);
    if (!t->download->sha256 || str_ieq(digest, t->download->sha256))
        return true;
    err_set(err, ERR_BAD_DOWNLOAD, "%s arrived damaged: its SHA-256 is %s, not %s", t->label, digest,
            t->download->sha256);
    return err_next_step(err, "try again; if it repeats, a proxy or mirror is changing the file");
}

static bool transfer_run(struct transfer *t, char digest[SHA256_HEX_SIZE], struct err *err)
{
    if (!adopt_partial(t, err))
        return false;
    while (!fetch_rest(t, err) || !verify(t, digest, err)) {
        if (err->code != ERR_BAD_DOWNLOAD) {
            if (t->have && can_resume(t) && err->code != ERR_OFFLINE)
                err_next_step(err, "%s (the download goes on from %s)",
                              *err->next_step ? err->next_step : "run the same command again", str_size(t->have).text);
            return false;
        }
        /* What an earlier run left may have been damaged by a power cut, so that earns one fresh start. */
        bool again = t->resumed;
        if (!start_over(t, NULL) || !again)
            return false;
        progress_warn(t->progress, "the part of %s from an earlier try was damaged; starting afresh", t->label);
    }
    return os_rename(t->partial, t->download->path, err) && os_remove(t->validator_path, err);
}

static bool already_here(const struct download *download, char digest[SHA256_HEX_SIZE], const struct progress *progress)
{
    struct os_stat stat;
    return os_stat(download->path, &stat, NULL) && stat.is_file && (!download->size || stat.size == download->size) &&
           sha256_file(download->path, digest, progress, NULL) &&
           (!download->sha256 || str_ieq(digest, download->sha256));
}

bool download_file(const struct download *download, char digest[SHA256_HEX_SIZE], const struct progress *progress,
                   struct err *err)
{
    char found[SHA256_HEX_SIZE];
    struct err problem = { 0 };
    const char *label = download->label ? download->label : path_base(download->path);
    struct transfer t = { .download = download,
                          .progress = progress,
                          .label = label,
                          .partial = str_format("%s.partial", download->path),
                          .validator_path = str_format("%s.partial.etag", download->path),
                          .status_text = str_format("downloading %s", label),
                          .hash = sha256_start() };
    char *lock_path = str_format("%s.lock", download->path);
    struct os_lock *lock = os_lock_wait(lock_path, label, progress, &problem);
    bool ok = lock && (already_here(download, found, progress) ||
                       (!progress_cancelled(progress, &problem) && transfer_run(&t, found, &problem)));
    if (ok && digest)
        memcpy(digest, found, sizeof found);
    if (!ok)
        err_copy(err, &problem);
    os_lock_release(lock);
    sha256_finish(t.hash, found);
    free(lock_path);
    free(t.partial);
    free(t.validator_path);
    free(t.status_text);
    free(t.validator);
    return ok;
}
