package testenv

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Job is a launch on this machine. Its traffic stays on loopback, in a network
// namespace of its own where the system allows one.
type Job struct {
	// MPI launches the job. If it is zero, the command runs once, by itself.
	MPI MPI
	// Ranks is the number of processes in all; 0 means 1.
	Ranks int
	// Nodes, if above 1, splits the ranks into equal blocks that MPI takes for
	// separate nodes. Open MPI's have the host names n1, n2 and so on; MPICH's share
	// this machine's, unless a mock machine gives them one.
	Nodes int
	// RoundRobin deals the ranks over the nodes in turn, not in blocks.
	RoundRobin bool
	// Env is set for every rank, and then RankEnv's. The launcher sees neither.
	Env     []string
	RankEnv func(rank int) []string
	// Flags go to mpirun. Unless they mention binding, the ranks are unbound.
	Flags []string
	Dir   string
	// StartsLauncher is set if the command starts an MPI launcher itself.
	StartsLauncher bool
	// Timeout is how long before the job counts as hung; 0 means two minutes.
	Timeout time.Duration
}

// NodeOf returns the simulated node of a rank, counted from 0.
func (j Job) NodeOf(rank int) int {
	nodes := max(j.Nodes, 1)
	if j.RoundRobin {
		return rank % nodes
	}
	return rank / (max(j.Ranks, 1) / nodes)
}

// Output is how a job ended.
type Output struct {
	Stdout, Stderr string
	Code           int
}

func (o Output) String() string {
	return fmt.Sprintf("exit code %d\n--- stdout\n%s--- stderr\n%s", o.Code, o.Stdout, o.Stderr)
}

// Run runs a command as the job. It fails the test only if the job hangs or cannot start.
func (j Job) Run(t testing.TB, command ...string) Output {
	t.Helper()
	var stdout, stderr bytes.Buffer
	timeout := cmp.Or(j.Timeout, 2*time.Minute)
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	defer cancel()
	cmd := j.Command(ctx, t, command...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if cmd.ProcessState == nil {
		t.Fatal(err)
	}
	output := Output{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
	if ctx.Err() != nil {
		t.Fatalf("%q had not ended after %v: %v", command, timeout, output)
	}
	return output
}

// Command returns the job unstarted, for a test that signals it. Its process is the launcher itself.
func (j Job) Command(ctx context.Context, t testing.TB, command ...string) *exec.Cmd {
	t.Helper()
	j.Ranks, j.Nodes = max(j.Ranks, 1), max(j.Nodes, 1)
	if j.Ranks%j.Nodes != 0 || j.MPI.Mpirun == "" && j.Ranks > 1 {
		t.Fatalf("cannot put %d ranks on %d nodes with launcher %q", j.Ranks, j.Nodes, j.MPI.Mpirun)
	}
	// Not t.TempDir: MPI's socket paths must be short.
	dir, err := os.MkdirTemp("", "job")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })

	env := CleanEnviron()
	if j.MPI.Mpirun == "" {
		env = append(env, j.rankEnv(0)...)
	} else {
		// Not UCX's TCP: over that, MPICH 4.0's MPI_Finalize can hang, in C programs too.
		env = append(env, "TMPDIR="+dir, "UCX_TLS=self,sm", "FI_PROVIDER=tcp", "FI_TCP_IFACE=lo",
			// The launcher itself would load every OpenCL driver, which takes a while.
			"HWLOC_PLUGINS_BLACKLIST=hwloc_opencl,hwloc_gl")
		prefix := isolation()
		if j.MPI.OpenMPI == 5 && j.Nodes > 1 {
			// Its daemons refuse loopback, so the namespace gets an interface that leads nowhere.
			prefix = slices.Concat(prefix, []string{"sh", "-c", `PATH=$PATH:/usr/sbin:/sbin
ip link add sim0 type veth peer name sim1 && ip address add 192.0.2.1/24 dev sim0 &&
	ip link set sim0 up && ip link set sim1 up && exec "$@"`, "sh"})
		}
		command = slices.Concat(prefix, []string{j.MPI.Mpirun}, j.launcherFlags(t, dir), j.Flags, []string{j.wrapper(t, dir)}, command)
	}
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Env, cmd.Dir, cmd.WaitDelay = env, j.Dir, 5*time.Second
	if j.MPI.Mpirun != "" || j.StartsLauncher {
		cmd.Stdin = silentInput(t)
	}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // so that it ends its ranks
	return cmd
}

// silentInput never ends. Hydra dies of SIGPIPE if it passes the end of its input on to ranks that have just exited.
func silentInput(t testing.TB) *os.File {
	input, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = input.Close(), writer.Close() })
	return input
}

