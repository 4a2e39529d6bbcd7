/* An MPI program that knows nothing of hwdetect: each rank prints the cards that CUDA shows it. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank, size, count = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    void *cuda = dlopen("libcuda.so.1", RTLD_NOW);
    if (!cuda) return 3;
    int (*init)(unsigned) = dlsym(cuda, "cuInit");
    int (*get_count)(int *) = dlsym(cuda, "cuDeviceGetCount");
    int (*get_uuid)(unsigned char *, int) = dlsym(cuda, "cuDeviceGetUuid");
    unsigned char uuid[16] = {0};
    if (init(0) == 0 && get_count(&count) == 0) get_uuid(uuid, 0);

    char hex[33];
    for (int i = 0; i < 16; i++) sprintf(hex + 2 * i, "%02x", uuid[i]);
    printf("rank %d of %d: %d cards, %s, %s threads\n", rank, size, count, hex, getenv("OMP_NUM_THREADS"));
    MPI_Finalize();
    return 0;
}
