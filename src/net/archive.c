#include "net/archive.h"
#include "base/path.h"
#include "base/str.h"
#include "base/text.h"
#include "net/gunzip.h"
#include "os/fs.h"
#include <archive.h>
#include <archive_entry.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BLOCK_BYTES (256 * KIB)
#define MAX_LINK_DEPTH 8

struct unpacking {
    const struct archive_job *job;
    struct archive *reader;
    struct os_file *file;
    struct gunzip *gunzip;   /* NULL unless the file is gzip */
    uint64_t position, size; /* in the archive */
    uint64_t room;           /* how much more may be written */
    char *input, *output;    /* BLOCK_BYTES each */
    char *label;
    struct strlist links, targets; /* paths on disk, in step */
    struct err input_err;          /* why the reader's input stopped */
};

char *archive_resolve(const char *from, const char *path)
{
    if (path[0] == '/' || path[0] == '\\' || (path[0] && path[1] == ':'))
        return NULL;
    struct strlist parts = { 0 }, kept = { 0 };
    strlist_split(&parts, from, "/");
    strlist_split(&parts, path, "/\\");
    bool inside = true;
    for (size_t i = 0; inside && i < parts.count; i++) {
        if (str_eq(parts.items[i], "..")) {
            inside = kept.count > 0;
            if (inside)
                strlist_remove(&kept, kept.count - 1);
        } else if (!str_eq(parts.items[i], ".")) {
            strlist_add(&kept, parts.items[i]);
        }
    }
    char *resolved = inside ? strlist_join(&kept, "/") : NULL;
    strlist_release(&parts);
    strlist_release(&kept);
    return resolved;
}

/* Progress and cancelling live here because skipping one large entry of a tarball is a single call to the reader. */
static bool read_block(void *context, const void **bytes, size_t *len, struct err *err)
{
    struct unpacking *u = context;
    *len = u->position < u->size ? (size_t)MIN_OF(BLOCK_BYTES, u->size - u->position) : 0;
    if (progress_cancelled(u->job->progress, err) ||
        (*len && !os_file_read_at(u->file, u->position, u->input, *len, err)))
        return false;
    progress_bytes(u->job->progress, u->label, MIN_OF(u->position, u->size), u->size);
    u->position += *len;
    *bytes = u->input;
    return true;
}

static la_ssize_t on_read(struct archive *reader, void *context, const void **bytes)
{
    (void)reader;
    struct unpacking *u = context;
    size_t len;
    bool ok =
        u->gunzip ? gunzip_read(u->gunzip, bytes, &len, &u->input_err) : read_block(u, bytes, &len, &u->input_err);
    return ok ? (la_ssize_t)len : ARCHIVE_FATAL;
}

/* A gzip's CRC comes after the tar's last entry, where the reader stops. */
static bool check_trailer(struct unpacking *u, struct err *err)
{
    const void *bytes;
    for (size_t len = 1; u->gunzip && len;)
        if (!gunzip_read(u->gunzip, &bytes, &len, err))
            return false;
    return true;
}

static la_int64_t on_seek(struct archive *reader, void *context, la_int64_t offset, int whence)
{
    (void)reader;
    struct unpacking *u = context;
    uint64_t origin = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? u->position : u->size;
    uint64_t position = origin + (uint64_t)offset;
    if (position > INT64_MAX)
        return ARCHIVE_FATAL;
    u->position = position;
    return (la_int64_t)position;
}

static bool read_failed(const struct unpacking *u, struct err *err)
{
    if (u->input_err.code != ERR_NONE)
        return err_copy(err, &u->input_err);
    const char *why = archive_error_string(u->reader);
    return err_set(err, ERR_BAD_INPUT, "it is damaged, or is no zip or tar archive (%s)", why ? why : "no detail");
}

static bool too_large(const struct unpacking *u, struct err *err)
{
    return err_set(err, ERR_LIMIT, "it holds more than the limit of %s",
                   str_limit(u->job->max_bytes ? u->job->max_bytes : ARCHIVE_MAX_BYTES).text);
}

