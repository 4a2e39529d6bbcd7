// The part of CUDA's driver API that the GPU engine calls. Device memory is the
// host's, each stream is a thread, and a module is always the engine's kernels.
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { OK, INVALID_VALUE, OUT_OF_MEMORY, INVALID_DEVICE = 101, INVALID_PTX = 218, NOT_FOUND = 500, NOT_READY = 600, NOT_SUPPORTED = 801 };

static int has_fault(const char *name) {
    const char *fault = getenv("SOFTCUDA_FAULT");
    return fault && !strcmp(fault, name);
}

static void must(cl_int status) {
    if (status) {
        fprintf(stderr, "softcuda: OpenCL error %d\n", status);
        abort();
    }
}

static cl_device_id device;
static cl_context context;

int cuInit(unsigned flags) {
    cl_platform_id platforms[16];
    cl_uint count = 0;
    must(clGetPlatformIDs(16, platforms, &count));
    while (count-- && clGetDeviceIDs(platforms[count], CL_DEVICE_TYPE_CPU, 1, &device, NULL))
        ;
    cl_int status;
    context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    return must(status), OK;
}

int cuDeviceGet(int *card, int ordinal) { return *card = ordinal, ordinal < 2 ? OK : INVALID_DEVICE; }
int cuDeviceGetAttribute(int *value, int attribute, int card) { return *value = 2, attribute == 16 ? OK : INVALID_VALUE; } // multiprocessors
int cuDevicePrimaryCtxRetain(uintptr_t *handle, int card) { return *handle = card + 1, OK; }
int cuDevicePrimaryCtxRelease_v2(int card) { return OK; }
int cuCtxSetCurrent(void *handle) { return OK; }
int cuCtxGetStreamPriorityRange(int *least, int *greatest) { return *greatest = -1, OK; }
int cuCtxEnablePeerAccess(void *peer, unsigned flags) { return has_fault("import") ? NOT_SUPPORTED : OK; }
int cuMemGetInfo_v2(size_t *available, size_t *total) { return *available = *total = 1ul << 32, OK; }

// Memory is a file that starts with a page of its own description, which is also its handle.
#define PAGE 4096
typedef struct {
    size_t bytes;
    int process, file;
    char unused[48];
} Handle;

static int map(char **pointer, Handle handle, int file, int sharing) {
    char *start = mmap(NULL, PAGE + handle.bytes, PROT_READ | PROT_WRITE, sharing, file, 0);
    return *pointer = start + PAGE, start == MAP_FAILED ? OUT_OF_MEMORY : OK;
}

static Handle *handle_of(char *pointer) { return (Handle *)(pointer - PAGE); }

int cuMemAlloc_v2(char **pointer, size_t bytes) {
    Handle handle = {bytes, getpid(), memfd_create("softcuda", MFD_CLOEXEC)};
    if (ftruncate(handle.file, PAGE + bytes) || map(pointer, handle, handle.file, MAP_SHARED))
        return OUT_OF_MEMORY;
    *handle_of(*pointer) = handle;
    memset(*pointer, 0x7f, bytes); // what nothing has written is neither a small index nor a small float
    return OK;
}

int cuIpcCloseMemHandle(char *pointer) { return munmap(handle_of(pointer), PAGE + handle_of(pointer)->bytes) ? INVALID_VALUE : OK; }
int cuMemFree_v2(char *pointer) { return close(handle_of(pointer)->file), cuIpcCloseMemHandle(pointer); }
int cuIpcGetMemHandle(Handle *handle, char *pointer) { return *handle = *handle_of(pointer), OK; }

int cuIpcOpenMemHandle_v2(char **pointer, Handle handle, unsigned flags) {
    if (flags != 1 || handle.process == getpid() || has_fault("import"))
        return INVALID_VALUE;
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", handle.process, handle.file);
    int file = open(path, O_RDWR), status = map(pointer, handle, file, has_fault("private") ? MAP_PRIVATE : MAP_SHARED);
    return close(file), status;
}

int cuMemHostAlloc(char **pointer, size_t bytes, unsigned flags) { return cuMemAlloc_v2(pointer, bytes); }
int cuMemHostGetDevicePointer_v2(char **on_device, char *pointer, unsigned flags) { return *on_device = pointer, OK; }
int cuMemFreeHost(char *pointer) { return cuMemFree_v2(pointer); }

#define MAX_PARAMETERS 64
typedef struct {
    cl_kernel kernel;
    int parameters, bytes[MAX_PARAMETERS];
} Function;

typedef struct {
    char *ptx;
    Function functions[64];
    int count;
} Module;

