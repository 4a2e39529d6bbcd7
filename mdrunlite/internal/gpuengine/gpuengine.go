// Package gpuengine computes on a GPU, through CUDA or OpenCL, from one kernel
// source. Atoms, sorting, pair search and the choice of halos stay on the device.
package gpuengine

import (
	"math"
	"time"

	"github.com/mpihw/mpihw/mdrunlite/internal/engine"
	"github.com/mpihw/mpihw/mpinode"
)

// sides says which of two copies is the current one. Positions change sides at
// every step, and a search moves all three arrays to the other side.
type sides struct{ x, sorted int }

func (s sides) afterSearch() sides { return sides{1 - s.x, 1 - s.sorted} }

// Placement is what an engine knows of the other ranks.
type Placement struct {
	Comm mpinode.Comm
	// Node is above 0, and equal for the ranks of one machine.
	Node int
	// SameDevice are the other ranks that use the same device.
	SameDevice []int
	// TakesTurns says that they are other processes, and that no MPS daemon joins them.
	TakesTurns bool
	// HaloTimeout is how long the device waits for another's halo. 0 is half a minute.
	HaloTimeout time.Duration
}

// gpuEngine implements engine.Resident. kernels/data.h describes the buffers.
type gpuEngine struct {
	queue
	model     *engine.Model
	patch     *engine.Patch
	placement Placement
	kernels   suited
	// setup is the wanted state of setupBuffer, and uploaded its state.
	setup, uploaded setup
	sides           sides
	// groups has the number of work-groups for each subset of the movers.
	groups [3]int
	// step is what a step takes by value. It is kept here, so that launches allocate nothing.
	step launch
	// prunes says that there are kernels and memory for that. pruneSteps is what the last
	// search allowed, or 0, and age counts the steps since the last pruning.
	prunes          bool
	pruneSteps, age int

	setupBuffer, status              buffer
	kinds, exclusions, table, blocks buffer
	laws                             buffer
	x, v, tags                       [2]buffer
	f, places, totals                buffer
	counts, starts, turns, members   buffer
	movers, lists, ends              buffer
	prunedLists, kept                buffer
	snapshot, spare                  buffer
	zones, tallies, listed           buffer

	// selections are those of the last Evict or Export.
	selections  [engine.MaxSpecies]selection
	exportZones []engine.Zone
	exports     []engine.Exports
	halo        halo

	hostTotals []float4
	hostStatus [1]status
	// statusIsCurrent says that no step has been queued since hostStatus was read.
	statusIsCurrent bool
	// earlierKinetic is the status's sum before the last Advance.
	earlierKinetic uint32
}

func newEngine(m *engine.Model, d device, placement Placement) *gpuEngine {
	e := &gpuEngine{
		queue: queue{device: d, recordings: map[workKey]*recording{}}, model: m, placement: placement,
		kernels: kernelsFor(m), setup: newSetup(m), step: newLaunch(m),
	}
	e.prunes = e.kernels.canPrune()
	kinds, exclusions, table := tables(m)
	upload(&e.queue, &e.kinds, kinds)
	upload(&e.queue, &e.exclusions, exclusions)
	upload(&e.queue, &e.table, table)
	upload(&e.queue, &e.laws, lawsFor(m, e.kernels.step))
	upload(&e.queue, &e.blocks, blocks(m))
	e.reserve(&e.snapshot, 0) // the queue must know both, as they are swapped
	e.reserve(&e.spare, 0)
	return e
}

func (e *gpuEngine) Traits() engine.Traits {
	traits := engine.Traits{Periodic: true, Resident: true, Prunes: e.kernels.canPrune(), TakesTurns: e.placement.TakesTurns}
	if e.halo.direct != nil {
		traits.Node = e.placement.Node
	}
	return traits
}

func (e *gpuEngine) uploadSetup() {
	if e.setup != e.uploaded {
		e.uploaded = e.setup
		upload(&e.queue, &e.setupBuffer, []setup{e.setup})
	}
}