// CleanEnviron returns this process's environment, less what would steer a launch or detection.
func CleanEnviron() []string {
	prefixes := []string{"HWDETECT_", "OMPI_", "PMI", "SLURM_", "MPI_LOCAL", "OMP_", "GMX_DISABLE", "CUDA_VISIBLE", "OCL_ICD_"}
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(entry, prefix) })
	})
}

func (j Job) rankEnv(rank int) []string {
	if j.RankEnv == nil {
		return slices.Concat(j.MPI.Env, j.Env)
	}
	return slices.Concat(j.MPI.Env, j.Env, j.RankEnv(rank))
}

// wrapper writes a script that gives a rank its environment and becomes the program.
func (j Job) wrapper(t testing.TB, dir string) string {
	var script strings.Builder
	script.WriteString("unset HWLOC_PLUGINS_BLACKLIST\ncase ${OMPI_COMM_WORLD_RANK-$PMI_RANK} in\n")
	for rank := range j.Ranks {
		fmt.Fprintf(&script, "%d)\n", rank)
		for _, entry := range j.rankEnv(rank) {
			fmt.Fprintf(&script, "export '%s'\n", strings.ReplaceAll(entry, "'", `'\''`))
		}
		script.WriteString(";;\n")
	}
	return writeScript(t, dir, "rank", script.String()+"esac\nexec \"$@\"\n")
}

func writeScript(t testing.TB, dir, name, text string) string {
	// No other test may fork meanwhile: its child would hold the file open, and make it busy to run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte("#!/bin/sh\n"+text), 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}

// isolation is the command prefix that enters a new network namespace, or nil.
var isolation = sync.OnceValue(func() []string {
	prefix := []string{"unshare", "--net", "sh", "-c", `PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec "$@"`, "sh"}
	if os.Geteuid() != 0 {
		prefix = slices.Insert(prefix, 1, "--map-root-user")
	}
	if exec.Command(prefix[0], slices.Concat(prefix[1:], []string{"true"})...).Run() != nil {
		return nil
	}
	return prefix
})

func (j Job) launcherFlags(t testing.TB, dir string) []string {
	flags := []string{"-n", strconv.Itoa(j.Ranks)}
	if j.MPI.OpenMPI == 0 {
		flags = append(flags, "-launcher", "fork", "-localhost", "127.0.0.1")
		if j.Nodes > 1 {
			flags = append(flags, "-genv", "MPIR_CVAR_NUM_CLIQUES", strconv.Itoa(j.Nodes),
				"-genv", "MPIR_CVAR_CLIQUES_BY_BLOCK", map[bool]string{true: "0", false: "1"}[j.RoundRobin])
		}
		return flags
	}

	mca := func(name, value string) { flags = append(flags, "--mca", name, value) }
	flags = append(flags, "--allow-run-as-root", "--oversubscribe")
	if !strings.Contains(strings.Join(j.Flags, " "), "bind") {
		flags = append(flags, "--bind-to", "none")
	}
	mca("mpi_yield_when_idle", "1")
	mca("pml", "ob1")
	mca("btl", map[int]string{4: "self,vader,tcp", 5: "self,sm,tcp"}[j.MPI.OpenMPI])
	mca("btl_tcp_if_include", "lo")
	if j.MPI.OpenMPI == 5 && j.Nodes == 1 {
		flags = append(flags, "--prtemca", "prte_if_include", "lo")
	} else if j.MPI.OpenMPI == 4 {
		mca("oob_tcp_if_include", "lo")
		mca("odls_base_sigkill_timeout", "0") // else a failed job lingers for seconds
	}
	if j.Nodes == 1 {
		if j.MPI.OpenMPI == 4 {
			mca("plm", "isolated") // else it needs an ssh, though it uses none
		}
		return flags
	}

	if isolation() == nil {
		Missing(t, "the right to create namespaces (and unshare and ip), for simulated nodes,")
	}
	hosts := make([]string, j.Nodes)
	for node := range hosts {
		hosts[node] = fmt.Sprintf("n%d:%d", node+1, j.Ranks/j.Nodes)
	}
	// The agent stands in for ssh. Each node gets a host name, and files of its own.
	mca("plm_rsh_agent", writeScript(t, dir, "agent", `while [ "${1#-}" != "$1" ]; do shift; done
host=$1; shift
export TMPDIR="$TMPDIR/$host"
export OMPI_MCA_btl_vader_backing_directory="$TMPDIR" OMPI_MCA_btl_sm_backing_directory="$TMPDIR"
mkdir -p "$TMPDIR"
exec unshare --uts sh -c "hostname $host; $*"
`))
	mca("plm_rsh_no_tree_spawn", "1")
	if j.RoundRobin {
		flags = append(flags, "--map-by", "node")
	}
	return append(flags, "--host", strings.Join(hosts, ","))
}
