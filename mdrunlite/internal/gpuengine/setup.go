package gpuengine

import (
	"fmt"
	"math"

	"github.com/mpihw/mpihw/mdrunlite/internal/engine"
	"github.com/mpihw/mpihw/mdrunlite/internal/system"
)

func flag(b bool) int32 {
	if b {
		return 1
	}
	return 0
}

func float4Of(v system.Vec, w float64) float4 {
	return float4{float32(v[0]), float32(v[1]), float32(v[2]), float32(w)}
}

// newSetup fills in what follows from the model alone.
func newSetup(m *engine.Model) setup {
	k, c := m.ReactionField()
	s := setup{
		speciesCount: int32(len(m.Species)), typeCount: int32(len(m.LJ)), frozen: flag(m.Frozen),
		cutoff: float32(m.Cutoff), dt: float32(m.Dt),
		fieldK: float32(k), fieldC: float32(c), ljShift: float32(math.Pow(m.Cutoff, -6)),
	}
	for i := range s.shifts {
		s.shifts[i] = float4Of(m.Lattice(system.Vec{float64(i%3 - 1), float64(i/3%3 - 1), float64(i/9 - 1)}), 0)
	}
	for i, from := range m.Species {
		s.species[i] = species{
			sites: int32(from.Sites), firstKind: int32(from.FirstKind), excludes: flag(from.Excludes),
			ra: float32(from.Settle.RA), rb: float32(from.Settle.RB), rc: float32(from.Settle.RC),
			hydrogenShare: float32(from.Settle.HydrogenShare), massRatio: float32(from.Settle.MassRatio),
		}
		for j, other := range m.Species {
			s.species[i].forms[j] = formOf(m, &from, &other)
		}
	}
	return s
}

// newLaunch fills in what follows from the model alone.
func newLaunch(m *engine.Model) launch {
	solvent, cutoff := &m.Species[solventOf(m)], float32(m.Cutoff)
	return launch{laws: fixedLawsOf(m, solvent, solvent), solvent: int32(solventOf(m)), speciesCount: int32(len(m.Species)), cutoff2: cutoff * cutoff}
}

func blocks(m *engine.Model) []block {
	all := make([]block, len(m.Blocks))
	for i, b := range m.Blocks {
		all[i] = block{int32(b.FirstAtom), int32(b.FirstKind), int32(b.Kinds)}
	}
	return all
}

func (s *setup) used() []species { return s.species[:s.speciesCount] }

// assignGroups deals out the work-groups of each kind of launch, and returns their
// numbers. early holds, for each species, at least the number of its exported movers.
func (s *setup) assignGroups(kernels suited, d device, early func(species int) int) (groups [3]int) {
	s.movers = 0
	for i := range s.used() {
		own, first := &s.species[i], s.movers
		s.movers += own.home
		middle := first + min(kernels.listsFor(int32(early(i)))*kernels.members, own.home)
		own.ranges = [3]launchRange{
			allMovers: {first: first, end: s.movers}, earlyMovers: {first: first, end: middle}, lateMovers: {first: middle, end: s.movers},
		}
	}
	for _, sites := range [...]int32{1, 3} { // loose atoms among molecules take longest
		for i := range s.used() {
			own := &s.species[i]
			if own.sites != sites {
				continue
			}
			teamBits := teamBitsFor(int(kernels.listsFor(own.home)), own.sites, d)
			groupMovers := int(kernels.members*groupTeams) >> teamBits
			for k := range groups {
				r := &own.ranges[k]
				r.firstGroup, r.teamBits, r.lanes = int32(groups[k]), int32(teamBits), int32(lanes<<teamBits)
				groups[k] += (int(r.end-r.first) + groupMovers - 1) / groupMovers
			}
		}
	}
	return groups
}

// teamBitsFor gives each of a species' lists up to four teams, until they keep the device busy.
func teamBitsFor(lists int, sites int32, d device) (bits int) {
	busy := 192 * d.multiprocessors() // work-items
	if sites == 1 {                   // whose pairs take less time than the waits for memory
		busy *= 2
	}
	// They must run in step, which OpenCL's devices do in sixteens at least.
	for lanes<<bits < max(d.searchLanes(), 16) && lists*lanes<<bits < busy {
		bits++
	}
	return bits
}

// planes is the most sites of any species.
func (s *setup) planes() (n int) {
	for _, species := range s.used() {
		n = max(n, int(species.sites))
	}
	return n
}

// maxBins keeps the bins in proportion to the slots, however empty the box.
func (s *setup) maxBins() int { return 4*int(s.slots) + 1<<17 }

// divide chooses the cells for a search with the given buffer.
func (s *setup) divide(m *engine.Model, p *engine.Patch, buffer float64) error {
	s.buffer = float32(buffer)
	for i, species := range m.Species {
		s.species[i].radius = float32(species.Radius)
	}
	radius, heights, origin := m.MaxReach()+buffer, m.Heights(), m.OriginInCell()
	lo, extent := system.Vec{}, system.Vec{1, 1, 1} // in fractions of the box
	for d, divided := range p.Divided {
		s.periodic[d] = flag(!divided)
		if divided {
			lo[d], extent[d] = p.Lo[d], p.Hi[d]-p.Lo[d]
		} else if radius > heights[d] {
			return fmt.Errorf("the box is too thin for the GPU kernels, which need %.2f nm", radius)
		}
	}
	// A row of cells along the first box vector is one run of slots, so they can
	// be short at no cost. It is wide enough to keep a warp busy.
	for size := (system.Vec{radius / 6, radius / 1.5, radius / 1.5}); ; size = size.Scale(1.25) {
		bins, toCells := float64(s.binSets*s.speciesCount), [3]system.Vec{}
		for d, r := range m.Reciprocal() {
			n := max(math.Floor(extent[d]*heights[d]/size[d]), 1)
			perBox := n / extent[d]
			s.cells[d], s.cellsPerNm[d] = int32(n), float32(perBox/heights[d])
			toCells[d] = r.Scale(perBox)
			s.toCells[d] = float4Of(toCells[d], (origin[d]-lo[d])*perBox)
			bins *= n
		}
		if bins+4 <= float64(s.maxBins()) {
			s.describeRows(toCells)
			return nil
		}
	}
}

// describeRows relies on the box's first vector lying along x, and its second in the xy plane.
func (s *setup) describeRows(toCells [3]system.Vec) {
	x, y, z := toCells[0], toCells[1], toCells[2]
	slideY := x[1] / y[1]
	s.rowNm = [2]float32{float32(1 / y.Norm()), float32(1 / z.Norm())}
	s.rowSlide = [2]float32{float32(slideY), float32((x[2] - slideY*y[2]) / z[2])}
	s.rowSlant, s.cellsPerX = float32(1/(1+math.Abs(y.Dot(z))/(y.Norm()*z.Norm()))), float32(x[0])
}
