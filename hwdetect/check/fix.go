package check

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/mpihw/mpihw/hwdetect/snapshot"
	"github.com/mpihw/mpihw/internal/words"
)

// launchLine is a command that starts the job again. Zero leaves a choice to the launcher.
type launchLine struct {
	launch         snapshot.Launch
	slurmMPI       string
	ranks, perNode int
	// cores and cpus are each rank's binding, in cores and in hardware threads.
	cores, cpus int
	// cpuBind is srun's --cpu-bind, if that is not to be by cores.
	cpuBind string
	// crowded is set where there are fewer cores than ranks.
	crowded bool
	set     []string // NAME=VALUE
	unset   []string
	// srun holds options that only srun knows, and mpirun those for the others.
	srun, mpirun []string
}

// relaunch is the job's own launch, with the ranks on even blocks of cores.
func (c *checker) relaunch() launchLine {
	line := c.relaunchWith(0)
	line.ranks = len(c.job.Ranks)
	return line
}

// relaunchWith starts perNode ranks on each machine, or with 0 as many as now.
func (c *checker) relaunchWith(perNode int) launchLine {
	line := launchLine{
		launch: c.job.Launch, slurmMPI: c.job.Nodes[0].Env["SLURM_MPI_TYPE"],
		ranks: perNode * len(c.machines), perNode: cmp.Or(perNode, len(c.machines[0].Ranks)),
	}
	for i := range c.machines {
		m := &c.machines[i]
		ranks := cmp.Or(perNode, len(m.Ranks))
		if ranks != line.perNode {
			line.perNode = 0
		}
		cores := m.allocation.size / m.allocation.threadsPerCore / ranks
		if i == 0 || cores < line.cores {
			line.cores, line.cpus, line.crowded = cores, cores*m.allocation.threadsPerCore, cores == 0
		}
	}
	return line
}

func (l launchLine) setting(variables ...string) launchLine {
	l.set = slices.Concat(l.set, variables)
	for _, variable := range variables {
		name, _, _ := strings.Cut(variable, "=")
		l = l.withoutFlagFor(name)
	}
	return l
}

func (l launchLine) unsetting(names ...string) launchLine {
	for _, name := range names {
		if !slices.Contains(l.unset, name) {
			l.unset = append(slices.Clip(l.unset), name)
		}
		l = l.withoutFlagFor(name)
	}
	return l
}

// flagsFor names the flags of hwdetect and mdrunlite that win over a variable.
// No other program's arguments are recorded.
var flagsFor = map[string][]string{
	"HWDETECT_BACKEND":  {"backend"},
	"HWDETECT_GPU_ID":   {"gpu-id", "gpu_id"},
	"HWDETECT_GPUTASKS": {"gputasks"},
	"OMP_NUM_THREADS":   {"threads"},
}

// withoutFlagFor drops the flag that would undo a change to a variable.
func (l launchLine) withoutFlagFor(variable string) launchLine {
	var kept []string
	for i := 0; i < len(l.launch.Command); i++ {
		arg := l.launch.Command[i]
		flag, _, hasValue := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		if !strings.HasPrefix(arg, "-") || !slices.Contains(flagsFor[variable], flag) {
			kept = append(kept, arg)
		} else if !hasValue {
			i++
		}
	}
	return l.running(kept...)
}

// running starts another program in the job's place.
func (l launchLine) running(command ...string) launchLine {
	l.launch.Command = command
	return l
}

func (l launchLine) String() string {
	var env, args []string
	for _, name := range l.unset {
		env = append(env, "-u", name)
	}
	switch l.launch.Launcher {
	case snapshot.OpenMPI4, snapshot.OpenMPI5:
		args = l.openMPI()
	case snapshot.Hydra:
		args = l.hydra()
	case snapshot.Srun:
		env, args = append(env, l.set...), l.slurm()
	case snapshot.NoLauncher:
		env = append(env, l.set...)
	default:
		env, args = append(env, l.set...), []string{"mpiexec", "-n", strconv.Itoa(l.ranks)}
	}
	if len(env) > 0 {
		args = slices.Concat([]string{"env"}, env, args)
	}
	return words.Command(append(args, l.program()...)...)
}

func (l launchLine) program() []string {
	if len(l.launch.Command) == 0 {
		return []string{"hwdetect", "check"}
	}
	return l.launch.Command
}

func (l launchLine) openMPI() []string {
	args := []string{cmp.Or(l.launch.Mpirun, "mpirun")}
	if l.launch.Root {
		args = append(args, "--allow-run-as-root")
	}
	args = append(args, "-n", strconv.Itoa(l.ranks))
	mapping := "slot"
	if l.perNode > 0 {
		mapping = fmt.Sprintf("ppr:%d:node", l.perNode)
	}
	switch {
	case l.cores > 0:
		args = append(args, "--map-by", fmt.Sprintf("%s:PE=%d", mapping, l.cores), "--bind-to", "core")
	case l.crowded && l.launch.Launcher == snapshot.OpenMPI5:
		args = append(args, "--map-by", mapping+":OVERSUBSCRIBE", "--bind-to", "none")
	case l.crowded:
		args = append(args, "--oversubscribe", "--map-by", mapping, "--bind-to", "none")
	}
	for _, variable := range l.set {
		args = append(args, "-x", variable)
	}
	return append(args, l.mpirun...)
}

