/* system.h: the machine, the clock and the user's wish to stop. */
#ifndef GFXRUN_OS_SYSTEM_H
#define GFXRUN_OS_SYSTEM_H
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum os_kind { OS_LINUX, OS_WINDOWS };

struct os_platform {
    enum os_kind kind;
    const char *name;           /* "linux" or "windows" */
    const char *exe_suffix;     /* "" or ".exe" */
    const char *list_separator; /* in PATH: ":" or ";" */
    const char *library_path;   /* the variable that lists library folders: LD_LIBRARY_PATH or PATH */
};
extern const struct os_platform os_platform;

char *os_exe_path(void);
char *os_user_home(void); /* never NULL */
/* A copy in which a leading "~" part is that folder, as a shell would have it. */
char *os_expand_tilde(const char *path);
/* Where programs keep a user's data: $XDG_DATA_HOME, ~/.local/share or %LOCALAPPDATA%. */
char *os_user_data_dir(void);
/* The first such program on PATH, with the OS's suffix; NULL if none. */
char *os_find_program(const char *name);
bool os_is_wine(void);
int os_pid(void);
unsigned os_cpu_count(void);
uint64_t os_total_memory(void);
uint64_t os_available_memory(void);

uint64_t os_clock_ms(void); /* monotonic */
uint64_t os_clock_ns(void);
int64_t os_unix_time(void);
int64_t os_boot_time(void); /* Unix time, good to a few seconds */
/* RFC 3339 in UTC: "2026-12-01T10:00:00Z". Use as os_time_text(t).text within one expression. */
struct os_time_text {
    char text[32];
};
struct os_time_text os_time_text(int64_t unix_time);
void os_sleep_ms(unsigned ms);
/* Fills size - 1 hex digits from the OS's secure source, and a NUL. */
void os_random_hex(char *out, size_t size);
/* A loopback TCP port that was free a moment ago; 0 if there is none. */
int os_free_port(void);

/* Until this is called, Ctrl-C and termination end the program at once. After it they only set the flags below,
 * and a second one while the first is still pending ends the program. */
void os_interrupt_catch(void);
bool os_interrupted(void);     /* Ctrl-C, or os_quit_requested */
bool os_quit_requested(void);  /* SIGTERM, or the terminal was closed */
void os_interrupt_clear(void); /* forgets Ctrl-C, never a request to quit */
#endif
