/* What the mock drivers share: the scenario file that MOCKGPU names, the
   faults that it asks for, the log, and the trial kernel. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

enum { MAX_CARDS = 32, NVIDIA = 0x10de, AMD = 0x1002, INTEL = 0x8086, WRONG = 1 << 30 };

static char scenario[1 << 16];
static size_t scenario_size;

__attribute__((constructor(101))) static void read_scenario(void) {
    FILE *file = getenv("MOCKGPU") ? fopen(getenv("MOCKGPU"), "r") : NULL;
    if (!file) return;
    scenario_size = fread(scenario, 1, sizeof scenario - 1, file);
    fclose(file);
    for (size_t i = 0; i < scenario_size; i++)
        if (scenario[i] == '\n') scenario[i] = 0;
}

/* The value on the line "KEY=", where format and index make KEY; else "". */
static const char *text(const char *format, int index) {
    char key[64];
    int n = snprintf(key, sizeof key, format, index);
    for (const char *line = scenario; line < scenario + scenario_size; line += strlen(line) + 1)
        if (!strncmp(line, key, n) && line[n] == '=') return line + n + 1;
    return "";
}

static int number(const char *format, int index) { return atoi(text(format, index)); }

static int in_probe(void) { return !strcmp(program_invocation_name, "hwdetect-probe"); }

static void note(const char *event, int card) {
    int log = open(text("log", 0), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644);
    char line[128];
    int n = snprintf(line, sizeof line, "%s %d %d %d\n", event, getpid(), in_probe(), card);
    if (log >= 0 && write(log, line, n) != n) abort();
    close(log);
}

/* Suffers the fault that the scenario puts here, and returns its error code. */
static int fault(const char *format, int index) {
    const char *what = text(format, index);
    if (!strncmp(what, "rank:", 5)) what = in_probe() ? "" : what + 5;
    if (!strcmp(what, "crash")) *(volatile int *)0 = 0;
    if (!strcmp(what, "exit")) exit(0);
    if (!strcmp(what, "suspend")) raise(SIGSTOP);
    if (!strcmp(what, "print")) puts("mock driver banner");
    if (!strcmp(what, "hang")) {
        if (fork() == 0) { /* as a driver's helper would, it holds the pipes open */
            note("fork", -1);
            for (unsigned left = 120; left;) left = sleep(left); /* nobody ends the helper of a rank */
            _exit(0);
        }
        for (;;) pause();
    }
    return strcmp(what, "wrong") ? atoi(what) : WRONG;
}

static void parse_uuid(const char *uuid, unsigned char bytes[16]) {
    memset(bytes, 0, 16);
    for (int i = 0, at = 4; *uuid && i < 16; i++, at += 2) {
        at += uuid[at] == '-';
        sscanf(uuid + at, "%2hhx", &bytes[i]);
    }
}

struct address { unsigned domain, bus, device, function; };

static struct address address_of(int card) {
    struct address a = {0};
    sscanf(text("card%d.pci", card), "%x:%x:%x.%x", &a.domain, &a.bus, &a.device, &a.function);
    if (number("card%d.vendor", card) == AMD) a.function += number("card%d.part", card); /* one that the bus lacks */
    return a;
}

/* A card is within reach if it has a driver and this process may open its device file. */
static int reachable(int card, int vendor) {
    char path[4096];
    const char *root = getenv("HWDETECT_SYSROOT");
    snprintf(path, sizeof path, "%s/%s", root ? root : "", text("card%d.file", card));
    return number("card%d.vendor", card) == vendor && *text("card%d.file", card) && (!root || !access(path, R_OK));
}

#include "masks.h"

/* MPS is in use if the scenario says so, or a daemon has made its pipe. */
static int under_mps(void) {
    char path[4096];
    const char *folder = getenv("CUDA_MPS_PIPE_DIRECTORY");
    snprintf(path, sizeof path, "%s/control", folder ? folder : "");
    return number("mps", 0) || (folder && !access(path, F_OK));
}

/* Takes a card as its compute mode allows. The result is for close, or -1 if refused. */
static int claim(int card) {
    char path[4096];
    snprintf(path, sizeof path, "%s.card%d", text("log", 0), card);
    int mode = number("card%d.mode", card), lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0644);
    if (mode == 2 || (mode == 3 && !under_mps() && flock(lock, LOCK_EX | LOCK_NB))) {
        close(lock);
        return -1;
    }
    return lock;
}

static int are_peers(int card, int other) {
    return card != other && number("card%d.island", card) == number("card%d.island", other);
}

/* A copy that is "wrong" succeeds and moves nothing, as behind an IOMMU. */
static int copy_to_peer(const char *format, int card, void *to, const void *from, size_t bytes) {
    int code = fault(format, card);
    if (!code) memcpy(to, from, bytes);
    return code == WRONG ? 0 : code;
}

/* The probe's kernel. Of a timing run it computes only the atoms that are checked,
   and takes as long as the scenario says. */
static void trial(const float *x, float *f, size_t atoms, unsigned partners, double seconds, int wrong) {
    struct timespec end;
    clock_gettime(CLOCK_MONOTONIC, &end);
    for (size_t i = 0; i < (atoms > 256 ? 16 : atoms); i++) {
        float *force = memset(f + 4 * i, 0, 16);
        for (unsigned j = 0; j < partners; j++) {
            float d[3], s = 1;
            for (int k = 0; k < 3; k++) d[k] = x[4 * i + k] - x[4 * j + k], s += d[k] * d[k];
            s = 1 / s;
            for (int k = 0; k < 3; k++) force[k] += (s * s * s - 0.5f) * s * s * s * s * d[k];
        }
    }
    if (wrong) f[4 * 7] += 0.1f;
    if (atoms <= 256) return;
    long nanoseconds = end.tv_nsec + (long)(1e9 * seconds * partners / 1024);
    end.tv_sec += nanoseconds / 1000000000, end.tv_nsec = nanoseconds % 1000000000;
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL) == EINTR) {}
}

/* A launch through a vendor's own API. */
static int run_native(int card, const float *x, float *f, size_t atoms, unsigned partners) {
    int code = fault("card%d.native.run", card);
    if (code && code != WRONG) return code;
    if (atoms > 256) note("time", card);
    trial(x, f, atoms, partners, atof(text("card%d.native.seconds", card)), code == WRONG);
    return 0;
}
