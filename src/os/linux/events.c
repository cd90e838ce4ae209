/* The journal comes first: it remembers the boot that a frozen desktop ended, and administrators may read it without
 * sudo. The kernel's own buffer serves where there is none. */
#include "base/buf.h"
#include "base/str.h"
#include "os/event_list.h"
#include "os/fs.h"
#include "os/linux/machine.h"
#include "os/process.h"
#include "os/system.h"
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define JOURNAL_TIMEOUT_MS 10000
#define MAX_JOURNAL_LINES "20000"
#define MAX_BUFFER_BYTES (64 * MIB)
#define MAX_RECORD_BYTES (8 * KIB)

static void add_message(struct os_events *events, const char *message, int64_t time, int64_t since)
{
    struct os_event event;
    if (message && time >= since && os_event_from_kernel_message(message, &event)) {
        event.time = time;
        os_events_add(events, &event);
    }
}

/* Lines are "1764583200.123456 host kernel: message". False if the journal shows this user none. */
static bool read_journal(int64_t since, struct os_events *events)
{
    struct strlist argv = { 0 }, lines = { 0 };
    struct os_run run = { 0 };
    bool seen = false;
    strlist_take(&argv, linux_machine_path("/usr/bin/journalctl"));
    strlist_split(&argv, "--quiet --no-pager --output=short-unix --lines=" MAX_JOURNAL_LINES " _TRANSPORT=kernel", " ");
    if (os_is_file(argv.items[0]) &&
        os_process_run(&(struct os_spawn){ .argv = &argv }, JOURNAL_TIMEOUT_MS, NULL, &run, NULL))
        strlist_split(&lines, run.output, "\n");
    for (size_t i = 0; i < lines.count; i++) {
        const char *message = str_after(lines.items[i], " kernel: ");
        seen |= message != NULL;
        add_message(events, message, strtoll(lines.items[i], NULL, 10), since);
    }
    strlist_release(&lines);
    strlist_release(&argv);
    free(run.output);
    return seen;
}

/* Each read gives one record; EPIPE says that some were overwritten meanwhile. */
static void read_records(int fd, struct buf *records)
{
    char record[MAX_RECORD_BYTES];
    while (records->len < MAX_BUFFER_BYTES) {
        ssize_t got = read(fd, record, sizeof record);
        if (got > 0)
            buf_add(records, record, (size_t)got);
        else if (got == 0 || (errno != EPIPE && errno != EINTR))
            return;
    }
}

/* Records are "level,sequence,microseconds since boot,flags;message". */
static bool read_buffer(int64_t since, struct os_events *events, struct err *err)
{
    struct buf records = { 0 };
    struct strlist lines = { 0 };
    char *path = linux_machine_path("/dev/kmsg");
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC), reason = errno;
    free(path);
    if (fd < 0 && reason == ENOENT)
        return err_set(err, ERR_NOT_FOUND, "there is no kernel log here");
    if (fd < 0) {
        err_set(err, ERR_DENIED, "this user may not read the kernel log");
        return err_next_step(err, "look for GPU resets with: sudo dmesg | grep amdgpu");
    }
    read_records(fd, &records);
    close(fd);
    strlist_split(&lines, buf_str(&records), "\n");
    int64_t boot = os_boot_time();
    for (size_t i = 0; i < lines.count; i++) {
        const char *stamp = str_after(str_after(lines.items[i], ","), ",");
        if (stamp)
            add_message(events, str_after(stamp, ";"), boot + strtoll(stamp, NULL, 10) / 1000000, since);
    }
    strlist_release(&lines);
    buf_release(&records);
    return true;
}

bool os_events_since(int64_t since, struct os_events *events, struct err *err)
{
    *events = (struct os_events){ 0 };
    return read_journal(since, events) || read_buffer(since, events, err);
}
