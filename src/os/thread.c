#include "os/thread.h"

#include "base/mem.h"
#include <stdlib.h>
#include <uv.h>

struct os_thread {
    uv_thread_t handle;
};

struct os_mutex {
    uv_mutex_t handle;
};

struct os_thread *os_thread_start(void (*run)(void *context), void *context)
{
    struct os_thread *thread = mem_alloc(1, sizeof *thread);
    if (uv_thread_create(&thread->handle, run, context) != 0)
        abort();
    return thread;
}

void os_thread_join(struct os_thread *thread)
{
    if (thread)
        uv_thread_join(&thread->handle);
    free(thread);
}

struct os_mutex *os_mutex_new(void)
{
    struct os_mutex *mutex = mem_alloc(1, sizeof *mutex);
    if (uv_mutex_init(&mutex->handle) != 0)
        abort();
    return mutex;
}

void os_mutex_lock(struct os_mutex *mutex)
{
    uv_mutex_lock(&mutex->handle);
}

void os_mutex_unlock(struct os_mutex *mutex)
{
    uv_mutex_unlock(&mutex->handle);
}

void os_mutex_free(struct os_mutex *mutex)
{
    if (mutex)
        uv_mutex_destroy(&mutex->handle);
    free(mutex);
}
