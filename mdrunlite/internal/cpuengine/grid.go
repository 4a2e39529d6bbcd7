package cpuengine

import (
	"math"
	"slices"

	"github.com/mpihw/mpihw/mdrunlite/internal/engine"
)

// space divides the room that the units take into columns along z, and those into cells. A unit outside it
// counts to the nearest cell. Empty cells lie between and around the columns, so a stencil needs no checks.
type space struct {
	bounds
	perCell [3]float32
	// cells counts those that can hold units, and strides leads from one to the next.
	cells, strides [3]int32
	// stencil has the cells within reach of cell 0 in each column, by rising x and then y,
	// so that the cell's own column is in the middle.
	stencil []span
}

// reachColumns is the most columns in a search radius, and reachCells the most cells.
const reachColumns, reachCells = 2, 4

// bounds is a box along the axes.
type bounds struct{ lo, hi engine.Point }

func emptyBounds() bounds {
	const inf = math.MaxFloat32
	return bounds{engine.Point{inf, inf, inf}, engine.Point{-inf, -inf, -inf}}
}

// include ignores a NaN.
func (b *bounds) include(lo, hi *engine.Point) {
	for c := range lo {
		if lo[c] < b.lo[c] {
			b.lo[c] = lo[c]
		}
		if hi[c] > b.hi[c] {
			b.hi[c] = hi[c]
		}
	}
}

func (e *Engine) divideSpace() {
	e.space.divide(e.model.MaxReach()+e.lists.Buffer, float64(e.model.Units())/e.model.Volume(), len(e.x))
}

// divide chooses the cells for a search radius and a density of units. Their number
// stays in proportion to the slots, however empty the space.
func (s *space) divide(radius, density float64, slots int) {
	// Narrower columns would hold less than a vector of candidates in a liquid.
	width := radius / 2
	if density*width*width*width < groupSize {
		// Groups would be drawn out. Just over 1/sqrt(2), the corners also drop out of the stencil.
		width = 0.71 * radius
	}
	size := [3]float64{width, width, radius / reachCells}
	empty := [3]float64{2*reachColumns + 1, reachColumns, max(reachCells, groupCells)}
	for {
		count := 1.0
		for c := len(size) - 1; c >= 0; c-- {
			n := math.Floor(max(float64(s.hi[c])-float64(s.lo[c]), 0)/size[c]) + 1
			s.cells[c], s.strides[c], s.perCell[c], count = int32(n), int32(count), float32(1/size[c]), count*(n+empty[c])
		}
		if count <= float64(8*slots+1<<16) {
			break
		}
		size = [3]float64{1.25 * size[0], 1.25 * size[1], 1.25 * size[2]}
	}
	s.stencil = s.stencil[:0]
	for x := int32(-reachColumns); x <= reachColumns; x++ {
		for y := int32(-reachColumns); y <= reachColumns; y++ {
			gapX, gapY := float64(x/2)*size[0], float64(y/2)*size[1]
			if height2 := radius*radius - gapX*gapX - gapY*gapY; height2 > 0 {
				middle, reach := x*s.strides[0]+y*s.strides[1], int32(math.Ceil(math.Sqrt(height2)/size[2]-1e-9))
				s.stencil = append(s.stencil, span{middle - reach, middle + reach + 1})
			}
		}
	}
}

func (s *space) cellCount() int { return int((s.cells[0] + 2*reachColumns + 1) * s.strides[0]) }

func (s *space) cellOf(x *engine.Point) int32 {
	along := func(c int) int32 { return min(max(int32((x[c]-s.lo[c])*s.perCell[c]), 0), s.cells[c]-1) }
	return (reachColumns+1+along(0))*s.strides[0] + along(1)*s.strides[1] + along(2)
}

// bins sorts the units of one zone by cell. Each worker finds the cells of some
// batches of units, and then gathers the units of some cells. Units are nearly in
// order already, so it need look into few batches for that.
type bins struct {
	cellOf []int32
	// batches has the range of cells that each batch lies in.
	batches []span
	// order lists the units by cell, and start is each cell's place in it.
	order, start []int32
}

const batchUnits = 64

func (b *bins) resize(units, cells int) {
	b.cellOf, b.order = engine.Resize(b.cellOf, units), engine.Resize(b.order, units)
	b.batches = engine.Resize(b.batches, (units+batchUnits-1)/batchUnits)
	if units > 0 {
		b.start = engine.Resize(b.start, cells+1)
		b.start[cells] = int32(units)
	}
}

