package cpuengine

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/mpihw/mpihw/cpu"
	"github.com/mpihw/mpihw/mdrunlite/internal/spin"
)

// team runs a task on every worker at once. The caller is the first worker, as
// its thread is the one that may call MPI.
type team struct {
	workers []*worker
	task    func(*worker)
	// start has a signal for each of the other workers.
	start    []*signal
	running  atomic.Int32
	finished *signal
	// callerMask is what the caller's thread may run on again after close.
	callerMask cpu.Set
}

// newTeam starts the workers, each on its CPU if pin lists them.
func newTeam(workers []*worker, pin []int) *team {
	// Waking a thread takes as long as a small step, so one that has a CPU of
	// its own spins through the usual waits.
	patience := spin.ShortWait
	if len(pin) >= len(workers) {
		patience = 2 * time.Millisecond
	} else {
		pin = nil
	}
	t := &team{workers: workers, finished: newSignal(patience)}
	bind := func(w int) {
		if pin != nil {
			runtime.LockOSThread()
			_ = cpu.BindThread(cpu.NewSet(pin[w])) // an unpinned worker is only slower
		}
	}
	for w := 1; w < len(workers); w++ {
		start := newSignal(patience)
		t.start = append(t.start, start)
		go func() {
			bind(w)
			for start.wait(); t.task != nil; start.wait() {
				t.task(workers[w])
				if t.running.Add(-1) == 0 {
					t.finished.raise()
				}
			}
		}()
	}
	if mask, err := cpu.AffinityOf(0); err == nil && pin != nil {
		t.callerMask = mask
		bind(0)
	}
	return t
}

func (t *team) run(task func(*worker)) {
	t.task = task
	t.running.Store(int32(len(t.start)))
	for _, s := range t.start {
		s.raise()
	}
	task(t.workers[0])
	if len(t.start) > 0 {
		t.finished.wait()
	}
}

// lend runs a task from outside the engine.
func (t *team) lend(task func(thread int)) { t.run(func(w *worker) { task(w.number) }) }

func (t *team) close() {
	t.task = nil
	for _, s := range t.start {
		s.raise()
	}
	if !t.callerMask.IsEmpty() {
		_ = cpu.BindThread(t.callerMask) // the thread had this mask before
		runtime.UnlockOSThread()
	}
}

// signal wakes one waiter, which spins for a while before it sleeps.
type signal struct {
	raised   spin.Semaphore
	wake     chan struct{}
	patience time.Duration
	_        [104]byte // keeps other signals off this cache line and the next
}

func newSignal(patience time.Duration) *signal {
	return &signal{wake: make(chan struct{}, 1), patience: patience}
}

func (s *signal) raise() {
	if s.raised.Post() {
		s.wake <- struct{}{}
	}
}

func (s *signal) wait() {
	if s.raised.Wait(s.patience) {
		<-s.wake
	}
}