static bool parts_are_safe(const char *name)
{
    struct strlist parts = { 0 };
    strlist_split(&parts, name, "/");
    bool safe = text_utf8_valid(name, strlen(name));
    for (size_t i = 0; safe && i < parts.count; i++)
        safe = path_name_is_safe(parts.items[i]);
    strlist_release(&parts);
    return safe;
}

/* Sets *path to where the entry goes on disk, or to NULL if it is left out. */
static bool find_place(const struct unpacking *u, const char *name, char **path, struct err *err)
{
    const char *tail = u->job->place ? u->job->place(u->job->context, name) : name;
    *path = NULL;
    if (str_empty(tail))
        return true;
    if (!parts_are_safe(tail))
        return err_set(err, ERR_BAD_INPUT, "the entry '%s' has a name that is not safe to create", name);
    *path = path_join(u->job->dir, tail);
    return true;
}

/* An earlier file of that name may share its bytes with a hard link, so it is removed rather than emptied. */
static bool clear_place(const char *path, struct err *err)
{
    return os_make_parent(path, err) && os_remove(path, err);
}

static bool copy_data(struct unpacking *u, struct os_file *out, struct err *err)
{
    la_ssize_t got;
    while ((got = archive_read_data(u->reader, u->output, BLOCK_BYTES)) > 0) {
        if ((uint64_t)got > u->room)
            return too_large(u, err);
        u->room -= (uint64_t)got;
        if (progress_cancelled(u->job->progress, err) || !os_file_write(out, u->output, (size_t)got, err))
            return false;
    }
    return got == 0 ? os_file_sync(out, err) : read_failed(u, err);
}

static bool write_file(struct unpacking *u, struct archive_entry *entry, const char *path, struct err *err)
{
    if ((uint64_t)archive_entry_size(entry) > u->room)
        return too_large(u, err);
    struct os_file *out = clear_place(path, err) ? os_file_open(path, OS_CREATE, err) : NULL;
    bool ok = out && copy_data(u, out, err);
    os_file_close(out);
    return ok && (!(archive_entry_perm(entry) & 0111) || os_make_executable(path, err));
}

/* A symbolic link's target starts from the link's folder, a hard link's from the top. */
static bool note_link(struct unpacking *u, const char *name, const char *path, const char *target, bool symbolic,
                      struct err *err)
{
    char *from = symbolic ? path_dir(name) : str_dup("");
    char *resolved = strlen(target) <= ARCHIVE_MAX_NAME ? archive_resolve(from, target) : NULL;
    char *target_path = NULL;
    bool ok = resolved || err_set(err, ERR_BAD_INPUT, "the link '%s' leaves its folder, for '%s'", name, target);
    ok = ok && (!path || find_place(u, resolved, &target_path, err));
    if (target_path) {
        strlist_add(&u->links, path);
        strlist_take(&u->targets, target_path);
    }
    free(resolved);
    free(from);
    return ok;
}

static const char *either(const char *utf8, const char *native)
{
    return utf8 ? utf8 : native;
}

static bool take_entry(struct unpacking *u, struct archive_entry *entry, struct err *err)
{
    const char *raw = either(archive_entry_pathname_utf8(entry), archive_entry_pathname(entry));
    if (!raw)
        return read_failed(u, err);
    if (strlen(raw) > ARCHIVE_MAX_NAME)
        return err_set(err, ERR_LIMIT, "an entry's name is longer than the limit of %d bytes", ARCHIVE_MAX_NAME);
    char *name = archive_resolve("", raw);
    if (!name)
        return err_set(err, ERR_BAD_INPUT, "the entry '%s' leaves its folder", raw);

    const char *hard = either(archive_entry_hardlink_utf8(entry), archive_entry_hardlink(entry));
    const char *soft = either(archive_entry_symlink_utf8(entry), archive_entry_symlink(entry));
    char *path = NULL;
    bool ok = archive_entry_filetype(entry) == AE_IFDIR || find_place(u, name, &path, err);
    if (ok && (hard || soft))
        ok = note_link(u, name, path, hard ? hard : soft, !hard, err);
    else if (ok && path && archive_entry_filetype(entry) == AE_IFREG)
        ok = write_file(u, entry, path, err);
    free(path);
    free(name);
    return ok;
}

