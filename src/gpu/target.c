/* data/gpus.json is keyed by target. "chips" holds PCI device ids; "names" holds patterns for one or more whole words
 * of a product's name. data/drivers.json lists ROCm versions in rising order; a row holds until the next. */
#include "gpu/target.h"
#include "base/asset.h"
#include "base/json.h"
#include "base/str.h"
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static enum gpu_support support_named(const char *word)
{
    if (str_eq(word, "ready"))
        return GPU_SUPPORT_READY;
    return str_eq(word, "untested") ? GPU_SUPPORT_UNTESTED : GPU_SUPPORT_NONE;
}

static bool find_row(bool (*matches)(const char *name, yyjson_val *row, const char *wanted), const char *wanted,
                     struct gpu_target *target)
{
    yyjson_val *key, *table = asset_json("data/gpus.json");
    *target = (struct gpu_target){ 0 };
    for (yyjson_obj_iter iter = yyjson_obj_iter_with(table); (key = yyjson_obj_iter_next(&iter));) {
        yyjson_val *row = yyjson_obj_iter_get_val(key);
        if (!matches(yyjson_get_str(key), row, wanted))
            continue;
        *target = (struct gpu_target){
            .name = yyjson_get_str(key),
            .architecture = json_str(row, "architecture"),
            .products = json_str(row, "products"),
            .family = json_str(row, "family"),
            .generic = json_str(row, "generic"),
            .override = json_str(row, "override"),
            .integrated = json_bool(row, "integrated", false),
            .support[OS_LINUX] = support_named(json_str(row, "linux")),
            .support[OS_WINDOWS] = support_named(json_str(row, "windows")),
        };
        return true;
    }
    return false;
}

static bool has_name(const char *name, yyjson_val *row, const char *wanted)
{
    (void)row;
    return str_eq(name, wanted);
}

static bool has_chip(const char *name, yyjson_val *row, const char *wanted)
{
    (void)name;
    return str_contains(json_str(row, "chips"), wanted);
}

static bool has_product(const char *name, yyjson_val *row, const char *wanted)
{
    (void)name;
    yyjson_val *words, *names = yyjson_obj_get(row, "names");
    for (yyjson_arr_iter iter = yyjson_arr_iter_with(names); (words = yyjson_arr_iter_next(&iter));) {
        char pattern[64];
        snprintf(pattern, sizeof pattern, "* %s *", yyjson_get_str(words));
        if (str_glob(pattern, wanted))
            return true;
    }
    return false;
}

bool gpu_target_find(const char *name, struct gpu_target *target)
{
    return find_row(has_name, gpu_target_bare(name).text, target);
}

bool gpu_target_by_device_id(unsigned pci_device_id, struct gpu_target *target)
{
    char id[16];
    snprintf(id, sizeof id, "%04x", pci_device_id);
    return find_row(has_chip, id, target);
}

bool gpu_target_by_product(const char *product, struct gpu_target *target)
{
    char words[256];
    snprintf(words, sizeof words, " %.250s ", product ? product : "");
    for (char *c = words; *c; c++)
        if (!isalnum((unsigned char)*c))
            *c = ' ';
    return find_row(has_product, words, target);
}

struct gpu_target_text gpu_target_bare(const char *id)
{
    struct gpu_target_text bare = { "" };
    if (id && strcspn(id, ":") < sizeof bare.text)
        memcpy(bare.text, id, strcspn(id, ":"));
    str_lower(bare.text);
    return bare;
}

static struct gpu_target_text target_of(uint64_t major, uint64_t minor, uint64_t step)
{
    struct gpu_target_text name = { "" };
    if (major > 0 && major < 100 && minor < 16 && step < 16)
        snprintf(name.text, sizeof name.text, "gfx%u%x%x", (unsigned)major, (unsigned)minor, (unsigned)step);
    return name;
}

struct gpu_target_text gpu_target_from_kfd(uint64_t version)
{
    return target_of(version / 10000, version / 100 % 100, version % 100);
}

struct gpu_target_text gpu_target_from_override(const char *text)
{
    uint64_t parts[3];
    for (int i = 0; i < 3; i++) {
        char *end;
        if (!text || !isdigit((unsigned char)*text))
            return target_of(0, 0, 0);
        parts[i] = strtoull(text, &end, 10);
        if (*end != (i < 2 ? '.' : '\0'))
            return target_of(0, 0, 0);
        text = end + 1;
    }
    return target_of(parts[0], parts[1], parts[2]);
}