static cl_program program;
static cl_int build_error;

static void build(void) {
    char text[4096];
    const char *source = text;
    snprintf(text, sizeof text, "#include \"%s/kernels.cu\"\n", getenv("SOFTCUDA_KERNELS"));
    program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    // With the flags of the OpenCL engine, both find the same entry in PoCL's cache.
    build_error = clBuildProgram(program, 1, &device, "-cl-std=CL1.2 -cl-denorms-are-zero -w", NULL, NULL);
}

int cuLibraryLoadData(Module **module, const char *ptx) { // with no options
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, build);
    *module = malloc(sizeof **module);
    **module = (Module){strdup(ptx)};
    return build_error ? INVALID_PTX : OK;
}

int cuLibraryGetModule(Module **module, Module *library) { return *module = library, OK; }

int cuLibraryUnload(Module *m) {
    while (m->count)
        clReleaseKernel(m->functions[--m->count].kernel);
    return free(m->ptx), free(m), OK;
}

// The PTX says how large the parameters are. Those of 8 bytes are pointers, and only the last may be larger.
int cuModuleGetFunction(Function **function, Module *m, const char *name) {
    char entry[128];
    snprintf(entry, sizeof entry, ".entry %s(", name);
    const char *at = strstr(m->ptx, entry);
    Function *f = *function = &m->functions[m->count];
    if (!at || !(f->kernel = clCreateKernel(program, name, NULL)))
        return NOT_FOUND;
    for (const char *end = strchr(at, ')'); (at = strstr(at + 1, ".param .")) && at < end;)
        f->bytes[f->parameters++] = !strncmp(at, ".param .u64", 11) ? 8 : !strncmp(at, ".param .align", 13) ? atoi(strchr(at, '[') + 1) : 4;
    return m->count++, OK;
}

typedef struct {
    atomic_int recorded, reached;
    struct timespec time;
} Event;

typedef struct Work {
    enum { LAUNCH, COPY, FILL, WAIT, WRITE, RECORD, END } kind;
    void *target, *data; // a COPY owns its data
    size_t size, threads;
    uint64_t arguments[MAX_PARAMETERS];
    struct Work *next;
} Work;

typedef struct {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    Work *first, **end;
    // A capture collects work here instead.
    Work *graph, **graph_end;
    int writes;
} Stream;

static void perform(Work *w, cl_command_queue queue) {
    if (w->kind == LAUNCH) {
        static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER; // PoCL 3 aborts if a kernel runs in two sizes at once
        pthread_mutex_lock(&one_at_a_time);
        Function *f = w->target;
        for (int i = 0; i < f->parameters; i++)
            must(f->bytes[i] == 8 ? clSetKernelArgSVMPointer(f->kernel, i, (void *)w->arguments[i]) : clSetKernelArg(f->kernel, i, f->bytes[i], &w->arguments[i]));
        must(clEnqueueNDRangeKernel(queue, f->kernel, 1, NULL, &w->size, &w->threads, 0, NULL, NULL));
        must(clFinish(queue));
        pthread_mutex_unlock(&one_at_a_time);
    } else if (w->kind == COPY) {
        memcpy(w->target, w->data, w->size);
        free(w->data);
    } else if (w->kind == FILL) {
        memset(w->target, (int)w->arguments[0], w->size);
    } else if (w->kind == WAIT) {
        while ((int32_t)(atomic_load((atomic_uint *)w->target) - (uint32_t)w->size) < 0)
            usleep(100);
    } else if (w->kind == WRITE) {
        atomic_store((atomic_uint *)w->target, w->size);
    } else if (w->kind == RECORD) {
        clock_gettime(CLOCK_MONOTONIC, &((Event *)w->target)->time);
        ((Event *)w->target)->reached++;
    }
}

static void *serve(void *stream) {
    Stream *s = stream;
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    pthread_mutex_lock(&s->lock);
    for (int ended = 0; !ended;) {
        while (!s->first)
            pthread_cond_wait(&s->changed, &s->lock);
        Work *w = s->first;
        pthread_mutex_unlock(&s->lock);
        perform(w, queue);
        pthread_mutex_lock(&s->lock);
        if (!(s->first = w->next))
            s->end = &s->first;
        ended = w->kind == END;
        free(w);
        pthread_cond_broadcast(&s->changed);
    }
    pthread_mutex_unlock(&s->lock);
    clReleaseCommandQueue(queue);
    return NULL;
}

