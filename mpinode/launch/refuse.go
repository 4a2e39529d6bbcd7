package launch

import (
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/mpihw/mpihw/internal/dl"
	"github.com/mpihw/mpihw/internal/environ"
	"github.com/mpihw/mpihw/mpinode"
)

// headStart lets one process report a failure before another's exit has the
// launcher end it.
const headStart = 2 * time.Second

// refused is set once this process is known never to join the others.
var refused atomic.Bool

// ownError is a failure of which the first process does not seem to know.
type ownError struct {
	process int
	host    string
	cause   error
}

func (e *ownError) Error() string {
	return fmt.Sprintf("rank %d on %s: %v", e.process, e.host, e.cause)
}

func (e *ownError) Unwrap() error { return e.cause }

// Refuse is for a process that will not start its ranks, because of err. Run calls
// it for its own failures. Print the result if Speaks says so, and then Exit.
//
// Without MPI a process cannot ask whether the others failed too, so they take
// turns: the job's first, each node's first, the rest. The exit of one has the
// launcher end those that still wait, and a failure that all share is told once.
func Refuse(err error) error {
	env := environ.List(dl.Environ())
	launch := mpinode.ReadLaunch(env)
	refused.Store(true)
	if First() {
		return err
	}
	time.Sleep(headStart)
	if localRank(env, launch.Launcher) > 0 {
		if launch.Launcher == mpinode.Slurm { // srun ends nobody, so all would speak
			return err
		}
		time.Sleep(headStart)
	}
	host, _ := os.Hostname() // the rank is enough
	return &ownError{process: launch.Index, host: host, cause: err}
}

// Speaks reports whether this process should print an error of Run or Refuse.
func Speaks(err error) bool { return First() || errors.As(err, new(*ownError)) }

func localRank(env environ.List, launcher mpinode.Launcher) int {
	switch launcher {
	case mpinode.OpenMPI:
		return env.Int("OMPI_COMM_WORLD_LOCAL_RANK")
	case mpinode.Hydra:
		return env.Int("MPI_LOCALRANKID")
	case mpinode.Slurm:
		return env.Int("SLURM_LOCALID")
	default:
		return env.Int("PALS_LOCAL_RANKID")
	}
}

// abortHydra ends the job with PMI's abort command. Hydra overlooks the exit of a
// process that never spoke to it, and would leave the others in MPI_Init for ever.
func abortHydra(code int) {
	env := environ.List(dl.Environ())
	if launch := mpinode.ReadLaunch(env); launch.Launcher != mpinode.Hydra || !launch.Stranded() || !env.Has("PMI_FD") {
		return
	}
	// Hydra drops the output that it has not passed on yet.
	const forwarding = 200 * time.Millisecond
	time.Sleep(forwarding)
	abort := fmt.Appendf(nil, "cmd=abort exitcode=%d\n", code)
	_ = unix.Send(env.Int("PMI_FD"), abort, unix.MSG_NOSIGNAL) // a wrapper may have closed it
}