func (b *bins) batch(i int) []int32 {
	return b.cellOf[i*batchUnits : min((i+1)*batchUnits, len(b.cellOf))]
}

// locate finds the cells of the worker's part of the units.
func (w *worker) locate(b *bins, cellOf func(unit int) int32) {
	first, end := w.evenPart(len(b.batches))
	for i := first; i < end; i++ {
		cells, all := b.batch(i), span{first: math.MaxInt32}
		for u := range cells {
			cell := cellOf(i*batchUnits + u)
			cells[u], all = cell, span{min(all.first, cell), max(all.end, cell+1)}
		}
		b.batches[i] = all
	}
}

// sort orders the units in the worker's part of the cells, and returns their places.
func (w *worker) sort(b *bins) (firstPlace, endPlace int) {
	if len(b.cellOf) == 0 {
		return 0, 0
	}
	first, end := w.evenPart(w.space.cellCount())
	own, next := span{int32(first), int32(end)}, b.start[first:end]
	clear(next)
	for i, cells := range b.batches {
		if cells.end <= own.first {
			firstPlace += len(b.batch(i))
		} else if cells.first < own.end {
			for _, cell := range b.batch(i) {
				if cell < own.first {
					firstPlace++
				} else if cell < own.end {
					next[cell-own.first]++
				}
			}
		}
	}
	endPlace = firstPlace
	for cell, count := range next {
		endPlace += int(count)
		next[cell] = int32(endPlace)
	}
	for i := len(b.batches) - 1; i >= 0; i-- { // nested slices.Backward costs a call for each unit
		if cells := b.batches[i]; cells.end > own.first && cells.first < own.end {
			for u := i*batchUnits + len(b.batch(i)) - 1; u >= i*batchUnits; u-- {
				if cell := b.cellOf[u]; cell >= own.first && cell < own.end {
					next[cell-own.first]--
					b.order[next[cell-own.first]] = int32(u)
				}
			}
		}
	}
	return firstPlace, endPlace
}

// grid holds the centres of a species' units as search candidates: zone after
// zone, and within a zone by cell.
type grid struct {
	bins    [zoneCount]bins
	first   [zoneCount]int32
	x, y, z []float32
	entries []entry
}

func (s *species) sizeGrid(cells int) {
	g, n := &s.grid, 0
	for z, zone := range s.zones {
		g.first[z] = int32(n)
		g.bins[z].resize(zone.count, cells)
		n += zone.count
	}
	n += maxLanes
	g.x, g.y, g.z, g.entries = engine.Resize(g.x, n), engine.Resize(g.y, n), engine.Resize(g.z, n), engine.Resize(g.entries, n)
}

// findCells starts on the grids.
func (w *worker) findCells() {
	for i := range w.species {
		s := &w.species[i]
		for z := range s.zones {
			w.locate(&s.grid.bins[z], func(u int) int32 {
				x := (*engine.Point)(w.x[s.slot(z, u)][:3])
				if !(x[0]*x[0]+x[1]*x[1]+x[2]*x[2] < farAway*farAway/4) {
					w.blownUp = true
				}
				return w.space.cellOf(x)
			})
		}
	}
}

// fillGrids completes them.
func (w *worker) fillGrids() {
	for i := range w.species {
		s := &w.species[i]
		for z := range s.zones {
			g, b := &s.grid, &s.grid.bins[z]
			first, end := w.sort(b)
			for place := first; place < end; place++ {
				slot, i := s.slot(z, int(b.order[place])), int(g.first[z])+place
				x := &w.x[slot]
				g.x[i], g.y[i], g.z[i], g.entries[i] = x[0], x[1], x[2], entryOf(slot)
			}
		}
	}
}

// appendSpans adds the candidates of a zone that may be within reach of a cell,
// or of some more above it. With half, it takes only the cell's own column, first,
// and those after it.
func (s *space) appendSpans(spans []span, g *grid, zone int, cell, above int32, half bool) []span {
	stencil, start, offset := s.stencil, g.bins[zone].start, g.first[zone]
	if half {
		stencil = stencil[len(stencil)/2:]
	}
	n := len(spans)
	spans = slices.Grow(spans, len(stencil))[:n+len(stencil)]
	for _, cells := range stencil {
		first, end := start[cell+cells.first], start[cell+above+cells.end]
		spans[n] = span{offset + first, offset + end}
		n += int(uint32(first-end) >> 31) // whether it is empty could not be foreseen by a branch
	}
	return spans[:n]
}
