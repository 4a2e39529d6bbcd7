package gpuengine

import (
	"errors"
	"fmt"
	"math"
	"unsafe"

	"github.com/mpihw/mpihw/mdrunlite/internal/engine"
)

// capacityFor leaves room for the lists' lengths to waver. It is a multiple of
// lanes, so that a round of entries is one sector of memory.
func capacityFor(longestList int) int32 { return int32((longestList*9/8/lanes + 2) * lanes) }

// likelyCapacity is that of a system of even density.
func likelyCapacity(m *engine.Model) int32 {
	return capacityFor(int(1.15 * float64(m.Units()) / m.Volume() * 4 / 3 * math.Pi * math.Pow(m.MaxReach(), 3)))
}

type demand struct {
	buffer *buffer
	bytes  int
}

// demands lists the buffers whose size depends on the patch.
func (e *gpuEngine) demands() []demand {
	const quad = int(unsafe.Sizeof(float4{}))
	slots, movers, species := int(e.setup.slots), int(e.setup.movers), int(e.setup.speciesCount)
	array := e.setup.planes() * slots * quad
	lists := int(e.kernels.listsFor(e.setup.movers)) * int(e.setup.capacity) * word
	return []demand{
		{&e.x[0], array}, {&e.x[1], array}, {&e.v[0], array}, {&e.v[1], array}, {&e.f, array},
		{&e.spare, e.setup.species[species-1].inSnapshot().end()},
		{&e.tags[0], slots * quad}, {&e.tags[1], slots * quad}, {&e.places, slots * quad},
		{&e.totals, e.groups[allMovers] * quad},
		{&e.counts, e.setup.maxBins() * word}, {&e.starts, e.setup.maxBins() * word},
		{&e.turns, slots * 2 * word}, {&e.members, slots * word},
		{&e.movers, movers * word}, {&e.ends, species * movers * word},
		{&e.lists, lists}, {&e.prunedLists, lists * int(flag(e.prunes))}, {&e.kept, species * movers * word},
	}
}

// reserveMemory grows the buffers, or says how much memory that would take.
func (e *gpuEngine) reserveMemory() {
	if e.err != nil {
		return
	}
	demands, held, more := e.demands(), e.held(), 0
	for _, d := range demands {
		if d.bytes > d.buffer.bytes {
			more += withSlack(d.bytes) - d.buffer.bytes
		}
	}
	available := math.MaxInt / 2
	if more > 0 {
		e.do(func() (err error) {
			available, err = e.device.available(held)
			return err
		})
	}
	if more > available && e.prunes { // it is never wrong to compute all pairs
		e.prunes, e.pruneSteps = false, 0
		e.reserveMemory()
		return
	}
	const mib = 1 << 20
	if more > available {
		e.note(fmt.Errorf("%w: this rank needs %d MiB, and the device has %d MiB for it", errOutOfMemory, (held+more)/mib+1, (held+available)/mib))
		return
	}
	for _, d := range demands {
		e.reserve(d.buffer, d.bytes)
	}
	if errors.Is(e.err, errOutOfMemory) {
		e.err = fmt.Errorf("%w: this rank needs %d MiB, which the driver refused", errOutOfMemory, (held+more)/mib+1)
	}
}
