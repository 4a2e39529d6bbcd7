package cpuengine

import (
	"slices"
	"sync/atomic"

	"github.com/mpihw/mpihw/mdrunlite/internal/engine"
	"github.com/mpihw/mpihw/mdrunlite/internal/system"
)

// helpRange is how many workers on either side one may help. Those further off would
// spread its forces, and so the memory that it takes, over the whole domain.
const helpRange = 4

// chunkOrder is a worker's chunks in the order of a step. The early ones hide the arrival of
// the halo, and the late ones the return of its forces.
type chunkOrder struct {
	early, main, late []*chunk
}

// claims counts the main chunks that a worker has taken from their front and, in the
// upper half, those that others have taken from their back.
type claims struct {
	_     [64]byte // keeps it on a cache line of its own
	count atomic.Uint64
	_     [64]byte
}

const fromFront, fromBack = 1, 1 << 32

// orderChunks sorts the new lists.
func (w *worker) orderChunks() {
	local, hiding := w.local.chunks, 0
	if w.positions != nil {
		// Only main chunks can be taken over, so a team keeps most of them there.
		hiding = len(local) / 2
		if w.helps {
			hiding = min(hiding, (len(local)+len(w.distant.chunks))/8)
		}
	}
	w.early, w.late = local[:hiding], local[len(local)-hiding:]
	w.main = append(append(w.main[:0], w.distant.chunks...), local[hiding:len(local)-hiding]...)
}

// reverseChunks has the next step start on what is still in the caches. Workers that help each
// other lose by it, as the chunks at the back then change hands at every step.
func (w *worker) reverseChunks() {
	if !w.helps {
		slices.Reverse(w.local.chunks)
		slices.Reverse(w.main)
	}
}

// claim takes one of the worker's main chunks, or returns nil if none is left.
func (w *worker) claim(end uint64) *chunk {
	count := w.claims.count.Add(end)
	front, back := int(uint32(count)), int(count/fromBack)
	switch {
	case front+back > len(w.main):
		return nil
	case end == fromFront:
		return w.main[front-1]
	}
	return w.main[len(w.main)-back]
}

func (w *worker) unclaimed() int {
	count := w.claims.count.Load()
	return len(w.main) - int(uint32(count)) - int(count/fromBack)
}

// computeAll is all the chunks of a rank without a halo. Help comes last, as it evens out the rest.
func (w *worker) computeAll() {
	w.computeEarly()
	w.computeOwn()
	w.computeLate()
	w.help()
}

func (w *worker) computeEarly() {
	w.clearForces()
	for _, c := range w.early {
		w.compute(c)
	}
}

func (w *worker) computeMain() {
	w.computeOwn()
	w.help()
}

func (w *worker) computeOwn() {
	for c := w.claim(fromFront); c != nil; c = w.claim(fromFront) {
		w.compute(c)
	}
}

func (w *worker) computeLate() {
	for _, c := range w.late {
		w.compute(c)
	}
	w.foldImages(&w.own)
}

// help takes over chunks from the workers that lag behind. Cores differ in speed from
// one step to the next, as they share their hardware or are interrupted.
func (w *worker) help() {
	if !w.helps {
		return
	}
	helped := false
	for other := w.slowest(); other != nil; other = w.slowest() {
		// The next chunk of the same worker names mostly the same lines.
		for other.unclaimed() > 1 {
			if c := other.claim(fromBack); c != nil {
				c.name(w.marks)
				w.compute(c)
				helped = true
			}
		}
	}
	if helped {
		w.enter(&w.helped, w.own.lines)
		w.foldImages(&w.helped)
	}
}

// slowest returns the nearby worker with most chunks left, or nil. A last chunk is done
// soonest where its data is.
func (w *worker) slowest() (slowest *worker) {
	workers, most := w.team.workers, 1
	for i := range min(2*helpRange+1, len(workers)) {
		other := workers[(w.number+i+helpRange*(len(workers)-1))%len(workers)]
		if left := other.unclaimed(); left > most {
			slowest, most = other, left
		}
	}
	return slowest
}

// compute adds the forces of a chunk, and this rank's share of its energies.
func (w *worker) compute(c *chunk) {
	a := &w.pairArgs
	*a = c.search.constants
	a.x, a.f, a.types, a.charges = w.x, w.f, w.types, w.charges
	a.rows, a.entries, a.limits = c.rows, c.entries, c.limits
	if w.pruningIsDue() {
		w.prepareToPrune(c)
	}
	w.kernels.pairs[c.search.shape][w.variant](a)
	if excluded := w.computeExcluded(c.excluded); w.variant == withEnergies {
		weight := 1.0
		if c.distant && !w.patch.ReturnForces {
			weight = 0.5
		}
		w.totals.LJ += weight * a.energies[0]
		w.totals.Coulomb += weight * (a.energies[1] + excluded)
	}
}

// prepareToPrune brings back all of a chunk's partners, as those last found near have had their time.
func (w *worker) prepareToPrune(c *chunk) {
	for i := range c.rows {
		c.rows[i].near = c.rows[i].vectors
	}
	radius := w.model.Cutoff + w.lists.PruneBuffer
	w.far = engine.Resize(w.far, len(c.entries)+maxLanes)
	w.pairArgs.far, w.pairArgs.near2 = w.far, float32(radius*radius)
}

// computeExcluded adds the reaction field between excluded loose atoms, and
// returns its energy.
func (w *worker) computeExcluded(pairs [][2]entry) (energy float64) {
	k, c := w.model.ReactionField()
	for _, pair := range pairs {
		i, j := pair[0].slot(), pair[1].slot()
		xi, xj := &w.x[i], &w.x[j]
		dx, dy, dz := float64(xj[0])-float64(xi[0]), float64(xj[1])-float64(xi[1]), float64(xj[2])-float64(xi[2])
		if r2 := dx*dx + dy*dy + dz*dz; r2 < w.model.Cutoff*w.model.Cutoff {
			q := system.CoulombConstant * float64(w.charges[i]) * float64(w.charges[j])
			energy += q * (k*r2 - c)
			fx, fy, fz := float32(2*k*q*dx), float32(2*k*q*dy), float32(2*k*q*dz)
			w.f[i].add(engine.Point{fx, fy, fz})
			w.f[j].add(engine.Point{-fx, -fy, -fz})
		}
	}
	return energy
}
