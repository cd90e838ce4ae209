/* stack.h: one way to run a model (an engine, a backend, a runtime, devices and an environment) and its verdict. */
#ifndef GFXRUN_STACK_H
#define GFXRUN_STACK_H
#include "base/json.h"

enum stack_verdict { STACK_SKIPPED, STACK_FAILED, STACK_PASSED };

/* All owned; start it as { 0 }. Any string but engine_dir and backend may be NULL. */
struct stack {
    char *id;             /* the same for the same choice on every run: the key of stored results */
    uint64_t fingerprint; /* of all that could change its verdict: files, driver, GPUs, environment */
    char *engine;         /* its name */
    char *engine_dir;     /* holds the llama-server */
    char *backend;        /* "rocm", "vulkan", "cpu", "rpc", ... */
    char *runtime;        /* the ROCm runtime's name */
    char *rpc;            /* "host:port,..." */

    struct strlist devices;    /* names, such as "AMD Radeon RX 9070 XT" */
    struct strlist device_ids; /* in step, as the engine calls them under env: "ROCm0" */
    struct strlist gpus;       /* the PCI addresses of those that the survey knows */
    uint64_t memory_bytes;     /* of all devices; 0 if unknown */
    bool integrated;           /* that memory is part of system RAM */
    bool software;             /* Vulkan on the CPU */
    bool risky;                /* an override, or an integrated GPU left in sight */

    struct strlist env;          /* changes to the user's environment: "NAME=value" sets, "NAME" removes */
    struct strlist library_dirs; /* put first in PATH or LD_LIBRARY_PATH */
    /* Windows. With either, the engine starts from a folder of ours that mirrors engine_dir. */
    struct strlist dlls_beside;  /* paths of HIP DLLs to put, with their companions, where they beat System32 */
    struct strlist dlls_omitted; /* the engine's own DLLs to leave out, as patterns of str_glob */

    enum stack_verdict verdict;
    char *cause;  /* a cause id; NULL if it passed */
    char *detail; /* what was seen, for people; a stack that passed may have one too */
    char *cure;
    char *log_path;          /* of the try that failed */
    bool cached;             /* the verdict comes from the ledger */
    bool temporary;          /* the failure may pass, and will be tried again */
    bool no_flash_attention; /* it passed only with flash attention off */
    double distance;         /* from the CPU's numbers, in nats; 0 if not measured */
};

void stack_copy(struct stack *copy, const struct stack *stack);
void stack_release(struct stack *stack);
bool stack_is_cpu(const struct stack *stack);
const char *stack_verdict_name(enum stack_verdict verdict);
/* For a sentence: "ROCm on AMD Radeon RX 9070 XT", "the CPU". The caller frees it. */
char *stack_describe(const struct stack *stack);
/* Replaces the verdict; copies the strings, any of which may be NULL. */
void stack_judge(struct stack *stack, enum stack_verdict verdict, const char *cause, const char *detail,
                 const char *cure);

/* The STACK object of the command line's JSON. Strings are copied. */
yyjson_mut_val *stack_to_json(yyjson_mut_doc *doc, const struct stack *stack);

struct stack_list {
    struct stack *items;
    size_t count;
};

struct stack *stack_list_add(struct stack_list *list, const struct stack *stack); /* a copy; valid until the next */
const struct stack *stack_list_first_passed(const struct stack_list *list);       /* NULL if none did */
/* Adds "chosen", the first that passed or null, and "stacks". */
void stack_list_json(const struct stack_list *list, yyjson_mut_doc *doc, yyjson_mut_val *object);
void stack_list_release(struct stack_list *list);
#endif
