/* target.h: what is known about AMD's gfx targets and drivers, from data/gpus.json and data/drivers.json. All pure. */
#ifndef GFXRUN_GPU_TARGET_H
#define GFXRUN_GPU_TARGET_H
#include "base/strlist.h"
#include "os/system.h"

#define GPU_TARGET_SIZE 32

enum gpu_support {
    GPU_SUPPORT_UNKNOWN,  /* a target newer than our table: worth a try */
    GPU_SUPPORT_NONE,     /* AMD ships no ROCm for it on that OS; a distribution's build may still serve it */
    GPU_SUPPORT_UNTESTED, /* AMD builds ROCm for it, and promises nothing */
    GPU_SUPPORT_READY,
};

/* The strings live as long as the program. */
struct gpu_target {
    const char *name;         /* "gfx1100" */
    const char *architecture; /* "RDNA 3" */
    const char *products;     /* "Radeon RX 7900, PRO W7800/W7900"; may be NULL */
    const char *family;       /* in the names of AMD's tarballs: "gfx110X-all"; may be NULL */
    const char *generic;      /* the generic target whose code it also runs; may be NULL */
    const char *override;     /* the usual HSA_OVERRIDE_GFX_VERSION when a build lacks it; may be NULL */
    bool integrated;
    enum gpu_support support[2]; /* by enum os_kind */
};

/* False, with *target zeroed, for one that the table lacks. Features such as ":xnack-" and case are ignored. */
bool gpu_target_find(const char *name, struct gpu_target *target);
bool gpu_target_by_device_id(unsigned pci_device_id, struct gpu_target *target);
/* By a name such as "AMD Radeon RX 7900 XTX", for text that gives nothing better. "Radeon Graphics" has no answer. */
bool gpu_target_by_product(const char *product, struct gpu_target *target);

/* Use as gpu_target_bare(s).text within one expression; "" where there is no answer. */
struct gpu_target_text {
    char text[GPU_TARGET_SIZE];
};
struct gpu_target_text gpu_target_bare(const char *id);            /* "GFX906:xnack-" gives "gfx906" */
struct gpu_target_text gpu_target_from_kfd(uint64_t version);      /* 90010 gives "gfx90a" */
struct gpu_target_text gpu_target_from_override(const char *text); /* "10.3.0" gives "gfx1030"; "" if malformed */
struct gpu_target_text gpu_target_to_override(const char *name);   /* the reverse */
bool gpu_target_is_valid(const char *id);                          /* spelled like a real GPU's target, known or not */

/* Whether code built for any of `built` runs on `device`: the same target or its generic one, and no feature
 * (":xnack+") that the device has the other way. */
bool gpu_targets_run(const struct strlist *built, const char *device);
/* The HSA_OVERRIDE_GFX_VERSION that lets `device` use one of `built`: its usual one, else that of another target of its
 * own instruction set. "" if none would, or none is needed. */
struct gpu_target_text gpu_target_override_for(const struct strlist *built, const char *device);

/* The oldest Adrenalin release that a ROCm version works with, such as "26.6.4"; NULL if unknown. */
const char *gpu_driver_needed(const char *rocm_version);
/* The oldest ROCm version that an Adrenalin release is too old for; NULL if there is none, or it is unknown. */
const char *gpu_driver_too_old_for(const char *release);
/* The oldest Linux kernel known to run ROCm well on a target; NULL if any will do. Distributions may backport. */
const char *gpu_kernel_needed(const char *target);
#endif