static bool take_entries(struct unpacking *u, struct err *err)
{
    for (size_t count = 1;; count++) {
        struct archive_entry *entry;
        int status = archive_read_next_header(u->reader, &entry);
        if (status == ARCHIVE_EOF)
            return true;
        if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
            return read_failed(u, err);
        if (count > ARCHIVE_MAX_ENTRIES)
            return err_set(err, ERR_LIMIT, "it holds more than the limit of %d entries", ARCHIVE_MAX_ENTRIES);
        if (!take_entry(u, entry, err))
            return false;
    }
}

static bool make_link(struct unpacking *u, const char *target, const char *link, struct err *err)
{
    struct os_stat stat;
    if (!os_stat(target, &stat, err) || !clear_place(link, err))
        return false;
    if (os_hard_link(target, link, NULL))
        return true;
    if (stat.size > u->room)
        return too_large(u, err);
    u->room -= stat.size;
    return os_copy_file(target, link, err);
}

/* Links may point to links, in any order: each pass makes those whose target exists by then. */
static bool make_links(struct unpacking *u, struct err *err)
{
    bool *made = mem_alloc(u->links.count + 1, sizeof(*made));
    bool ok = true;
    for (int pass = 0; pass < MAX_LINK_DEPTH; pass++) {
        for (size_t i = 0; ok && i < u->links.count; i++) {
            const char *link = u->links.items[i], *target = u->targets.items[i];
            if (made[i] || path_same(link, target) || !os_is_file(target))
                continue;
            made[i] = true;
            ok = make_link(u, target, link, err);
        }
    }
    free(made);
    return ok;
}

static bool open_reader(struct unpacking *u, struct err *err)
{
    u->file = os_file_open(u->job->file, OS_READ, err);
    if (!u->file)
        return false;
    u->size = os_file_size(u->file);
    size_t head = (size_t)MIN_OF(u->size, 2);
    if (head && !os_file_read_at(u->file, 0, u->input, head, err))
        return false;
    if (gunzip_recognises(u->input, head))
        u->gunzip = gunzip_new(read_block, u);
    archive_read_support_filter_zstd(u->reader);
    archive_read_support_format_tar(u->reader);
    /* Only through its directory, which is at the end: a zip that was cut short then fails as a whole. */
    archive_read_support_format_zip_seekable(u->reader);
    archive_read_set_callback_data(u->reader, u);
    archive_read_set_read_callback(u->reader, on_read);
    if (!u->gunzip)
        archive_read_set_seek_callback(u->reader, on_seek);
    return archive_read_open1(u->reader) == ARCHIVE_OK || read_failed(u, err);
}

bool archive_unpack(const struct archive_job *job, struct err *err)
{
    struct unpacking u = {
        .job = job,
        .reader = archive_read_new(),
        .room = job->max_bytes ? job->max_bytes : ARCHIVE_MAX_BYTES,
        .input = mem_alloc(BLOCK_BYTES, 1),
        .output = mem_alloc(BLOCK_BYTES, 1),
        .label = str_format("unpacking %s", path_base(job->file)),
    };
    bool ok = open_reader(&u, err) && os_make_dirs(job->dir, err) && take_entries(&u, err) && check_trailer(&u, err) &&
              make_links(&u, err);
    if (!ok)
        err_wrap(err, "cannot unpack '%s'", job->file);
    archive_read_free(u.reader);
    gunzip_free(u.gunzip);
    os_file_close(u.file);
    strlist_release(&u.links);
    strlist_release(&u.targets);
    free(u.input);
    free(u.output);
    free(u.label);
    return ok;
}