static int add(Stream *s, Work work) {
    Work *w = malloc(sizeof *w), ***end = s->graph_end ? &s->graph_end : &s->end;
    *w = work, w->next = NULL;
    pthread_mutex_lock(&s->lock);
    **end = w, *end = &w->next;
    pthread_cond_broadcast(&s->changed);
    return pthread_mutex_unlock(&s->lock);
}

int cuStreamCreate(Stream **stream, unsigned flags) {
    Stream *s = *stream = malloc(sizeof *s);
    *s = (Stream){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER, .end = &s->first};
    return pthread_create(&s->thread, NULL, serve, s) ? OUT_OF_MEMORY : OK;
}

int cuStreamSynchronize(Stream *s) {
    pthread_mutex_lock(&s->lock);
    while (s->first)
        pthread_cond_wait(&s->changed, &s->lock);
    return pthread_mutex_unlock(&s->lock);
}

int cuStreamDestroy_v2(Stream *s) { return add(s, (Work){END}), pthread_join(s->thread, NULL), free(s), OK; }

int cuLaunchKernel(Function *f, unsigned blocks, unsigned y, unsigned z, unsigned threads, unsigned thread_y, unsigned thread_z,
                   unsigned shared, Stream *s, void **arguments, void **extra) {
    Work w = {LAUNCH, f, NULL, (size_t)blocks * threads, threads};
    for (int i = 0; i < f->parameters; i++)
        memcpy(&w.arguments[i], arguments[i], f->bytes[i]);
    return blocks ? add(s, w) : INVALID_VALUE;
}

typedef struct {
    unsigned grid[3], block[3], shared;
    Stream *stream;
} LaunchConfig;

int cuLaunchKernelEx(LaunchConfig *c, Function *f, void **arguments, void **extra) {
    return cuLaunchKernel(f, c->grid[0], 1, 1, c->block[0], 1, 1, c->shared, c->stream, arguments, extra);
}

int cuMemcpyHtoDAsync_v2(void *to, void *from, size_t bytes, Stream *s) { return add(s, (Work){COPY, to, memcpy(malloc(bytes), from, bytes), bytes}); }
int cuMemcpyDtoHAsync_v2(void *to, void *from, size_t bytes, Stream *s) { return cuStreamSynchronize(s), memcpy(to, from, bytes), OK; }
int cuMemsetD8Async(void *to, unsigned char value, size_t bytes, Stream *s) { return add(s, (Work){FILL, to, NULL, bytes, 0, {value}}); }

typedef struct {
    int operation;
    void *address;
    uint32_t value;
    uint64_t rest[3];
} Operation;

int cuStreamBatchMemOp_v2(Stream *s, unsigned count, Operation *operations, unsigned flags) {
    for (Operation *o = operations; o < operations + count; o++)
        if (o->operation == 1 || !has_fault("silent") || s->writes++ < 20)
            add(s, (Work){o->operation == 1 ? WAIT : WRITE, o->address, NULL, o->value});
    return OK;
}

int cuEventCreate(Event **e, unsigned flags) { return *e = calloc(1, sizeof **e), OK; }
int cuEventDestroy_v2(Event *e) { return free(e), OK; }
int cuEventRecord(Event *e, Stream *s) { return e->recorded++, add(s, (Work){RECORD, e}); }
// It sleeps, or its caller's polling would starve the kernels.
int cuEventQuery(Event *e) { return e->reached == e->recorded ? OK : (usleep(200), NOT_READY); }

int cuEventSynchronize(Event *e) {
    while (cuEventQuery(e))
        ;
    return OK;
}

int cuEventElapsedTime(float *ms, Event *from, Event *to) {
    *ms = (to->time.tv_sec - from->time.tv_sec) * 1e3 + (to->time.tv_nsec - from->time.tv_nsec) / 1e6;
    return cuEventQuery(from) || cuEventQuery(to) ? NOT_READY : OK;
}

// A graph is a list of work, which its one executable takes over.
int cuStreamBeginCapture_v2(Stream *s, int mode) { return s->graph = NULL, s->graph_end = &s->graph, OK; }
int cuStreamEndCapture(Stream *s, Work **graph) { return *graph = s->graph, s->graph_end = NULL, OK; }
int cuGraphInstantiateWithFlags(Work **executable, Work *graph, uint64_t flags) { return *executable = graph, OK; }
int cuGraphDestroy(Work *graph) { return OK; }

int cuGraphLaunch(Work *w, Stream *s) {
    for (; w; w = w->next)
        add(s, *w);
    return OK;
}

int cuGraphExecDestroy(Work *w) {
    for (Work *next; w; w = next)
        next = w->next, free(w);
    return OK;
}
