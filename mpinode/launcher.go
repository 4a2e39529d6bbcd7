package mpinode

import "github.com/mpihw/mpihw/internal/environ"

// Launcher names the program that started the ranks. It is empty if there is none.
type Launcher string

// The launchers.
const (
	OpenMPI Launcher = "openmpi" // Open MPI's mpirun
	Hydra   Launcher = "hydra"   // the mpiexec of MPICH, Intel MPI and MVAPICH
	Slurm   Launcher = "srun"
	// OtherLauncher speaks PMI or PMIx, as PALS, Flux and jsrun do.
	OtherLauncher Launcher = "other"
)

// TaskFarmVariable is set to 1 to say that the processes which a launcher starts
// are meant to run apart, each a job of its own.
const TaskFarmVariable = "HWDETECT_TASK_FARM"

// Launch says how a process was started.
type Launch struct {
	Launcher Launcher `json:"launcher,omitempty"`
	// Processes is how many the launcher says it started, or 0, and Index is this
	// one's place among them.
	Processes int `json:"processes,omitempty"`
	Index     int `json:"index,omitempty"`
	// TaskFarm is set if the processes are meant to run apart.
	TaskFarm bool `json:"task_farm,omitempty"`

	// World is the number of processes in MPI_COMM_WORLD: 1 for goroutine ranks.
	World int `json:"world"`
	// Library is the MPI library's path, and Version its name and version, such as
	// "Open MPI 4.1.4". Both are empty for goroutine ranks.
	Library string `json:"library,omitempty"`
	Version string `json:"version,omitempty"`
}

// Stranded reports whether the launcher started several processes that did not
// find each other, so that each would run the whole job.
func (l Launch) Stranded() bool { return l.World == 1 && l.Processes > 1 && !l.TaskFarm }

// ReadLaunch returns what the environment tells of a Launch. An mpirun inside a
// Slurm job inherits Slurm's variables, so those count last.
func ReadLaunch(variables []string) Launch {
	env := environ.List(variables)
	launch := Launch{TaskFarm: env.On(TaskFarmVariable), World: 1}
	switch {
	case env.Has("OMPI_COMM_WORLD_SIZE"):
		launch.Launcher = OpenMPI
		launch.Processes, launch.Index = env.Int("OMPI_COMM_WORLD_SIZE"), env.Int("OMPI_COMM_WORLD_RANK")
	case env.Has("MPI_LOCALNRANKS"):
		launch.Launcher = Hydra
		launch.Processes, launch.Index = env.Int("PMI_SIZE", "MPI_LOCALNRANKS"), env.Int("PMI_RANK", "PMI_ID", "PMIX_RANK")
	case env.Has("SLURM_STEP_NUM_TASKS"): // SLURM_NTASKS proves nothing: a batch shell has it too
		launch.Launcher = Slurm
		launch.Processes, launch.Index = env.Int("PMI_SIZE", "SLURM_STEP_NUM_TASKS"), env.Int("PMI_RANK", "SLURM_PROCID")
	case env.Has("PMIX_RANK", "PMI_RANK", "PMI_FD", "PMI_SIZE", "PALS_RANKID"):
		launch.Launcher = OtherLauncher
		launch.Processes, launch.Index = env.Int("PMI_SIZE"), env.Int("PMI_RANK", "PMIX_RANK", "PALS_RANKID")
	}
	return launch
}