func (l launchLine) hydra() []string {
	args := []string{cmp.Or(l.launch.Mpirun, "mpiexec"), "-n", strconv.Itoa(l.ranks)}
	if l.perNode > 0 && l.perNode < l.ranks {
		args = append(args, "-ppn", strconv.Itoa(l.perNode))
	}
	if l.cores > 0 {
		args = append(args, "-bind-to", fmt.Sprint("core:", l.cores))
	}
	for _, variable := range l.set {
		name, value, _ := strings.Cut(variable, "=")
		args = append(args, "-genv", name, value)
	}
	return append(args, l.mpirun...)
}

func (l launchLine) slurm() []string {
	args := []string{"srun", "-n", strconv.Itoa(l.ranks)}
	if l.slurmMPI != "" {
		args = append(args, "--mpi="+l.slurmMPI)
	}
	if l.perNode > 0 && l.perNode < l.ranks {
		args = append(args, fmt.Sprint("--ntasks-per-node=", l.perNode))
	}
	switch {
	case l.cores > 0:
		args = append(args, fmt.Sprint("--cpus-per-task=", l.cpus), "--cpu-bind="+cmp.Or(l.cpuBind, "cores"))
	case l.crowded:
		args = append(args, "--overcommit")
	}
	return append(args, l.srun...)
}

// onHost runs a command on one machine of the job.
func (c *checker) onHost(m *machine, command ...string) string {
	line := launchLine{launch: c.job.Launch, ranks: 1}.running(command...)
	switch {
	case len(c.machines) == 1 && c.job.Launch.Launcher != snapshot.Srun:
		return words.Command(command...)
	case c.job.Launch.Launcher == snapshot.Hydra:
		line.mpirun = []string{"-hosts", m.node.Host}
	case c.job.Launch.Launcher == snapshot.OtherLauncher:
		return words.Command("ssh", "--", m.node.Host, words.Command(command...))
	default:
		line.mpirun, line.srun = []string{"--host", m.node.Host}, []string{"-N", "1", "--nodelist=" + m.node.Host}
	}
	return line.String()
}

// inspect is the remedy for a fault of the node, which no launch can cure: the
// command shows it on the first host that has it.
func inspect(advice string, command ...string) remedy {
	return func(c *checker, o *occurrence) (string, string) { return advice, c.onHost(o.machines[0], command...) }
}

// again is the remedy of starting the job with a change.
func again(advice string, change func(launchLine) launchLine) remedy {
	return func(c *checker, _ *occurrence) (string, string) { return advice, change(c.relaunch()).String() }
}

func settingAgain(advice string, variables ...string) remedy {
	return again(advice, func(l launchLine) launchLine { return l.setting(variables...) })
}

func unsettingAgain(advice string, names ...string) remedy {
	return again(advice, func(l launchLine) launchLine { return l.unsetting(names...) })
}

func nothingToDo(*checker, *occurrence) (string, string) { return "", "" }

// maxListedHosts keeps a command that names hosts one by one short enough to read.
const maxListedHosts = 16

// avoidHosts starts the job on its other machines, where a command can say that.
func avoidHosts(c *checker, o *occurrence) (string, string) {
	bad := map[*machine]bool{}
	for _, m := range o.machines {
		bad[m] = true
	}
	line := c.relaunch()
	line.ranks = 0
	var good []string
	for i := range c.machines {
		if m := &c.machines[i]; !bad[m] {
			line.ranks += len(m.Ranks)
			good = append(good, fmt.Sprintf("%s:%d", m.node.Host, len(m.Ranks)))
		}
	}
	const advice = "Leave such a node out, and report it to the site."
	excluded := words.Hosts(c.hostsOf(o), 0)
	switch launcher := c.job.Launch.Launcher; {
	case len(good) == 0:
		return "Look at what the node has.", c.onHost(o.machines[0], "hwdetect", "report")
	case launcher == snapshot.Srun && strings.Count(excluded, ",") < maxListedHosts:
		line.srun = []string{"-N", strconv.Itoa(len(good)), "--exclude=" + excluded}
	case len(good) > maxListedHosts || launcher == snapshot.Srun || launcher == snapshot.OtherLauncher:
		return advice, c.onHost(o.machines[0], "hwdetect", "report")
	case launcher == snapshot.Hydra:
		line.perNode, line.mpirun = 0, []string{"-hosts", strings.Join(good, ",")}
	default:
		line.mpirun = []string{"--host", strings.Join(good, ",")}
	}
	return advice, line.String()
}
