/* The user's wish to stop, which each OS's handler raises. */
#include "os/internal.h"
#include "os/system.h"
#include <stdatomic.h>

static atomic_bool interrupted, quit_requested;

bool os_interrupt_raise(bool quit)
{
    return !atomic_exchange(quit ? &quit_requested : &interrupted, true);
}

bool os_interrupted(void)
{
    return atomic_load(&interrupted) || atomic_load(&quit_requested);
}

bool os_quit_requested(void)
{
    return atomic_load(&quit_requested);
}

void os_interrupt_clear(void)
{
    atomic_store(&interrupted, false);
}