func (e *gpuEngine) Search(l engine.Lists) error {
	e.completeHalo()
	for i := range e.model.Species {
		e.setup.species[i].ordinarySpeed2 = float32(l.OrdinarySpeed * l.OrdinarySpeed)
	}
	e.pruneSteps, e.age, e.setup.pruningRadius = l.PruneSteps*int(flag(e.prunes)), 0, float32(e.model.Cutoff+l.PruneBuffer)
	e.note(e.setup.divide(e.model, e.patch, l.Buffer))
	e.uploadSetup()
	from := e.sides
	e.sides = from.afterSearch()
	e.do(e.device.mark)
	work := func() {
		e.launchSort(from)
		e.launchSearch(from.afterSearch())
	}
	if len(e.patch.Peers) > 0 { // a graph would not live to pay for itself
		work()
	} else {
		e.repeat(workKey{from: moment{sides: from}}, work)
	}
	// The steps that are still queued are no part of the search.
	phase := e.patch.Clock.Switch(engine.Forces)
	e.awaitMark()
	e.patch.Clock.Switch(phase)
	switch found := e.readStatus(); {
	case e.err == nil && found.blownUp != 0:
		return engine.ErrBlownUp
	case found.longestList > e.setup.capacity:
		// Lists that did not fit were still counted, so one more search will do.
		e.setup.capacity = capacityFor(int(found.longestList))
		e.forget()
		e.reserveMemory()
		e.uploadSetup()
		e.launchSearch(e.sides)
	}
	return e.err
}

func (e *gpuEngine) readStatus() status {
	e.read(engine.Bytes(e.hostStatus[:]), &e.status, 0, false)
	e.statusIsCurrent = true
	return e.hostStatus[0]
}

// TopSpeed costs no wait of its own after a search.
func (e *gpuEngine) TopSpeed() (float64, error) {
	if !e.statusIsCurrent {
		e.awaitPeers()
		e.readStatus()
	}
	return math.Sqrt(float64(e.hostStatus[0].topSpeed2)), e.err
}

func (e *gpuEngine) launchSort(from sides) {
	to, slots, setup := from.afterSearch(), int(e.setup.slots), &e.setupBuffer
	x, v, tags := &e.x[from.x], &e.v[from.sorted], &e.tags[from.sorted]
	e.launch(countBins, slots, []*buffer{setup, tags, x, &e.places, &e.counts, &e.turns, &e.status})
	summers := groupSize * min(1+slots/2048, 32)
	e.launch(sumBins, summers, []*buffer{setup, &e.counts, &e.starts}, summers)
	e.launch(fillBins, slots, []*buffer{setup, &e.turns, &e.starts, &e.members, &e.counts})
	e.launch(arrange, slots, []*buffer{
		setup, &e.status, &e.turns, &e.starts, &e.members, x, v, tags,
		&e.x[to.x], &e.v[to.sorted], &e.tags[to.sorted], &e.places, &e.movers,
	})
}

func (e *gpuEngine) launchSearch(on sides) {
	setup, tags := &e.setupBuffer, &e.tags[on.sorted]
	e.launch(e.kernels.search, int(e.kernels.listsFor(e.setup.movers))*e.device.searchLanes(),
		[]*buffer{setup, &e.starts, &e.x[on.x], &e.movers, &e.lists, &e.ends, &e.status})
	for i, s := range e.setup.used() {
		if s.excludes != 0 {
			e.launch(exclude, int(s.home)*lanes, []*buffer{setup, &e.kinds, &e.exclusions, tags, &e.movers, &e.ends, &e.lists, &e.status}, i)
		}
	}
}

func (e *gpuEngine) Finish() error {
	e.awaitPeers()
	e.do(e.device.finish)
	return e.err
}

func (e *gpuEngine) Close() {
	e.awaitPeers()
	e.note(e.device.finish())
	e.disconnect()
	e.unpin(&e.halo.outgoing.host)
	e.unpin(&e.halo.incoming.host)
	e.close()
}
