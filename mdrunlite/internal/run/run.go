// Package run drives a simulation: it takes steps, samples energies, times the
// second half, and stops when asked.
package run

import (
	"fmt"
	"time"

	"github.com/mpihw/mpihw/mdrunlite/internal/engine"
	"github.com/mpihw/mpihw/mdrunlite/internal/system"
	"github.com/mpihw/mpihw/mpinode"
)

const (
	// energyInterval is the number of steps between samples.
	energyInterval = 500
	// batchTime is long enough to hide the wait for the device that ends a batch of
	// steps, and well within the second that mpirun grants between TERM and KILL.
	batchTime = 150 * time.Millisecond
	// runaway, in kJ/mol per atom, is a gain in total energy worth thousands of
	// kelvin. Only a failed integration gets there, often without any NaN.
	runaway = 100
)

// Stepper is what the loop needs of a simulation. Both methods are collective.
type Stepper interface {
	Advance(steps int) error
	// Energies are finite, or an error.
	Energies() (potential system.Energies, kinetic float64, err error)
}

// Sample holds the energies of one step.
type Sample struct {
	Step int
	system.Energies
	Kinetic float64
}

// Total is the energy that should be conserved.
func (s Sample) Total() float64 { return s.LJ + s.Coulomb + s.Kinetic }

// Loop describes a run. All ranks need the same Steps, Dt and Atoms.
type Loop struct {
	Steps, Atoms int
	Dt           float64
	// Interrupted says whether this rank was asked to stop. One such rank stops all.
	Interrupted func() bool
	OnSample    func(Sample)
	OnProgress  func(step int)
}

// Result is what a run measured.
type Result struct {
	// Last is the sample of the last step taken.
	Last Sample
	// Drift is the slope of the total energy, in kJ/mol/ps per atom.
	Drift float64
	// MsPerStep is the wall time of the second half, or of all steps if the run was
	// interrupted before.
	MsPerStep   float64
	Interrupted bool
}

// Run is collective, and ends alike on all ranks.
func (l Loop) Run(comm mpinode.Comm, sim Stepper) (Result, error) {
	return l.run(comm, sim, time.Now)
}

func (l Loop) run(comm mpinode.Comm, sim Stepper, now func() time.Time) (r Result, err error) {
	first, err := l.sample(sim, 0, nil)
	if err != nil {
		return r, err
	}
	var fit line
	fit.add(0, 0)
	r.Last = first
	step, batch, half := 0, 1, l.Steps/2
	timedStep, timedSince := 0, now()
	for step < l.Steps && !r.Interrupted {
		n := min(batch, l.Steps-step, energyInterval-step%energyInterval)
		if step < half {
			n = min(n, half-step)
		}
		start := now()
		if err := sim.Advance(n); err != nil {
			return r, err
		}
		step += n
		var took time.Duration
		if took, r.Interrupted, err = agree(comm, now().Sub(start), l.Interrupted()); err != nil {
			return r, err
		}
		batch = max(1, min(int(batchTime*time.Duration(n)/max(took, 1)), energyInterval))
		r.Interrupted = r.Interrupted && step < l.Steps

		if step%energyInterval == 0 || step == l.Steps || r.Interrupted {
			if r.Last, err = l.sample(sim, step, &first); err != nil {
				return r, err
			}
			fit.add(float64(step)*l.Dt, r.Last.Total()-first.Total())
		}
		l.OnProgress(step)
		r.MsPerStep = now().Sub(timedSince).Seconds() * 1000 / float64(step-timedStep)
		if step == half {
			timedStep, timedSince = step, now()
		}
	}
	r.Drift = fit.slope() / float64(l.Atoms)
	return r, nil
}

func (l Loop) sample(sim Stepper, step int, first *Sample) (s Sample, err error) {
	s.Step = step
	if s.Energies, s.Kinetic, err = sim.Energies(); err != nil {
		return s, err
	}
	if first != nil && s.Total()-first.Total() > runaway*float64(l.Atoms)+first.Kinetic {
		return s, fmt.Errorf("%w: its total energy is %.3g kJ/mol", engine.ErrBlownUp, s.Total())
	}
	l.OnSample(s)
	return s, nil
}

// agree gives every rank the time of rank 0, so that all choose the same batch,
// and says whether any rank wants to stop.
func agree(comm mpinode.Comm, took time.Duration, stop bool) (time.Duration, bool, error) {
	var sums [2]float64
	if comm.Rank() == 0 {
		sums[0] = float64(took)
	}
	if stop {
		sums[1] = 1
	}
	err := comm.Sum(sums[:])
	return time.Duration(sums[0]), sums[1] > 0, err
}

// line is a running least-squares fit, in Welford's stable form.
type line struct{ n, meanX, meanY, xx, xy float64 }

func (l *line) add(x, y float64) {
	l.n++
	dx := x - l.meanX
	l.meanX += dx / l.n
	l.meanY += (y - l.meanY) / l.n
	l.xx += dx * (x - l.meanX)
	l.xy += dx * (y - l.meanY)
}

func (l *line) slope() float64 {
	if l.xx == 0 {
		return 0
	}
	return l.xy / l.xx
}
