package check

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/mpihw/mpihw/gpu"
	"github.com/mpihw/mpihw/hwdetect/snapshot"
)

// checkLauncher reports whether the processes are each alone in their MPI world.
func (c *checker) checkLauncher() bool {
	l := c.job.Launch
	if l.Started < 2 || cmp.Or(l.MPI.WorldSize, len(c.job.Ranks)) > 1 {
		return false
	}
	text := fmt.Sprintf("the launcher started %d processes, and each is alone in its MPI world", l.Started)
	if l.MPI.Library != "" {
		text += fmt.Sprintf(", as it does not connect ranks of %s (%s)", cmp.Or(l.MPI.Version, "this MPI"), l.MPI.Library)
	}
	c.raise(&c.machines[0], nil, WrongLauncher, Error, text, func(c *checker, _ *occurrence) (string, string) {
		const farm = " If they are meant to run apart, set HWDETECT_TASK_FARM=1."
		line := launchLine{launch: l, ranks: l.Started}
		_, forced := c.job.Nodes[0].Env["HWDETECT_MPI_LIB"]
		switch {
		case l.Launcher == snapshot.Srun:
			line.slurmMPI = "pmi2"
			if l.MPI.IsOpenMPI() || l.MPI.Library == "" && c.job.Nodes[0].Env["SLURM_MPI_TYPE"] != "pmix" {
				line.slurmMPI = "pmix"
			}
			return "Have srun speak the library's protocol (srun --mpi=list shows those installed)." + farm, line.String()
		case forced:
			return "Let the library follow the launcher." + farm, line.unsetting("HWDETECT_MPI_LIB").String()
		}
		line.launch.Launcher, line.launch.Mpirun = snapshot.Hydra, l.MPI.Mpirun
		if l.MPI.IsOpenMPI() {
			line.launch.Launcher = snapshot.OpenMPI4 // 5 takes the same options here
		}
		return "Use the mpirun that came with that library." + farm, line.String()
	})
	return true
}

// checkSplit finds the machines that MPI takes for several nodes.
func (c *checker) checkSplit() {
	type kernel struct{ host, bootID string }
	var kernels []kernel
	parts := map[kernel][]*machine{}
	for i := range c.machines {
		m := &c.machines[i]
		if len(m.Nodes) > 1 {
			c.raise(m, nil, NodeSplit, Warning, fmt.Sprintf("MPI splits one machine into %d nodes, which are planned together but share no memory", len(m.Nodes)), rejoin)
		}
		if k := (kernel{m.node.Host, m.node.BootID}); k.bootID != "" {
			if parts[k] = append(parts[k], m); len(parts[k]) == 2 {
				kernels = append(kernels, k)
			}
		}
	}
	// Parts that hold different GPUs are planned apart, but they are split all the same.
	for _, k := range kernels {
		if contradict(parts[k]) {
			continue
		}
		for _, m := range parts[k] {
			c.raise(m, nil, NodeSplit, Warning, fmt.Sprintf("MPI splits one machine into %d nodes, which share no memory", len(parts[k])), rejoin)
		}
	}
}

// contradict reports whether the machines have different cards in one slot,
// which no name or boot id can outweigh.
func contradict(machines []*machine) bool {
	inSlot := map[gpu.PCIAddress]string{}
	for _, m := range machines {
		for i := range m.GPUs {
			if g := &m.GPUs[i]; g.PCI.Full() && g.UUID != "" && !g.MIG {
				if uuid, ok := inSlot[g.PCI]; ok && uuid != g.UUID {
					return true
				}
				inSlot[g.PCI] = g.UUID
			}
		}
	}
	return false
}

func rejoin(c *checker, o *occurrence) (string, string) {
	line := c.relaunch()
	if len(o.machines[0].Nodes) == 1 { // planned apart, each part counted the whole machine's cores as its own
		line = launchLine{launch: line.launch, slurmMPI: line.slurmMPI, ranks: line.ranks}
	}
	line.unset = slices.DeleteFunc([]string{"MPIR_CVAR_NOLOCAL", "MPIR_CVAR_NUM_CLIQUES", "MPIR_CVAR_ODD_EVEN_CLIQUES"}, func(name string) bool {
		_, set := o.machines[0].node.Env[name]
		return !set
	})
	if len(line.unset) > 0 {
		return "A variable tells MPICH to do that: unset it.", line.String()
	}
	return "Name each host once to the launcher, and give containers the host's name and IPC namespace: this command must print the same for all ranks of a machine.",
		line.running("sh", "-c", "echo $(hostname) $(readlink /proc/self/ns/ipc)").String()
}