bool gpu_target_is_valid(const char *id)
{
    struct gpu_target_text bare = gpu_target_bare(id);
    if (!str_starts(bare.text, "gfx"))
        return false;
    const char *digits = bare.text + 3;
    size_t len = strlen(digits);
    return (len == 3 || len == 4) && digits[0] != '0' && strspn(digits, "0123456789") >= len - 2 &&
           strspn(digits, "0123456789abcdef") == len;
}

struct gpu_target_text gpu_target_to_override(const char *name)
{
    struct gpu_target_text bare = gpu_target_bare(name), version = { "" };
    if (!gpu_target_is_valid(name))
        return version;
    size_t major_len = strlen(bare.text) - strlen("gfx") - 2;
    unsigned long rest = strtoul(bare.text + 3 + major_len, NULL, 16);
    snprintf(version.text, sizeof version.text, "%.*s.%lu.%lu", (int)major_len, bare.text + 3, rest >> 4, rest & 15);
    return version;
}

static bool features_clash(const char *built, const char *device)
{
    static const char *const pairs[][2] = { { ":xnack+", ":xnack-" }, { ":sramecc+", ":sramecc-" } };
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        for (int side = 0; side < 2; side++)
            if (str_ifind(built, pairs[i][side]) && str_ifind(device, pairs[i][!side]))
                return true;
    return false;
}

static bool runs_on(const char *built, const char *device)
{
    struct gpu_target known;
    struct gpu_target_text code = gpu_target_bare(built);
    if (!code.text[0] || str_empty(device) || features_clash(built, device))
        return false;
    return str_eq(code.text, gpu_target_bare(device).text) ||
           (str_ends(code.text, "-generic") && gpu_target_find(device, &known) && str_eq(code.text, known.generic));
}

bool gpu_targets_run(const struct strlist *built, const char *device)
{
    for (size_t i = 0; i < built->count; i++)
        if (runs_on(built->items[i], device))
            return true;
    return false;
}

/* Sharing a generic target is not enough in GCN 5, where later chips add instructions. */
static bool is_sibling(const struct gpu_target *own, const char *name)
{
    struct gpu_target other;
    return own->generic && str_starts(own->architecture, "RDNA") && gpu_target_find(name, &other) &&
           str_eq(own->generic, other.generic) && str_eq(own->architecture, other.architecture);
}

struct gpu_target_text gpu_target_override_for(const struct strlist *built, const char *device)
{
    struct gpu_target own;
    if (gpu_targets_run(built, device) || !gpu_target_find(device, &own))
        return (struct gpu_target_text){ "" };
    struct gpu_target_text usual = gpu_target_from_override(own.override);
    if (gpu_targets_run(built, usual.text))
        return gpu_target_to_override(usual.text);
    for (size_t i = 0; i < built->count; i++)
        if (is_sibling(&own, built->items[i]))
            return gpu_target_to_override(built->items[i]);
    return (struct gpu_target_text){ "" };
}

const char *gpu_driver_needed(const char *rocm_version)
{
    const char *needs = NULL;
    yyjson_val *row, *rows = yyjson_obj_get(asset_json("data/drivers.json"), "adrenalin");
    if (!rocm_version || !isdigit((unsigned char)rocm_version[0]))
        return NULL;
    for (yyjson_arr_iter iter = yyjson_arr_iter_with(rows); (row = yyjson_arr_iter_next(&iter));)
        if (str_natural_cmp(rocm_version, json_str(row, "rocm")) >= 0)
            needs = json_str(row, "needs");
    return needs;
}

const char *gpu_driver_too_old_for(const char *release)
{
    yyjson_arr_iter iter = yyjson_arr_iter_with(yyjson_obj_get(asset_json("data/drivers.json"), "adrenalin"));
    for (yyjson_val *row; release && isdigit((unsigned char)release[0]) && (row = yyjson_arr_iter_next(&iter));)
        if (str_natural_cmp(release, json_str(row, "needs")) < 0)
            return json_str(row, "rocm");
    return NULL;
}

const char *gpu_kernel_needed(const char *target)
{
    return json_str(yyjson_obj_get(asset_json("data/drivers.json"), "kernel"), gpu_target_bare(target).text);
}
