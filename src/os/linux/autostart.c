/* The unit, and the link that `systemctl --user enable` would make: writing both ourselves also works where no user
 * manager is running yet, as over ssh or sudo. */
#include "os/autostart.h"
#include "base/path.h"
#include "base/str.h"
#include "os/env.h"
#include "os/fs.h"
#include "os/system.h"
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define UNIT "gfxrun.service"
#define LINK "default.target.wants/" UNIT
#define OUR_MARK "# Written by `gfxrun autostart on`, which will write it again.\n"
#define MAX_UNIT_BYTES MIB

static char *in_unit_dir(const char *name)
{
    char *config = os_getenv("XDG_CONFIG_HOME");
    char *home = os_user_home();
    char *path = config && path_is_absolute(config) ? str_format("%s/systemd/user/%s", config, name)
                                                    : str_format("%s/.config/systemd/user/%s", home, name);
    free(config);
    free(home);
    return path;
}

char *os_autostart_place(void)
{
    return in_unit_dir(UNIT);
}

bool os_autostart_available(void)
{
    return os_is_dir("/run/systemd/system");
}

char *os_autostart_command(void)
{
    char *link = in_unit_dir(LINK);
    char *unit = os_read_text(link, MAX_UNIT_BYTES, NULL);
    const char *line = str_after(unit, "\nExecStart=");
    char *command = line ? str_ndup(line, strcspn(line, "\n")) : NULL;
    free(link);
    free(unit);
    return command;
}

/* systemd expands % everywhere, and $ in all words but the program's path. */
static void add_word(struct buf *unit, const char *word, bool is_program)
{
    buf_addc(unit, '"');
    for (const char *c = word; *c; c++) {
        if (*c == '%' || (*c == '$' && !is_program))
            buf_addc(unit, *c);
        if ((unsigned char)*c < ' ' || *c == '"' || *c == '\\')
            buf_addf(unit, "\\x%02x", (unsigned)*c);
        else
            buf_addc(unit, *c);
    }
    buf_addc(unit, '"');
}

static char *unit_text(const struct strlist *argv)
{
    struct buf unit = { 0 };
    buf_adds(&unit, OUR_MARK "[Unit]\nDescription=gfxrun model server\n\n[Service]\nExecStart=");
    for (size_t i = 0; i < argv->count; i++) {
        add_word(&unit, argv->items[i], i == 0);
        buf_addc(&unit, i + 1 < argv->count ? ' ' : '\n');
    }
    /* KillMode=mixed: the server stops its engines itself, so that it does not take their end for a crash. */
    buf_adds(&unit, "KillMode=mixed\nRestart=on-failure\nRestartSec=10\n\n[Install]\nWantedBy=default.target\n");
    return buf_detach(&unit);
}

static bool ours_or_absent(const char *path, struct err *err)
{
    char *text = os_read_text(path, MAX_UNIT_BYTES, NULL);
    bool ours = str_starts(text, OUR_MARK);
    free(text);
    if (ours || !os_is_file(path))
        return true;
    err_set(err, ERR_EXISTS, "'%s' was not written by gfxrun, and is left as it is", path);
    return err_next_step(err, "manage that unit with systemctl --user, or move it away and try again");
}

bool os_autostart_set(const struct strlist *argv, struct err *err)
{
    char *unit = in_unit_dir(UNIT), *link = in_unit_dir(LINK), *links = path_dir(link), *text = unit_text(argv);
    bool ok = ours_or_absent(unit, err) && os_write_file(unit, text, strlen(text), err) && os_make_dirs(links, err) &&
              os_remove(link, err) && os_symlink(unit, link, err);
    free(unit);
    free(link);
    free(links);
    free(text);
    return ok;
}

bool os_autostart_clear(struct err *err)
{
    char *unit = in_unit_dir(UNIT), *link = in_unit_dir(LINK);
    bool ok = ours_or_absent(unit, err) && os_remove(link, err) && os_remove(unit, err);
    free(unit);
    free(link);
    return ok;
}

bool os_autostart_hand_over(const struct strlist *argv, const struct strlist *env, const char *log_path,
                            struct err *err)
{
    (void)log_path;
    execve(argv->items[0], argv->items, env->items);
    return err_set(err, ERR_FAILED, "cannot start '%s': %s", argv->items[0], strerror(errno));
}
