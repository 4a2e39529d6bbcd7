/* What passes between the library's C front and its Go core. Both come from one
 * build, so nothing here is a stable interface. All pointers are from malloc. */
#ifndef HWDETECT_CORE_H
#define HWDETECT_CORE_H

#include <stdint.h>

#define HWDETECT_NO_MPI_H
#include "include/hwdetect.h"

enum core_format { CORE_TEXT, CORE_JSON };

struct hwdetect {
    int local_rank, local_size, fell_back, gpu_id, cuda_ordinal, threads;
    hwdetect_backend_t backend;
    uintptr_t cl_platform, cl_device;
    char *reason, *device_name, *uuid, *pci_address, *cpus, *nic;
    int own_cpu_count, finding_count;
    int *own_cpus;
    hwdetect_finding_t *findings;
    /* job is the core's handle for what the reports are made from; 0 but on rank 0. */
    uintptr_t job;
    char *reports[2];
};

#endif
