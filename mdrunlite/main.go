// Command mdrunlite runs short-range molecular dynamics on the hardware that
// package hwdetect finds for each rank.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/mpihw/mpihw/internal/words"
	"github.com/mpihw/mpihw/mpinode"
	"github.com/mpihw/mpihw/mpinode/launch"
)

// usageError is bad usage or bad input, as opposed to a run that failed.
type usageError struct{ error }

func main() {
	// Until the ranks have started, a signal ends the process: MPI_Init can hang.
	watch := sync.OnceValues(watchSignals)
	// Even bad flags start the ranks, so that one of them tells the user before
	// another's exit has the launcher end the job.
	c, flagErr := parseFlags(os.Args[1:])
	var started atomic.Bool
	err := launch.Run(launch.Options{Ranks: c.ranks}, func(world mpinode.Comm) error {
		started.Store(true)
		interrupted, stopWatching := watch()
		r := rank{config: *c, world: world, interrupted: interrupted}
		err := r.main(flagErr)
		if err != nil && world.Rank() == 0 {
			complain(err)
		}
		stopWatching() // nothing is left to save, and MPI's shutdown can hang
		return err
	})
	if err != nil && !started.Load() && launch.Speaks(err) {
		complain(err)
	}
	launch.Exit(exitCode(err))
}

func complain(err error) { fmt.Fprintln(os.Stderr, "mdrunlite:", words.Safe(err.Error())) }

func exitCode(err error) int {
	switch {
	case err == nil:
		return 0
	case errors.As(err, new(usageError)), errors.Is(err, launch.ErrUsage):
		return 2
	}
	return 1
}

// watchSignals turns the first Ctrl-C or TERM into a flag, and lets a later one
// end the process.
func watchSignals() (interrupted func() bool, stop func()) {
	// One Ctrl-C can arrive twice, from the terminal and from the launcher.
	const echo = 2 * time.Second
	var signalled atomic.Bool
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		signalled.Store(true)
		time.Sleep(echo)
		signal.Stop(signals)
	}()
	return signalled.Load, func() { signal.Stop(signals) }
}

// version is set by a release's linker flags.
var version string

func moduleVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return "(unknown)"
}
