package cpuengine

import "github.com/mpihw/mpihw/mdrunlite/internal/engine"

// worker is one thread's part of the work.
type worker struct {
	*Engine
	number int

	// f is the worker's own array of forces. Pages that its rows do not name are
	// never written, and so take no memory.
	f []quad
	// own has the foreignForces of its lists, and helped those of others' chunks in this step.
	own, helped foreignForces
	// marks has a byte for each line of f, which is 1 only until enter has read it.
	marks []byte
	// local holds the rows that name no remote unit, and distant the others.
	local, distant list
	spare          []*chunk
	chunkOrder
	claims claims
	// parts has an element for each species.
	parts []part
	// holdsForces says that Evaluate left its home units' forces in place.
	holdsForces bool

	// exclusions is scratch space for a group's special partners.
	exclusions []uint8
	// far is scratch space for the partners that pruning moves to the end of a row.
	far []entry

	// trial is scratch space for the x, v and f of a block.
	trial [3][blockSlots]quad

	bounds  bounds
	totals  engine.Totals
	blownUp bool
	// topSpeed2 is the highest squared speed of a centre in the last Advance.
	topSpeed2 float32
	// outerKinetic is the worker's part of OuterKinetic.
	outerKinetic float64

	// Kernel arguments are kept here, so that a step allocates nothing.
	pairArgs pairArgs
	scanArgs *scanArgs
	moveArgs moveArgs
	lineArgs lineArgs
	copyArgs copyArgs
}

// part is what a worker sees to in one species.
type part struct {
	// owned are the home units that it moves, and the remote units that it unpacks.
	// Their forces end up in its array.
	owned [zoneCount]slots
	// images and exports are those of its home units.
	images, exports []unitCopy
}

// slots is a run of whole blocks.
type slots struct{ first, end int }

func (r slots) holds(slot int) bool { return r.first <= slot && slot < r.end }

// within counts from the start of a zone.
func (r slots) within(z *zone) (first, end int) { return r.first - z.first, r.end - z.first }

// evenPart returns the worker's even part of n things.
func (w *worker) evenPart(n int) (first, end int) {
	workers := len(w.team.workers)
	return n * w.number / workers, n * (w.number + 1) / workers
}

// ownedUnits returns those of a species' zone that the worker owns.
func (w *worker) ownedUnits(species, zone int) (first, end int) {
	s := &w.species[species]
	z := &s.zones[zone]
	first, end = w.parts[species].owned[zone].within(z)
	return min(first/s.slots, z.count), min(end/s.slots, z.count)
}

func (w *worker) packRemoteForces() {
	for i := range w.species {
		s := &w.species[i]
		w.gatherForces(w.parts[i].owned[remote])
		first, end := w.ownedUnits(i, remote)
		f := w.f[s.slot(remote, first):s.slot(remote, end)]
		if w.forces != nil {
			s.pack(w.remoteForces[s.firstRemotePoint:][first*s.Sites:end*s.Sites], f)
		}
		clear(f)
	}
}

func (w *worker) unpackRemote() {
	for i := range w.species {
		s := &w.species[i]
		first, end := w.ownedUnits(i, remote)
		s.unpack(w.x[s.slot(remote, first):], w.remote[s.firstRemotePoint:][first*s.Sites:end*s.Sites])
	}
}

// onCopies runs a kernel on some images of a species, or on exports and their points.
func (w *worker) onCopies(kernel func(*copyArgs), species int, copies []unitCopy, array []quad, points []engine.Point) {
	if len(copies) > 0 {
		w.copyArgs = copyArgs{array: array, points: points, copies: copies, sites: w.species[species].Sites}
		kernel(&w.copyArgs)
	}
}

// collect completes the forces on the worker's home units of a species, and leaves
// those units in moveArgs.
func (w *worker) collect(index int) {
	s, part := &w.species[index], &w.parts[index]
	w.gatherForces(part.owned[home])
	if w.forces != nil {
		w.onCopies(s.kernels.addExported, index, part.exports, w.f, w.exportForces)
	}
	first, end := part.owned[home].within(&s.zones[home])
	a := &w.moveArgs
	*a = s.motion
	a.x, a.v, a.f = a.x[first:end], a.v[first:end], w.f[part.owned[home].first:part.owned[home].end]
	if s.Sites == 1 {
		a.kicks = a.kicks[first:end]
	}
}

// move takes a step with the worker's home units, and updates their copies.
func (w *worker) move() {
	w.reverseChunks()
	for i := range w.species {
		s := &w.species[i]
		w.collect(i)
		if a := &w.moveArgs; w.model.Frozen || len(a.x) == 0 {
			clear(a.f)
		} else {
			s.kernels.move(a)
			for _, speed2 := range &a.topSpeeds2 {
				raise(&w.topSpeed2, speed2)
			}
		}
		w.onCopies(s.kernels.spread, i, w.parts[i].images, w.x, nil)
		w.onCopies(s.kernels.export, i, w.parts[i].exports, w.x, w.exports)
	}
}

// measure adds up the squared forces and the kinetic energy of the worker's home units.
func (w *worker) measure() {
	w.holdsForces = true
	for i := range w.species {
		s := &w.species[i]
		w.collect(i)
		all := w.moveArgs
		first, end := w.ownedUnits(i, home)
		for slot, used := 0, (end-first)*s.slots; slot < used; slot += blockSlots {
			w.measureBlock(s, &all, slot, min(used-slot, blockSlots))
		}
	}
}

// measureBlock takes a step with a copy of a block, as the kinetic energy is the mean
// of those before and after it.
func (w *worker) measureBlock(s *species, all *moveArgs, first, used int) {
	x, v, f, next := all.x[first:][:blockSlots], all.v[first:][:blockSlots], all.f[first:][:blockSlots], &w.moveArgs
	if !w.model.Frozen {
		next.x, next.v, next.f = append(w.trial[0][:0], x...), append(w.trial[1][:0], v...), append(w.trial[2][:0], f...)
		if s.Sites == 1 {
			next.kicks = all.kicks[first:]
		}
		s.kernels.move(next)
	}
	for unit := 0; unit < used; unit += s.slots {
		for site, kick := range all.siteKicks[:s.Sites] {
			slot := unit + site
			w.totals.ForceSquared += f[slot].squared()
			if w.model.Frozen {
				continue
			}
			if s.Sites == 1 {
				kick = next.kicks[slot][0]
			}
			w.totals.Kinetic += float64(all.dt) / float64(kick) * (v[slot].squared() + next.v[slot].squared()) / 4
		}
	}
}
