package snapshot

import (
	"os"
	"strconv"
	"strings"

	"github.com/mpihw/mpihw/cpu"
	"github.com/mpihw/mpihw/hwdetect/fabric"
	"github.com/mpihw/mpihw/internal/kernelfs"
)

// LookupEnv reads an environment variable, as os.LookupEnv does.
type LookupEnv func(name string) (value string, set bool)

func (lookup LookupEnv) get(name string) string {
	value, _ := lookup(name)
	return value
}

// Variables names the environment variables that a Node records. Beside the GPU
// masks in each view, no other is ever saved, so a job can go on a public ticket.
func Variables() []string {
	return []string{
		"HWDETECT_BACKEND", "HWDETECT_GPU_ID", "HWDETECT_GPUTASKS", "HWDETECT_MPI_LIB",
		"HWDETECT_OPENCL_CPU", "HWDETECT_OPENCL_PLATFORM", "HWDETECT_PROBE_TIMEOUT",
		"HWDETECT_SELECT", "HWDETECT_SYSROOT", "HWDETECT_TASK_FARM", "GMX_DISABLE_GPU_DETECTION",
		"OMP_NUM_THREADS", "OMP_PLACES", "OMP_PROC_BIND",
		"SLURM_CPUS_PER_TASK", "SLURM_GPUS_ON_NODE", "SLURM_GPUS_PER_TASK",
		"SLURM_JOB_CPUS_PER_NODE", "SLURM_MPI_TYPE",
		"MPIR_CVAR_NOLOCAL", "MPIR_CVAR_NUM_CLIQUES", "MPIR_CVAR_ODD_EVEN_CLIQUES",
		"OMPI_MCA_btl", "OMPI_MCA_mtl", "OMPI_MCA_pml",
		"FI_PROVIDER", "UCX_NET_DEVICES", "UCX_TLS", "PSM2_MEMORY", "PSM2_MQ_RECVREQS_MAX",
	}
}

// ReadNode describes the machine whose sys/ and proc/ are under root ("" is
// this one), all but its GPUs. A relocated root that has a
// proc/sys/kernel/hostname names the host.
func ReadNode(root string, lookup LookupEnv) Node {
	fs := kernelfs.Root(root)
	n := Node{
		Host:         fs.Text("proc/sys/kernel/hostname"),
		BootID:       fs.Text("proc/sys/kernel/random/boot_id"),
		CPU:          cpu.Read(root),
		LauncherCPUs: findLauncher(lookup).cpus,
		Env:          map[string]string{},
	}
	if n.Host == "" {
		n.Host, _ = os.Hostname() // empty on an error
	}
	for _, name := range Variables() {
		if value, set := lookup(name); set {
			n.Env[name] = value
		}
	}
	n.Fabric = fabric.Read(root, n.Env)
	return n
}

// OpenMPThreads is the outermost count in OMP_NUM_THREADS ("4" or "4,2"), or 0.
func OpenMPThreads(lookup LookupEnv) int {
	outer, _, _ := strings.Cut(lookup.get("OMP_NUM_THREADS"), ",")
	return min(positive(outer), maxThreads)
}

// positive is the number in text, or 0 if there is none above 0.
func positive(text string) int {
	n, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil {
		return 0
	}
	return max(n, 0)
}
