/* A llama-server with GPUs that are not there. This half does what must happen in a native process: it loads the HIP
 * backend beside it through the OS's real loader, calls into it, prints, crashes and exits. The other half,
 * tests/support/engine_double.py, tells it what to do over a loopback connection, and runs the real llama-server for
 * as long as that connection lasts. Each message is one line of JSON. */
#ifdef _WIN32
#include <winsock2.h>
#define HIP_BACKEND "ggml-hip.dll"
#else
#include <arpa/inet.h>
#include <dlfcn.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#define HIP_BACKEND "libggml-hip.so"
typedef int SOCKET;
#endif
#include "backend.h"
#include "base/json.h"
#include "base/path.h"
#include "base/str.h"
#include "cli/cli.h"
#include "os/env.h"
#include "os/fs.h"
#include "os/system.h"
#include "os/term.h"
#include <stdlib.h>
#include <string.h>

static _Noreturn void fail(const char *why)
{
    os_term_write(OS_STDERR, why, strlen(why));
    exit(2);
}

/* As ggml does it: with the ordinary search for what the library imports, and in silence if that fails. */
static const struct backend *load_backend(const char *dir)
{
    char *path = path_join(dir, HIP_BACKEND);
#ifdef _WIN32
    static wchar_t wide[32768];
    MultiByteToWideChar(CP_UTF8, 0, path, -1, wide, COUNT_OF(wide));
    HMODULE library = LoadLibraryW(wide);
    const void *backend = library ? (const void *)GetProcAddress(library, "double_backend") : NULL;
#else
    void *library = dlopen(path, RTLD_NOW);
    const void *backend = library ? dlsym(library, "double_backend") : NULL;
#endif
    free(path);
    return backend;
}

static SOCKET dial(int port)
{
#ifdef _WIN32
    WSADATA unused;
    WSAStartup(MAKEWORD(2, 2), &unused);
#endif
    struct sockaddr_in address = { .sin_family = AF_INET, .sin_port = htons((uint16_t)port) };
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    SOCKET broker = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(broker, (struct sockaddr *)&address, sizeof address) != 0)
        fail("engine double: the broker is not running\n");
    return broker;
}

static void send_line(SOCKET broker, char *owned)
{
    str_take(&owned, str_format("%s\n", owned));
    for (const char *rest = owned; *rest;) {
        long sent = send(broker, rest, (int)strlen(rest), 0);
        if (sent <= 0)
            fail("engine double: the broker went away\n");
        rest += sent;
    }
    free(owned);
}

static yyjson_doc *receive(SOCKET broker, struct buf *pending)
{
    const char *end;
    while (!(end = strchr(buf_str(pending), '\n'))) {
        char bytes[16384];
        long got = recv(broker, bytes, sizeof bytes, 0);
        if (got <= 0)
            fail("engine double: the broker went away\n");
        buf_add(pending, bytes, (size_t)got);
    }
    size_t len = (size_t)(end - pending->data);
    yyjson_doc *message = json_parse(pending->data, len, NULL);
    buf_consume(pending, len + 1);
    return message;
}

static char *hello(char **argv, const char *config, const struct backend *backend)
{
    yyjson_mut_val *root;
    yyjson_mut_doc *doc = json_new(&root);
    struct strlist args = { 0 }, env = { 0 };
    for (char **arg = argv + 1; *arg; arg++)
        strlist_add(&args, *arg);
    os_env_current(&env);
    char *program = os_exe_path(), *cwd = os_absolute(".");
    json_add_strlist(doc, root, "args", &args);
    json_add_strlist(doc, root, "env", &env);
    json_add_str(doc, root, "config", config);
    json_add_str(doc, root, "program", program);
    json_add_str(doc, root, "cwd", cwd);
    free(cwd);
    yyjson_mut_obj_add_int(doc, root, "pid", os_pid());
    struct backend_device device;
    yyjson_mut_val *devices = backend ? yyjson_mut_obj_add_arr(doc, root, "hip") : NULL;
    for (int i = 0; backend && backend->describe(i, &device); i++) {
        yyjson_mut_val *item = yyjson_mut_arr_add_obj(doc, devices);
        json_add_str(doc, item, "name", device.name);
        json_add_str(doc, item, "target", device.target);
        yyjson_mut_obj_add_uint(doc, item, "mib", device.memory_bytes / MIB);
    }
    strlist_release(&args);
    strlist_release(&env);
    free(program);
    return json_finish(doc);
}

static void die(const char *how)
{
#ifdef _WIN32
    TerminateProcess(GetCurrentProcess(), str_eq(how, "abort") ? 0xC0000409 : str_eq(how, "kill") ? 1 : 0xC0000005);
#else
    int number = str_eq(how, "abort") ? SIGABRT : str_eq(how, "kill") ? SIGKILL : SIGSEGV;
    signal(number, SIG_DFL);
    raise(number);
#endif
}

static void obey(SOCKET broker, yyjson_val *order, const struct backend *backend)
{
    const char *out = json_str(order, "stdout"), *err = json_str(order, "stderr"), *call = json_str(order, "call");
    if (out || err)
        os_term_write(out ? OS_STDOUT : OS_STDERR, out ? out : err, strlen(out ? out : err));
    if (json_str(order, "die"))
        die(json_str(order, "die"));
    if (json_int(order, "exit", -1) >= 0)
        _Exit((int)json_int(order, "exit", 0));
    if (call) {
        int device = (int)json_int(order, "device", 0), status = 0;
        if (backend && !str_eq(call, "nothing"))
            status = str_eq(call, "start") ? backend->start(device) : backend->compute(device);
        send_line(broker, str_format("%d", status));
    }
}

int cli_main(int argc, char **argv)
{
    (void)argc;
#ifndef _WIN32
    setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
#endif
    char *program = os_exe_path(), *dir = path_dir(program), *path = path_join(dir, "double.json");
    char *config = os_read_text(path, MIB, NULL);
    yyjson_doc *parsed = config ? json_parse(config, strlen(config), NULL) : NULL;
    if (!parsed)
        fail("engine double: no double.json beside the program\n");
    const struct backend *backend = load_backend(dir);
    SOCKET broker = dial((int)json_int(yyjson_doc_get_root(parsed), "broker", 0));
    send_line(broker, hello(argv, config, backend));
    for (struct buf pending = { 0 };;) {
        yyjson_doc *order = receive(broker, &pending);
        obey(broker, yyjson_doc_get_root(order), backend);
        yyjson_doc_free(order);
    }
}
