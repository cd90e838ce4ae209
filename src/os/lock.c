#include "base/mem.h"
#include "os/fs.h"
#include "os/internal.h"
#include "os/system.h"
#include <stdlib.h>
#include <uv.h>

enum { RETRY_MS = 10, CANCEL_POLL_MS = 100 };

struct os_lock {
    uv_file descriptor;
};

struct os_lock *os_lock_take(const char *path, unsigned wait_ms, struct err *err)
{
    if (!os_make_parent(path, err))
        return NULL;
    uv_fs_t request;
    char *native = os_long_path(path);
    int result = uv_fs_open(NULL, &request, native, UV_FS_O_RDWR | UV_FS_O_CREAT, 0666, NULL);
    uv_fs_req_cleanup(&request);
    free(native);
    if (result < 0) {
        os_path_error(err, result, "write", path);
        return NULL;
    }
    struct os_lock *lock = mem_alloc(1, sizeof *lock);
    lock->descriptor = result;
    uint64_t deadline = os_clock_ms() + wait_ms;
    while ((result = os_try_lock(lock->descriptor)) == UV_EBUSY && os_clock_ms() < deadline)
        os_sleep_ms(RETRY_MS);
    if (result == 0)
        return lock;
    os_path_error(err, result, "lock", path);
    if (result == UV_EBUSY)
        err_next_step(err, "another gfxrun is using it; try again when that has finished");
    os_lock_release(lock);
    return NULL;
}

struct os_lock *os_lock_wait(const char *path, const char *what, const struct progress *progress, struct err *err)
{
    for (bool first = true; !progress_cancelled(progress, err); first = false) {
        struct err problem = { 0 };
        struct os_lock *lock = os_lock_take(path, CANCEL_POLL_MS, &problem);
        if (lock)
            return lock;
        if (problem.code != ERR_BUSY) {
            err_copy(err, &problem);
            break;
        }
        if (first)
            progress_note(progress, "waiting for another gfxrun, which is working on %s", what);
    }
    return NULL;
}

void os_lock_release(struct os_lock *lock)
{
    if (!lock)
        return;
    uv_fs_t request;
    uv_fs_close(NULL, &request, lock->descriptor, NULL);
    uv_fs_req_cleanup(&request);
    free(lock);
}
