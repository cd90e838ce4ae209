/* Like the real rocBLAS, it finds its kernels relative to its own file. */
#include "../os/sim.h"
#include "test_hip.h"
#include <stdio.h>

#ifdef _WIN32
#include "os/windows/win.h"

static char *own_path(void)
{
    HMODULE module;
    wchar_t path[4096] = { 0 };
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, (const wchar_t *)(void *)own_path, &module);
    GetModuleFileNameW(module, path, COUNT_OF(path) - 1);
    return win_utf8(path);
}
#else
#include <dlfcn.h>

static char *own_path(void)
{
    Dl_info info = { 0 };
    dladdr((void *)own_path, &info);
    return str_dup(info.dli_fname);
}
#endif

static char *library_dir(void)
{
    char *dir = os_getenv("ROCBLAS_TENSILE_LIBPATH");
    if (dir)
        return dir;
    dir = own_path();
    str_take(&dir, path_dir(dir));
    str_take(&dir, path_join(dir, "rocblas/library"));
    return dir;
}

EXPORT int rocblas_create_handle(void **handle)
{
    struct hip_properties properties;
    int device;
    *handle = NULL;
    if (hipGetDevice(&device) || hipGetDevicePropertiesR0600(&properties, device)) {
        fputs("rocBLAS error: Could not initialize Tensile host: No devices found\n", stderr);
        return 1;
    }
    const char *target = properties.gcnArchName;
    char *dir = library_dir();
    char *flat = str_format("%s/TensileLibrary_lazy_%s.dat", dir, target);
    char *nested = str_format("%s/%s/TensileLibrary_lazy_%s.dat", dir, target, target);
    bool found = os_is_file(flat) || os_is_file(nested);
    if (!found)
        fprintf(stderr,
                "rocBLAS error: Cannot read %s/TensileLibrary.dat: No such file or directory for GPU arch : %s\n", dir,
                target);
    free(nested);
    free(flat);
    free(dir);
    return !found;
}
