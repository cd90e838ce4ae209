#include "stack/stack.h"
#include "base/str.h"
#include <stdlib.h>
#include <string.h>

#define STACK_STRINGS(s)                                                                                               \
    {                                                                                                                  \
        &(s)->id, &(s)->engine, &(s)->engine_dir, &(s)->backend, &(s)->runtime, &(s)->rpc, &(s)->cause, &(s)->detail,  \
            &(s)->cure, &(s)->log_path                                                                                 \
    }
#define STACK_LISTS(s)                                                                                                 \
    {                                                                                                                  \
        &(s)->devices, &(s)->device_ids, &(s)->gpus, &(s)->env, &(s)->library_dirs, &(s)->dlls_beside,                 \
            &(s)->dlls_omitted                                                                                         \
    }

void stack_copy(struct stack *copy, const struct stack *stack)
{
    *copy = *stack;
    char **strings[] = STACK_STRINGS(copy);
    struct strlist *lists[] = STACK_LISTS(copy);
    for (size_t i = 0; i < COUNT_OF(strings); i++)
        *strings[i] = str_dup(*strings[i]);
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        struct strlist borrowed = *lists[i];
        *lists[i] = (struct strlist){ 0 };
        strlist_extend(lists[i], &borrowed);
    }
}

void stack_release(struct stack *stack)
{
    char **strings[] = STACK_STRINGS(stack);
    struct strlist *lists[] = STACK_LISTS(stack);
    for (size_t i = 0; i < COUNT_OF(strings); i++)
        free(*strings[i]);
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        strlist_release(lists[i]);
    *stack = (struct stack){ 0 };
}

bool stack_is_cpu(const struct stack *stack)
{
    return str_eq(stack->backend, "cpu");
}

const char *stack_verdict_name(enum stack_verdict verdict)
{
    return verdict == STACK_PASSED ? "passed" : verdict == STACK_FAILED ? "failed" : "skipped";
}

static const char *backend_title(const char *backend)
{
    static const char *const titles[] = { "ROCm", "Vulkan", "CUDA", "RPC", "SYCL", "OpenCL" };
    for (size_t i = 0; i < COUNT_OF(titles); i++)
        if (str_ieq(backend, titles[i]))
            return titles[i];
    return backend;
}

char *stack_describe(const struct stack *stack)
{
    if (stack_is_cpu(stack))
        return str_dup("the CPU");
    if (stack->devices.count == 0)
        return str_dup(backend_title(stack->backend));
    char *devices = strlist_join(&stack->devices, " + ");
    char *text = str_format("%s on %s", backend_title(stack->backend), devices);
    free(devices);
    return text;
}

static char *dup_unless_empty(const char *s)
{
    return str_empty(s) ? NULL : str_dup(s);
}

void stack_judge(struct stack *stack, enum stack_verdict verdict, const char *cause, const char *detail,
                 const char *cure)
{
    stack->verdict = verdict;
    str_take(&stack->cause, dup_unless_empty(cause));
    str_take(&stack->detail, dup_unless_empty(detail));
    str_take(&stack->cure, dup_unless_empty(cure));
}

yyjson_mut_val *stack_to_json(yyjson_mut_doc *doc, const struct stack *stack)
{
    yyjson_mut_val *object = yyjson_mut_obj(doc);
    bool passed = stack->verdict == STACK_PASSED;
    json_add_str(doc, object, "engine", stack->engine);
    json_add_str(doc, object, "backend", stack->backend);
    json_add_str(doc, object, "runtime", stack->runtime);
    json_add_strlist(doc, object, "devices", &stack->devices);
    json_add_str(doc, object, "verdict", stack_verdict_name(stack->verdict));
    json_add_str(doc, object, "cause", stack->cause);
    yyjson_mut_obj_add_bool(doc, object, "cached", stack->cached);
    json_add_str(doc, object, "detail", stack->detail);
    json_add_str(doc, object, "cure", stack->cure);
    json_add_str(doc, object, "log", stack->log_path);
    yyjson_mut_obj_add_bool(doc, object, "temporary", stack->temporary);
    yyjson_mut_obj_add_val(doc, object, "flash_attention",
                           passed ? yyjson_mut_bool(doc, !stack->no_flash_attention) : yyjson_mut_null(doc));
    yyjson_mut_obj_add_val(doc, object, "distance",
                           stack->distance > 0 ? yyjson_mut_real(doc, stack->distance) : yyjson_mut_null(doc));
    json_add_strlist(doc, object, "environment", &stack->env);
    json_add_str(doc, object, "id", stack->id);
    return object;
}

struct stack *stack_list_add(struct stack_list *list, const struct stack *stack)
{
    struct stack copy;
    stack_copy(&copy, stack);
    struct stack *added = ARRAY_PUSH(list->items, list->count);
    *added = copy;
    return added;
}

const struct stack *stack_list_first_passed(const struct stack_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].verdict == STACK_PASSED)
            return &list->items[i];
    return NULL;
}

void stack_list_json(const struct stack_list *list, yyjson_mut_doc *doc, yyjson_mut_val *object)
{
    const struct stack *chosen = stack_list_first_passed(list);
    yyjson_mut_obj_add_val(doc, object, "chosen", chosen ? stack_to_json(doc, chosen) : yyjson_mut_null(doc));
    yyjson_mut_val *stacks = yyjson_mut_obj_add_arr(doc, object, "stacks");
    for (size_t i = 0; i < list->count; i++)
        yyjson_mut_arr_append(stacks, stack_to_json(doc, &list->items[i]));
}

void stack_list_release(struct stack_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        stack_release(&list->items[i]);
    free(list->items);
    *list = (struct stack_list){ 0 };
}
