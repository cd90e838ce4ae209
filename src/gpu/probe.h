/* probe.h: the devices that HIP or Vulkan lists. A vendor's library may crash or hang, so it is loaded in a child:
 * this same program, started with the hidden command `probe`. */
#ifndef GFXRUN_GPU_PROBE_H
#define GFXRUN_GPU_PROBE_H
#include "base/progress.h"
#include "gpu/survey.h"
#include "os/process.h"

#define GPU_PROBE_TIMEOUT_MS 30000

enum gpu_probe_outcome {
    GPU_PROBE_NOT_RUN,
    GPU_PROBE_ANSWERED,   /* possibly with no device: see error */
    GPU_PROBE_NO_LIBRARY, /* it, or something that it needs, did not load */
    GPU_PROBE_CRASHED,
    GPU_PROBE_HUNG,
};

struct gpu_device {
    char name[OS_GPU_NAME_SIZE];
    char target[GPU_TARGET_SIZE]; /* HIP; an override changes it */
    char pci[OS_GPU_PCI_SIZE];
    uint64_t luid;
    unsigned vendor_id, device_id;
    enum os_answer integrated;
    bool software; /* Vulkan on the CPU */
    uint64_t memory_bytes, free_bytes;
    int memory_error; /* HIP: what hipMemGetInfo returned */
    char driver[96];  /* Vulkan: "radv Mesa 25.0.7" */
};

struct gpu_probe {
    enum gpu_probe_outcome outcome;
    char error[512];            /* why there is no device, or how the child ended; else "" */
    char version[32];           /* HIP's own, such as "7.14.60850" */
    struct gpu_device *devices; /* in the library's order; after a crash, those that it had described */
    size_t count;
};

/* `library` is the path of a HIP library, whose dependencies are found beside it and through env (NULL: ours).
 * Masks in env apply. Release probe afterwards; it is GPU_PROBE_NOT_RUN if cancelled. */
void gpu_probe_hip(struct gpu_probe *probe, const char *library, const struct strlist *env, unsigned timeout_ms,
                   const struct progress *progress);
void gpu_probe_vulkan(struct gpu_probe *probe, const struct strlist *env, unsigned timeout_ms,
                      const struct progress *progress);
void gpu_probe_release(struct gpu_probe *probe);

/* Everything below is pure. */
void gpu_probe_to_json(const struct gpu_probe *probe, yyjson_mut_doc *doc, yyjson_mut_val *object);
void gpu_probe_from_json(struct gpu_probe *probe, yyjson_val *object);
/* From all that a child printed, and how it ended. */
void gpu_probe_from_run(struct gpu_probe *probe, const struct os_run *run);

/* The surveyed GPU that a device is: by LUID or PCI address, else by chip if only one GPU has that chip. Never by
 * index or name. NULL if none. */
const struct gpu *gpu_survey_match(const struct gpu_survey *survey, const struct gpu_device *device);
/* Set hip_index or vulkan_index, fill what the OS did not know, and append GPUs that it missed. The HIP probe must
 * have run with no mask and no override (gpu_masks_clear). Pointers into the survey do not survive these. */
void gpu_survey_add_hip(struct gpu_survey *survey, const struct gpu_probe *probe);
void gpu_survey_add_vulkan(struct gpu_survey *survey, const struct gpu_probe *probe);
#endif
