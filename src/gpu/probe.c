#include "gpu/probe.h"
#include "base/path.h"
#include "base/str.h"
#include "gpu/internal.h"
#include "gpu/query.h"
#include "os/env.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const outcomes[] = { "not-run", "answered", "no-library", "crashed", "hung" };

static void device_to_json(const struct gpu_device *device, yyjson_mut_doc *doc, yyjson_mut_val *object)
{
    gpu_json_add_text(doc, object, "name", device->name);
    gpu_json_add_text(doc, object, "target", device->target);
    gpu_json_add_text(doc, object, "pci", device->pci);
    json_add_count(doc, object, "luid", device->luid);
    gpu_json_add_id(doc, object, "vendor_id", device->vendor_id);
    gpu_json_add_id(doc, object, "device_id", device->device_id);
    gpu_json_add_answer(doc, object, "integrated", device->integrated);
    yyjson_mut_obj_add_bool(doc, object, "software", device->software);
    json_add_count(doc, object, "memory_bytes", device->memory_bytes);
    json_add_count(doc, object, "free_bytes", device->free_bytes);
    yyjson_mut_obj_add_int(doc, object, "memory_error", device->memory_error);
    gpu_json_add_text(doc, object, "driver", device->driver);
}

static void device_from_json(struct gpu_device *device, yyjson_val *object)
{
    GPU_SET_TEXT(device->name, json_str(object, "name"));
    GPU_SET_TEXT(device->target, json_str(object, "target"));
    GPU_SET_TEXT(device->pci, json_str(object, "pci"));
    GPU_SET_TEXT(device->driver, json_str(object, "driver"));
    device->luid = gpu_json_size(object, "luid");
    device->vendor_id = gpu_json_id(object, "vendor_id");
    device->device_id = gpu_json_id(object, "device_id");
    device->integrated = gpu_json_answer(object, "integrated");
    device->software = json_bool(object, "software", false);
    device->memory_bytes = gpu_json_size(object, "memory_bytes");
    device->free_bytes = gpu_json_size(object, "free_bytes");
    device->memory_error = (int)json_int(object, "memory_error", 0);
}

void gpu_probe_to_json(const struct gpu_probe *probe, yyjson_mut_doc *doc, yyjson_mut_val *object)
{
    json_add_str(doc, object, "outcome", outcomes[probe->outcome]);
    gpu_json_add_text(doc, object, "error", probe->error);
    gpu_json_add_text(doc, object, "version", probe->version);
    yyjson_mut_val *devices = yyjson_mut_obj_add_arr(doc, object, "devices");
    for (size_t i = 0; i < probe->count; i++)
        device_to_json(&probe->devices[i], doc, yyjson_mut_arr_add_obj(doc, devices));
}

void gpu_probe_from_json(struct gpu_probe *probe, yyjson_val *object)
{
    yyjson_val *item, *devices = yyjson_obj_get(object, "devices");
    *probe = (struct gpu_probe){ 0 };
    for (size_t i = 0; i < COUNT_OF(outcomes); i++)
        if (str_eq(json_str(object, "outcome"), outcomes[i]))
            probe->outcome = (enum gpu_probe_outcome)i;
    GPU_SET_TEXT(probe->error, json_str(object, "error"));
    GPU_SET_TEXT(probe->version, json_str(object, "version"));
    for (yyjson_arr_iter iter = yyjson_arr_iter_with(devices); (item = yyjson_arr_iter_next(&iter));)
        if (probe->count < GPU_MAX_COUNT)
            device_from_json(ARRAY_PUSH(probe->devices, probe->count), item);
}

void gpu_probe_from_run(struct gpu_probe *probe, const struct os_run *run)
{
    *probe = (struct gpu_probe){ 0 };
    for (const char *line = run->output; (line = str_after(line, GPU_PROBE_MARKER));) {
        yyjson_doc *doc = json_parse(line, strcspn(line, "\n"), NULL);
        if (!doc)
            continue;
        gpu_probe_release(probe);
        gpu_probe_from_json(probe, yyjson_doc_get_root(doc));
        yyjson_doc_free(doc);
    }
    /* A library that only fails while the process winds down has answered. */
    if (probe->outcome != GPU_PROBE_NOT_RUN)
        return;
    probe->outcome = run->timed_out ? GPU_PROBE_HUNG : GPU_PROBE_CRASHED;
    if (run->timed_out)
        GPU_SET_TEXT(probe->error, "it did not answer in time");
    else
        snprintf(probe->error, sizeof probe->error, "it crashed with %s", os_exit_text(run->exit).text);
}

static void run_child(struct gpu_probe *probe, const char *api, const char *library, const struct strlist *env,
                      unsigned timeout_ms, const struct progress *progress)
{
    struct strlist argv = { 0 };
    struct os_run run = { 0 };
    struct err err = { 0 };
    strlist_take(&argv, os_exe_path());
    strlist_add(&argv, "probe");
    strlist_add(&argv, api);
    if (library)
        strlist_add(&argv, library);
    *probe = (struct gpu_probe){ 0 };
    if (os_process_run(&(struct os_spawn){ .argv = &argv, .env = env }, timeout_ms, progress, &run, &err))
        gpu_probe_from_run(probe, &run);
    else
        GPU_SET_TEXT(probe->error, err.message);
    free(run.output);
    strlist_release(&argv);
}

void gpu_probe_hip(struct gpu_probe *probe, const char *library, const struct strlist *env, unsigned timeout_ms,
                   const struct progress *progress)
{
    struct strlist child_env = { 0 };
    char *dir = path_dir(library);
    if (env)
        strlist_extend(&child_env, env);
    else
        os_env_current(&child_env);
    os_env_prepend(&child_env, os_platform.library_path, dir);
    run_child(probe, "hip", library, &child_env, timeout_ms, progress);
    strlist_release(&child_env);
    free(dir);
}

void gpu_probe_vulkan(struct gpu_probe *probe, const struct strlist *env, unsigned timeout_ms,
                      const struct progress *progress)
{
    run_child(probe, "vulkan", NULL, env, timeout_ms, progress);
}

void gpu_probe_release(struct gpu_probe *probe)
{
    free(probe->devices);
    *probe = (struct gpu_probe){ 0 };
}
