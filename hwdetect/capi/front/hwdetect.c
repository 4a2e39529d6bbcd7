/* libhwdetect.so. The Go core is a second file, loaded at the first hwdetect_init,
 * so that linking costs a program nothing and the runtime starts behind the shield. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../core.h"
#include "shield.h"

static struct {
    int (*init)(int comm, const hwdetect_options_t *options, const char *lib_dir, hwdetect_t *hw, char **message);
    char *(*report)(uintptr_t job, int format);
    void (*release)(uintptr_t job);
    /* The process that has the runtime's threads. A child of fork has not, and would hang. */
    pid_t pid;
    char error[PATH_MAX + 256];
} core;

static const char *lib_dir = ".";
static __thread char *last_error;

/* At load, as the path may be relative and the program may change directory. */
__attribute__((constructor)) static void locate(void)
{
    static char path[PATH_MAX];
    Dl_info self;
    if (dladdr(&core, &self) && realpath(self.dli_fname, path))
        lib_dir = dirname(path);
}

static void load_core(void)
{
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%s/hwdetect/core.so", lib_dir);
    void *library = shield_dlopen(path);
    if (library && (core.init = dlsym(library, "coreInit")) && (core.report = dlsym(library, "coreReport")) &&
        (core.release = dlsym(library, "coreRelease")))
        core.pid = getpid();
    else
        snprintf(core.error, sizeof core.error, "libhwdetect.so cannot load its other half: %s", dlerror());
}

static int fail(const char *message)
{
    last_error = strdup(message);
    return HWDETECT_ERR_FAILED;
}

int hwdetect_init_f(int comm, const hwdetect_options_t *options, hwdetect_t **hw)
{
    free(last_error);
    last_error = NULL;
    if (hw && !(*hw = calloc(1, sizeof **hw)))
        return fail("out of memory");

    static pthread_once_t loaded = PTHREAD_ONCE_INIT;
    struct shield host;
    int code;
    shield_raise(&host);
    pthread_once(&loaded, load_core);
    if (!core.pid)
        code = fail(core.error);
    else if (core.pid != getpid())
        code = fail("hwdetect_init cannot run in a child that was forked after an earlier call");
    else
        code = core.init(comm, options, lib_dir, hw ? *hw : NULL, &last_error);
    shield_lower(&host);

    if (code != HWDETECT_OK && hw) {
        hwdetect_free(*hw);
        *hw = NULL;
    }
    return code;
}

void hwdetect_free(hwdetect_t *hw)
{
    if (!hw)
        return;
    if (hw->job && core.pid == getpid()) {
        struct shield host;
        shield_raise(&host);
        core.release(hw->job);
        shield_lower(&host);
    }
    for (int i = 0; i < hw->finding_count; i++) {
        free((char *)hw->findings[i].id);
        free((char *)hw->findings[i].message);
        free((char *)hw->findings[i].fix);
    }
    void *owned[] = {hw->reason,   hw->device_name, hw->uuid,       hw->pci_address, hw->cpus, hw->nic,
                     hw->own_cpus, hw->findings,    hw->reports[0], hw->reports[1],  hw};
    for (size_t i = 0; i < sizeof owned / sizeof *owned; i++)
        free(owned[i]);
}

static const char *or_empty(const char *text) { return text ? text : ""; }

static const char *report(hwdetect_t *hw, enum core_format format)
{
    if (!hw)
        return "";
    if (!hw->reports[format] && hw->job && core.pid == getpid()) {
        struct shield host;
        shield_raise(&host);
        hw->reports[format] = core.report(hw->job, format);
        shield_lower(&host);
    }
    return or_empty(hw->reports[format]);
}

const char *hwdetect_report_text(hwdetect_t *hw) { return report(hw, CORE_TEXT); }
const char *hwdetect_report_json(hwdetect_t *hw) { return report(hw, CORE_JSON); }
const char *hwdetect_last_error(void) { return or_empty(last_error); }

int hwdetect_local_rank(const hwdetect_t *hw) { return hw ? hw->local_rank : -1; }
int hwdetect_local_size(const hwdetect_t *hw) { return hw ? hw->local_size : -1; }
int hwdetect_fell_back(const hwdetect_t *hw) { return hw ? hw->fell_back : -1; }
int hwdetect_gpu_id(const hwdetect_t *hw) { return hw ? hw->gpu_id : -1; }
int hwdetect_cuda_ordinal(const hwdetect_t *hw) { return hw ? hw->cuda_ordinal : -1; }
int hwdetect_threads(const hwdetect_t *hw) { return hw ? hw->threads : -1; }
hwdetect_backend_t hwdetect_backend(const hwdetect_t *hw) { return hw ? hw->backend : HWDETECT_BACKEND_DEFAULT; }

const char *hwdetect_reason(const hwdetect_t *hw) { return hw ? or_empty(hw->reason) : ""; }
const char *hwdetect_device_name(const hwdetect_t *hw) { return hw ? or_empty(hw->device_name) : ""; }
const char *hwdetect_uuid(const hwdetect_t *hw) { return hw ? or_empty(hw->uuid) : ""; }
const char *hwdetect_pci_address(const hwdetect_t *hw) { return hw ? or_empty(hw->pci_address) : ""; }
const char *hwdetect_cpus(const hwdetect_t *hw) { return hw ? or_empty(hw->cpus) : ""; }
const char *hwdetect_nic(const hwdetect_t *hw) { return hw ? or_empty(hw->nic) : ""; }

struct _cl_platform_id *hwdetect_cl_platform(const hwdetect_t *hw) { return hw ? (void *)hw->cl_platform : NULL; }
struct _cl_device_id *hwdetect_cl_device(const hwdetect_t *hw) { return hw ? (void *)hw->cl_device : NULL; }

int hwdetect_own_cpu_count(const hwdetect_t *hw) { return hw ? hw->own_cpu_count : 0; }
const int *hwdetect_own_cpus(const hwdetect_t *hw) { return hw ? hw->own_cpus : NULL; }
int hwdetect_finding_count(const hwdetect_t *hw) { return hw ? hw->finding_count : 0; }

const hwdetect_finding_t *hwdetect_finding(const hwdetect_t *hw, int index)
{
    return index >= 0 && index < hwdetect_finding_count(hw) ? &hw->findings[index] : NULL;
}
