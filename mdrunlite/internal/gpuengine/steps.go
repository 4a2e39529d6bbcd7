package gpuengine

import (
	"unsafe"

	"github.com/mpihw/mpihw/mdrunlite/internal/engine"
)

// moment says where the state is before a step, how many steps ago its lists were
// pruned, and whether it is the first or the last of an Advance.
type moment struct {
	sides       sides
	age         int
	first, last bool
}

// launchUnits runs a kernel of kernels/step.h on a subset of the movers.
func (e *gpuEngine) launchUnits(k kernel, at moment, subset int) {
	l, on, lists := &e.step, at.sides, &e.lists
	if at.age > 0 {
		lists = &e.prunedLists
	}
	l.subset, l.saves, l.isLast, l.pruned = int32(subset), flag(at.first), flag(at.last), flag(at.age > 0)
	l.slots, l.capacity = e.setup.slots, e.setup.capacity
	l.ranges = [...]launchRange{e.setup.species[0].ranges[subset], e.setup.species[1].ranges[subset]}
	l.lastGroup = int32(e.groups[subset]-1) * flag(on.x == 1 && l.speciesCount == 1)
	e.launchWith(k, e.groups[subset]*groupSize, []*buffer{
		&e.setupBuffer, &e.kinds, &e.table, &e.laws, &e.tags[on.sorted], &e.movers, lists, &e.ends, &e.prunedLists, &e.kept,
		&e.x[on.x], &e.x[1-on.x], &e.v[on.sorted], &e.f, &e.totals, &e.snapshot, &e.status,
	}, engine.Bytes(unsafe.Slice(l, 1)))
}

func (e *gpuEngine) launchStep(at moment, subset int) {
	if at.age == 0 && e.pruneSteps > 0 {
		e.launchUnits(e.kernels.prune, at, subset)
	} else {
		e.launchUnits(e.kernels.step, at, subset)
	}
}

// after returns the moment some steps on from another.
func (e *gpuEngine) after(from moment, steps int) moment {
	at := moment{sides: from.sides}
	if !e.model.Frozen {
		at.sides.x = (at.sides.x + steps) % 2
	}
	if e.pruneSteps > 0 {
		at.age = (from.age + steps) % e.pruneSteps
	}
	return at
}

// pass returns the present moment, and moves on by some steps.
func (e *gpuEngine) pass(steps int, first, last bool) moment {
	from := moment{e.sides, e.age, first, last}
	to := e.after(from, steps)
	e.sides, e.age = to.sides, to.age
	return from
}

func (e *gpuEngine) Advance(steps int) error {
	// The top speed starts afresh. It is seldom reported, so this seldom costs a call.
	e.earlierKinetic = e.hostStatus[0].outerKinetic
	if !e.model.Frozen && (!e.statusIsCurrent || e.hostStatus[0].topSpeed2 != 0) {
		e.do(func() error { return e.device.zero(&e.status) })
		e.earlierKinetic = 0
	}
	e.statusIsCurrent = false
	if len(e.patch.Peers) > 0 {
		e.advanceWithHalo(steps)
		return e.err
	}
	const graphSteps = 50
	for done := 0; done < steps; done += graphSteps {
		n := min(steps-done, graphSteps)
		from := e.pass(n, done == 0, done+n == steps)
		key := workKey{n, e.pruneSteps, from}
		if e.model.Frozen { // one pruning serves for ever
			key.from.age = min(from.age, 1)
		}
		e.repeat(key, func() {
			for step := range n {
				at := e.after(from, step)
				at.first, at.last = from.first && step == 0, from.last && step == n-1
				e.launchStep(at, allMovers)
			}
		})
	}
	return e.err
}

// OuterKinetic implements engine.Pruner. TopSpeed has read it.
func (e *gpuEngine) OuterKinetic() float64 {
	return float64(e.hostStatus[0].outerKinetic - e.earlierKinetic)
}

func (e *gpuEngine) Evaluate() (sum engine.Totals, err error) {
	e.launchUnits(e.kernels.evaluate, moment{sides: e.sides, age: e.age}, allMovers)
	e.hostTotals = engine.Resize(e.hostTotals, e.groups[allMovers])
	e.read(engine.Bytes(e.hostTotals), &e.totals, 0, false)
	for _, t := range e.hostTotals {
		sum.LJ += float64(t[0])
		sum.Coulomb += float64(t[1])
		sum.Kinetic += float64(t[2])
		sum.ForceSquared += float64(t[3])
	}
	return sum, e.err
}
