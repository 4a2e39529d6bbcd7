/* hwdetect: gives each rank of an MPI job its GPU, NIC and CPUs.
 *
 *     hwdetect_t *hw;
 *     if (hwdetect_init(MPI_COMM_WORLD, NULL, &hw) != HWDETECT_OK)
 *         fail(hwdetect_last_error());
 *     if (hwdetect_cuda_ordinal(hw) >= 0)
 *         cudaSetDevice(hwdetect_cuda_ordinal(hw));
 *     hwdetect_free(hw);
 *
 * One build of the library serves every MPI. It never initialises or finalises
 * MPI, prints or exits, and it leaves signal handlers, floating-point traps,
 * affinity and the environment as it finds them. Drivers are tried in child
 * processes, so one that crashes or hangs cannot take the rank with it.
 *
 * Define HWDETECT_NO_MPI_H to do without <mpi.h> and hwdetect_init.
 */
#ifndef HWDETECT_H
#define HWDETECT_H

#ifndef HWDETECT_NO_MPI_H
#include <mpi.h>
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* What one rank was given. It owns every string and array that it returns. */
typedef struct hwdetect hwdetect_t;

/* What hwdetect_init returns. Missing or broken hardware is not an error: the
 * rank gets the CPU, and hwdetect_reason and the findings say why. */
enum {
    HWDETECT_OK = 0,
    HWDETECT_ERR_ARGUMENT = 1, /* a null pointer, a bad option or variable, or a null or inter-communicator */
    HWDETECT_ERR_NO_MPI = 2,   /* called before MPI_Init or after MPI_Finalize */
    HWDETECT_ERR_NO_GPU = 3,   /* a rank that set require_gpu has none */
    HWDETECT_ERR_FAILED = 4    /* anything else, such as a failed MPI call or an incomplete installation */
};

typedef enum {
    HWDETECT_BACKEND_DEFAULT = 0, /* as the variable HWDETECT_BACKEND says, else AUTO */
    HWDETECT_BACKEND_AUTO = 1,    /* CUDA, then an OpenCL GPU, then the CPU */
    HWDETECT_BACKEND_CUDA = 2,
    HWDETECT_BACKEND_OPENCL = 3,
    HWDETECT_BACKEND_CPU = 4 /* loads no GPU library */
} hwdetect_backend_t;

/* One rank's wishes, which may differ from rank to rank. Start from all zeros
 * ({0} in C, {} in C++): a field left so defers to the variable beside it. */
typedef struct {
    hwdetect_backend_t backend;  /* HWDETECT_BACKEND */
    int no_gpu;                  /* this rank has another duty, such as I/O, and leaves the GPUs to the rest */
    int require_gpu;             /* falling back to the CPU is HWDETECT_ERR_NO_GPU */
    int threads;                 /* OMP_NUM_THREADS; without either, the rank's share of its CPUs */
    int benchmark;               /* HWDETECT_SELECT=benchmark: prefer what measures fastest */
    int opencl_cpu;              /* HWDETECT_OPENCL_CPU: software devices, such as PoCL's, count */
    int probe_timeout_ms;        /* HWDETECT_PROBE_TIMEOUT */
    const char *gpu_id;          /* HWDETECT_GPU_ID: the ids that the node's ranks may use, as "0,2" */
    const char *gputasks;        /* HWDETECT_GPUTASKS: an id for each of the node's ranks in turn, as "0011" */
    const char *opencl_platform; /* HWDETECT_OPENCL_PLATFORM: only platforms whose name contains this */
    const void *reserved[8];     /* room for later options; must be null */
} hwdetect_options_t;

/* Detects the hardware and assigns it. Collective over an intracommunicator,
 * given as its Fortran handle; call it from a thread that may call MPI.
 *
 * It works on a duplicate of the communicator, which it frees before it returns.
 * Null options mean the defaults. On an error *hw is null. All ranks get the same
 * code, unless the error keeps a rank from communicating at all. */
int hwdetect_init_f(int comm, const hwdetect_options_t *options, hwdetect_t **hw);

