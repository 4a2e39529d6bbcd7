package cpuengine

import (
	"math"
	"slices"

	"github.com/mpihw/mpihw/mdrunlite/internal/engine"
	"github.com/mpihw/mpihw/mdrunlite/internal/system"
)

// search is a kind of row: units of species i, with partners of species j.
type search struct {
	i, j      int
	shape     shape
	constants pairArgs
}

// planSearches returns a search for each pair of species. Rows go to the
// species with fewer sites, or else to the rarer one, which makes them longer.
func planSearches(m *engine.Model, loose *classes) []search {
	k, c := m.ReactionField()
	common := pairArgs{
		typeCount: len(m.LJ), cutoff2: float32(m.Cutoff * m.Cutoff), ljShift: float32(math.Pow(m.Cutoff, -6)),
		field: float32(-2 * k / newtonFactor), fieldEnergy: float32(3 * k / newtonFactor), fieldShift: float32(c / newtonFactor),
	}
	for _, lj := range slices.Concat(m.LJ...) {
		common.table = append(common.table, ljPair{float32(-6 * lj.C6), float32(12 * lj.C12)})
	}
	common.table = append(common.table, ljPair{}) // kernels load a whole quad
	common.classes = loose.rows(&common)

	var searches []search
	for i, a := range m.Species {
		for j, b := range m.Species[:i+1] {
			if a.Sites < b.Sites || a.Sites == b.Sites && a.Count <= b.Count {
				searches = append(searches, newSearch(m, i, j, loose, common))
			} else {
				searches = append(searches, newSearch(m, j, i, loose, common))
			}
		}
	}
	return searches
}

func newSearch(m *engine.Model, i, j int, loose *classes, args pairArgs) search {
	si, sj := &m.Species[i], &m.Species[j]
	args.iSites, args.jSites = si.Sites, sj.Sites
	for a, ka := range m.Kinds[si.FirstKind:][:si.Sites] {
		for b, kb := range m.Kinds[sj.FirstKind:][:sj.Sites] {
			charge := newtonFactor * system.CoulombConstant
			if si.Sites > 1 {
				charge *= ka.Charge
			}
			if sj.Sites > 1 {
				charge *= kb.Charge
			}
			lj := args.table[ka.Type*args.typeCount+kb.Type]
			args.charge[a][b], args.c6[a][b], args.c12[a][b] = float32(charge), lj.c6, lj.c12
			args.siteTypes[b] = uint32(kb.Type * ljPairBytes)
		}
	}
	s := search{i: i, j: j, constants: args}
	switch {
	case si.Sites < sj.Sites:
		s.shape = atomRigidShape
	case si.Sites == 1:
		s.shape = loose.shape()
	case si.Simple && sj.Simple:
		s.shape = waterShape
	case args.charge == [3][3]float32{}:
		s.shape = neutralShape
	default:
		s.shape = rigidShape
	}
	if s.shape == neutralShape || s.shape == nobleShape {
		for a := range si.Sites {
			for b := range sj.Sites {
				lj := ljPair{args.c6[a][b], args.c12[a][b]}.reduced()
				s.constants.c6[a][b], s.constants.c12[a][b] = lj.c6, lj.c12
			}
		}
	}
	return s
}

// classes sorts the kinds of loose atoms by type and charge. If a vector has a lane for
// each class, one permutation finds a parameter for all partners.
type classes struct {
	// kinds has one of each class, or is nil if there are too many.
	kinds []*engine.Kind
	// w is what the positions of each of the model's kinds carry.
	w []float32
	// few says that a quad has room for them, and that there are kernels which use that.
	few bool
}

// classRow holds the parameters between one class and each other, as in pairArgs.
type classRow struct{ c6, c12, charge [maxLanes]float32 }

func classify(m *engine.Model, k *kernels) (c classes) {
	lanes := k.lanes
	// An ordinary number, unchanged by adding zero, whose lowest bits are the class.
	const classZero = 1 << 23
	c.w = make([]float32, len(m.Kinds))
	for _, b := range m.Blocks {
		for i := b.FirstKind; i < b.FirstKind+b.Kinds && m.Species[b.Species].Sites == 1 && len(c.kinds) <= lanes; i++ {
			kind := &m.Kinds[i]
			class := slices.IndexFunc(c.kinds, func(other *engine.Kind) bool { return other.Type == kind.Type && other.Charge == kind.Charge })
			if class < 0 {
				class, c.kinds = len(c.kinds), append(c.kinds, kind)
			}
			c.w[i] = float32(classZero + class)
		}
	}
	if len(c.kinds) > lanes {
		c.kinds = nil
		for i, kind := range m.Kinds {
			c.w[i] = float32(kind.Charge)
		}
	}
	c.few = len(c.kinds) <= len(quad{}) && k.pairs[smallSaltShape][forcesOnly] != nil
	return c
}

func (c *classes) rows(args *pairArgs) []classRow {
	rows := make([]classRow, len(c.kinds))
	for a, ka := range c.kinds {
		for b, kb := range c.kinds {
			lj := args.table[ka.Type*args.typeCount+kb.Type]
			if !c.charged() {
				lj = lj.reduced()
			}
			rows[a].c6[b], rows[a].c12[b] = lj.c6, lj.c12
			rows[a].charge[b] = float32(newtonFactor * system.CoulombConstant * ka.Charge * kb.Charge)
		}
		if r := &rows[a]; c.few { // each quad looks among its own lanes
			*(*quad)(r.c6[4:]), *(*quad)(r.c12[4:]), *(*quad)(r.charge[4:]) = quad(r.c6[:]), quad(r.c12[:]), quad(r.charge[:])
		}
	}
	return rows
}

func (c *classes) charged() bool {
	return slices.ContainsFunc(c.kinds, func(k *engine.Kind) bool { return k.Charge != 0 })
}

// shape returns the fastest that serves the loose atoms.
func (c *classes) shape() shape {
	switch {
	case c.kinds == nil:
		return atomsShape
	case c.charged() && c.few:
		return smallSaltShape
	case c.charged():
		return saltShape
	case len(c.kinds) == 1:
		return nobleShape
	case c.few:
		return smallMixtureShape
	}
	return mixtureShape
}
