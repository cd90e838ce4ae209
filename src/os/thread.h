/* thread.h: threads and mutexes. Failure to create one ends the program. */
#ifndef GFXRUN_OS_THREAD_H
#define GFXRUN_OS_THREAD_H

struct os_thread;
struct os_thread *os_thread_start(void (*run)(void *context), void *context);
void os_thread_join(struct os_thread *thread); /* frees it; NULL is fine */

struct os_mutex;
struct os_mutex *os_mutex_new(void);
void os_mutex_lock(struct os_mutex *mutex);
void os_mutex_unlock(struct os_mutex *mutex);
void os_mutex_free(struct os_mutex *mutex);
#endif