#ifndef HWDETECT_NO_MPI_H
/* hwdetect_init_f for a C communicator. It is inline, as MPIs disagree on what that is. */
static inline int hwdetect_init(MPI_Comm comm, const hwdetect_options_t *options, hwdetect_t **hw)
{
    int started = 0, ended = 0, handle = 0;
    MPI_Initialized(&started);
    MPI_Finalized(&ended);
    if (started && !ended) { /* else the conversion itself would abort */
#ifdef MPI_ABI_VERSION
        handle = MPI_Comm_toint(comm ? comm : MPI_COMM_NULL);
#else
        handle = MPI_Comm_c2f(comm ? comm : MPI_COMM_NULL);
#endif
    }
    return hwdetect_init_f(handle, options, hw);
}
#endif

/* Why this thread's latest hwdetect_init failed, or "" if it did not. */
const char *hwdetect_last_error(void);

/* Releases hw, which may be null. Not collective, and allowed after MPI_Finalize.
 * The OpenCL handles stay valid. */
void hwdetect_free(hwdetect_t *hw);

/* The rest are local. Given a null hw they return -1 for a number, "" for a string,
 * null for a pointer, 0 for a count and HWDETECT_BACKEND_DEFAULT for the back end. */

/* This rank's position among the communicator's ranks on its node, and their number. */
int hwdetect_local_rank(const hwdetect_t *hw);
int hwdetect_local_size(const hwdetect_t *hw);

/* CUDA, OPENCL or CPU. */
hwdetect_backend_t hwdetect_backend(const hwdetect_t *hw);
/* Why the rank has that back end: for a fallback, what kept it from a GPU. */
const char *hwdetect_reason(const hwdetect_t *hw);
/* 1 if the rank wanted a GPU and has none, else 0. */
int hwdetect_fell_back(const hwdetect_t *hw);

/* The GPU's id, its position in PCI order among those that the job sees on the node; or -1. */
int hwdetect_gpu_id(const hwdetect_t *hw);
/* The number to pass to cudaSetDevice or cuDeviceGet, or -1 if the back end is not CUDA. */
int hwdetect_cuda_ordinal(const hwdetect_t *hw);
/* This process's own cl_platform_id and cl_device_id, or null if the back end is not OpenCL. */
struct _cl_platform_id *hwdetect_cl_platform(const hwdetect_t *hw);
struct _cl_device_id *hwdetect_cl_device(const hwdetect_t *hw);
/* The device's name, its UUID as nvidia-smi prints it, and its PCI address; "" where there is none. */
const char *hwdetect_device_name(const hwdetect_t *hw);
const char *hwdetect_uuid(const hwdetect_t *hw);
const char *hwdetect_pci_address(const hwdetect_t *hw);

/* The CPUs that the launcher gave the rank, as "0-7,16-23". */
const char *hwdetect_cpus(const hwdetect_t *hw);
/* The CPUs to bind to, for a program that binds: a part near the GPU if ranks share
 * their CPUs and there are enough to go round, else all of the rank's. */
int hwdetect_own_cpu_count(const hwdetect_t *hw);
const int *hwdetect_own_cpus(const hwdetect_t *hw);
/* How many threads to run. */
int hwdetect_threads(const hwdetect_t *hw);
/* The network adapter to use, such as "mlx5_0", or "". */
const char *hwdetect_nic(const hwdetect_t *hw);

typedef enum { HWDETECT_NOTE = 0, HWDETECT_WARNING = 1, HWDETECT_ERROR = 2 } hwdetect_severity_t;

/* Something about the launch, with the hosts and ranks that it concerns. */
typedef struct {
    hwdetect_severity_t severity;
    const char *id;      /* such as "gpu-remote" */
    const char *message; /* one line */
    const char *fix;     /* a shell command, or "" */
} hwdetect_finding_t;

/* The findings of the whole job, gravest first and the same on every rank.
 * An index out of range gives null. */
int hwdetect_finding_count(const hwdetect_t *hw);
const hwdetect_finding_t *hwdetect_finding(const hwdetect_t *hw, int index);

/* The report, as the hwdetect command gives it, on rank 0 of the communicator. It is
 * "" on the others. The first call makes it, so two threads must not share that. */
const char *hwdetect_report_text(hwdetect_t *hw);
const char *hwdetect_report_json(hwdetect_t *hw);

#ifdef __cplusplus
}
#endif

#endif
