/* An MPI program to watch: so many steps of arithmetic, each followed by an exchange.
 *
 *     steps STEPS SECONDS SKEW BYTES
 *
 * It ends after STEPS steps or SECONDS seconds. Rank 0 does SKEW times the arithmetic of
 * the others, and each rank sends BYTES bytes to the next. Rank 0 prints the times as JSON. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

static double seconds(clockid_t clock) {
    struct timespec t;
    clock_gettime(clock, &t);
    return t.tv_sec + 1e-9 * t.tv_nsec;
}

static double cpu_of_children(void) {
    struct rusage u;
    getrusage(RUSAGE_CHILDREN, &u);
    return u.ru_utime.tv_sec + u.ru_stime.tv_sec + 1e-6 * (u.ru_utime.tv_usec + u.ru_stime.tv_usec);
}

static double cpu_of_other_threads(void) { return seconds(CLOCK_PROCESS_CPUTIME_ID) - seconds(CLOCK_THREAD_CPUTIME_ID); }

int main(int argc, char **argv) {
    /* CPU time lasts through execve, so this holds that of whatever became the program. */
    double before_main = seconds(CLOCK_PROCESS_CPUTIME_ID) + cpu_of_children();
    int rank, size, steps = atoi(argv[1]), bytes = atoi(argv[4]);
    double limit = atof(argv[2]), skew = atof(argv[3]);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    char *out = calloc(bytes + 1, 1), *in = calloc(bytes + 1, 1);

    MPI_Barrier(MPI_COMM_WORLD);
    double start = seconds(CLOCK_MONOTONIC), others_at_start = cpu_of_other_threads(), elapsed = 0;
    volatile double x = 1;
    int step = 0;
    for (; step < steps && elapsed < limit; step++) {
        for (long i = 0; i < 500000 * (rank ? 1 : skew); i++) x = x * 0.999 + 1;
        MPI_Sendrecv(out, bytes, MPI_BYTE, (rank + 1) % size, 0, in, bytes, MPI_BYTE, (rank + size - 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        elapsed = seconds(CLOCK_MONOTONIC) - start;
        MPI_Allreduce(MPI_IN_PLACE, &elapsed, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    }

    double cpu[] = {before_main, seconds(CLOCK_THREAD_CPUTIME_ID), cpu_of_other_threads() - others_at_start};
    MPI_Allreduce(MPI_IN_PLACE, cpu, 3, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        printf("{\"Step\": %.9f, \"BeforeMain\": %f, \"MainThreads\": %f, \"OtherThreads\": %f}\n",
               elapsed / step, cpu[0], cpu[1], cpu[2]);
    return MPI_Finalize();
}
