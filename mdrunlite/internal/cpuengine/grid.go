package cpuengine

import (
	"math"

	"github.com/mpihw/mpihw/mdrunlite/internal/engine"
)

// space divides the room that the units take into columns along z, and those
// into cells. A unit outside it counts to the nearest cell.
type space struct {
	lo, hi  engine.Point
	perCell [3]float32
	cells   [3]int32
	// stencil lists the columns within reach of a cell, by rising x and then y,
	// so that the cell's own column is in the middle.
	stencil []column
}

// column is an offset in x and y, and the reach in z, all in cells.
type column struct{ x, y, reach int32 }

func (s *space) enclose(p *engine.Patch) {
	const inf = math.MaxFloat32
	s.lo, s.hi = engine.Point{inf, inf, inf}, engine.Point{-inf, -inf, -inf}
	include := func(x engine.Point) {
		for c, v := range x {
			if v < s.lo[c] {
				s.lo[c] = v
			}
			if v > s.hi[c] {
				s.hi[c] = v
			}
		}
	}
	for _, part := range p.Parts {
		sites := len(part.Home.X) / max(len(part.Home.ID), 1)
		for i := 0; i < len(part.Home.X); i += sites {
			include(part.Home.X[i])
		}
		for _, c := range part.Images {
			include(part.Home.X[int(c.Unit)*sites].Add(p.Shifts[c.Shift]))
		}
		for _, x := range part.Remote.X {
			include(x)
		}
	}
}

// divide chooses the cells for a search radius. Their number stays in
// proportion to the slots, however empty the space.
func (s *space) divide(radius float64, slots int) {
	// Narrower columns would hold less than a vector of candidates in a liquid.
	size := [3]float64{radius / 2, radius / 2, radius / 4}
	for {
		count := 1.0
		for c := range size {
			n := math.Floor(max(float64(s.hi[c])-float64(s.lo[c]), 0)/size[c]) + 1
			s.cells[c], s.perCell[c], count = int32(n), float32(1/size[c]), count*n
		}
		if count <= float64(8*slots+1<<16) {
			break
		}
		size = [3]float64{1.25 * size[0], 1.25 * size[1], 1.25 * size[2]}
	}
	s.stencil = s.stencil[:0]
	for x := int32(-2); x <= 2; x++ {
		for y := int32(-2); y <= 2; y++ {
			gapX, gapY := float64(x/2)*size[0], float64(y/2)*size[1]
			if height2 := radius*radius - gapX*gapX - gapY*gapY; height2 > 0 {
				s.stencil = append(s.stencil, column{x, y, int32(math.Ceil(math.Sqrt(height2)/size[2] - 1e-9))})
			}
		}
	}
}

func (s *space) cellCount() int { return int(s.cells[0] * s.cells[1] * s.cells[2]) }

func (s *space) cellOf(x engine.Point) (cell int32) {
	for c, n := range s.cells {
		cell *= n
		if t := (x[c] - s.lo[c]) * s.perCell[c]; t >= float32(n) {
			cell += n - 1
		} else if t > 0 {
			cell += int32(t)
		}
	}
	return cell
}

// bins sorts the units of one zone by cell.
type bins struct {
	cellOf []int32
	// order lists the units by cell, and start is each cell's place in it.
	order, start []int32
}

func (b *bins) sort(cells int) {
	b.order, b.start = engine.Resize(b.order, len(b.cellOf)), engine.Resize(b.start, cells+1)
	clear(b.start)
	for _, cell := range b.cellOf {
		b.start[cell]++
	}
	for cell := range cells {
		b.start[cell+1] += b.start[cell]
	}
	for u := len(b.cellOf) - 1; u >= 0; u-- {
		next := &b.start[b.cellOf[u]]
		*next--
		b.order[*next] = int32(u)
	}
}

// grid holds the centres of a species' units as search candidates: zone after
// zone, and within a zone by cell.
type grid struct {
	bins    [zoneCount]bins
	first   [zoneCount]int32
	x, y, z []float32
	entries []entry
}

func (s *species) sizeGrid() {
	g, n := &s.grid, 0
	for z, zone := range s.zones {
		g.first[z] = int32(n)
		n += zone.count
	}
	n += maxLanes
	g.x, g.y, g.z, g.entries = engine.Resize(g.x, n), engine.Resize(g.y, n), engine.Resize(g.z, n), engine.Resize(g.entries, n)
}

// fillGrids sorts the zones that fall to this worker.
func (w *worker) fillGrids() {
	for task := w.number; task < zoneCount*len(w.species); task += len(w.team.workers) {
		s, z := &w.species[task/zoneCount], task%zoneCount
		g, b := &s.grid, &s.grid.bins[z]
		if s.zones[z].count == 0 {
			continue
		}
		b.cellOf = engine.Resize(b.cellOf, s.zones[z].count)
		for u := range b.cellOf {
			x := w.x[s.slot(z, u)].point()
			if !(x[0]*x[0]+x[1]*x[1]+x[2]*x[2] < farAway*farAway/4) {
				w.blownUp = true
			}
			b.cellOf[u] = w.space.cellOf(x)
		}
		b.sort(w.space.cellCount())
		for place, u := range b.order {
			slot, i := s.slot(z, int(u)), int(g.first[z])+place
			x := &w.x[slot]
			g.x[i], g.y[i], g.z[i], g.entries[i] = x[0], x[1], x[2], entryOf(slot)
		}
	}
}

// appendSpans adds the candidates of a zone that may be within reach of a cell.
// With half, it takes only the cell's own column, first, and those after it.
func (s *space) appendSpans(spans []span, g *grid, zone int, cell int32, half bool) []span {
	ny, nz := s.cells[1], s.cells[2]
	x, y, z := cell/nz/ny, cell/nz%ny, cell%nz
	stencil, start, offset := s.stencil, g.bins[zone].start, g.first[zone]
	if half {
		stencil = stencil[len(stencil)/2:]
	}
	for _, c := range stencil {
		if uint32(x+c.x) >= uint32(s.cells[0]) || uint32(y+c.y) >= uint32(ny) {
			continue
		}
		bottom := ((x+c.x)*ny + y + c.y) * nz
		if first, end := start[bottom+max(z-c.reach, 0)], start[bottom+min(z+c.reach+1, nz)]; first < end {
			spans = append(spans, span{offset + first, offset + end})
		}
	}
	return spans
}
