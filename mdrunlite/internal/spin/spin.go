// Package spin hands work on between threads or processes that mostly need not sleep for it.
package spin

import (
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// ShortWait is about what it costs to give up the CPU.
const ShortWait = 20 * time.Microsecond

// Semaphore has one waiter, and may lie in shared memory. How the waiter sleeps and
// is woken is the caller's choice.
type Semaphore struct {
	// count is -1 while the waiter sleeps.
	count atomic.Int32
}

// Post reports whether the waiter must be woken.
func (s *Semaphore) Post() (wake bool) { return s.count.Add(1) == 0 }

// Wait takes one Post. If that does not come within some time, it reports that the caller
// must sleep until it is woken.
func (s *Semaphore) Wait(patience time.Duration) (sleep bool) {
	if s.count.Load() == 0 {
		s.poll(patience)
	}
	return s.count.Add(-1) < 0
}

func (s *Semaphore) poll(patience time.Duration) {
	for start := time.Now(); s.count.Load() == 0; {
		waited := time.Since(start)
		if waited > patience {
			return
		}
		// The runtime interrupts each goroutine every 10 ms, and needs another thread
		// to set it going again. With one spinning on each CPU, that thread must be let in.
		if waited > ShortWait {
			_, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0)
		}
	}
}
