// Package engine is what the CPU and GPU engines have in common: the model of
// the system that they compute on, the atoms that a rank hands them, and the
// interface that they implement.
package engine

import (
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/mpihw/mpihw/mdrunlite/internal/system"
)

// MaxSpecies bounds the kinds of rigid molecule, plus one for all other atoms.
const MaxSpecies = 16

// Model is a topology in the form that kernels need.
//
// Pair lists, domains and halos deal in units. A unit is a rigid molecule of
// three sites, or any other atom by itself, and its first site is its centre.
type Model struct {
	system.Physics
	Box    system.Box
	Frame  Frame
	Dt     float64
	Frozen bool

	Species []Species
	Kinds   []Kind
	LJ      [][]system.LJ
	Blocks  []Block
}

// Species is a set of units that one kernel serves.
type Species struct {
	// Sites is 3 for a rigid molecule and 1 for loose atoms.
	Sites int
	Count int
	// Radius is the distance from the centre to the farthest site.
	Radius float64
	// FirstKind is the kind of the first site. Those of a rigid molecule's
	// other sites follow it.
	FirstKind int
	// Simple admits the fast kernels. A rigid molecule then has Lennard-Jones
	// on its centre alone. Loose atoms are then of one type, with neither
	// charges nor exclusions.
	Simple bool
	// Excludes is set for loose atoms of which any are excluded from others.
	Excludes bool
	Settle   Settle
}

// Kind is an atom of a molecule type.
type Kind struct {
	Type         int
	Charge, Mass float64
	// Excluded holds the atoms that this one is excluded from, in rising order,
	// as offsets from its own index.
	Excluded []int32
}

// Block is a run of equal molecules in input order.
type Block struct {
	FirstAtom, Atoms int
	FirstKind, Kinds int
	Species          int
}

// NewModel sorts a topology into species.
func NewModel(t *system.Topology, box system.Box, p system.Physics) (*Model, error) {
	m := &Model{Physics: p, Box: box, LJ: t.LJ}
	known := map[string]Block{}
	first := 0
	for _, b := range t.Blocks {
		if b.Count == 0 || len(b.Molecule.Atoms) == 0 {
			continue
		}
		block, ok := known[b.Molecule.Name]
		if !ok {
			block = m.addMolecule(&b.Molecule)
			known[b.Molecule.Name] = block
		}
		block.FirstAtom, block.Atoms = first, b.Count*block.Kinds
		first += block.Atoms
		m.Blocks = append(m.Blocks, block)
		s := &m.Species[block.Species]
		s.Count += block.Atoms / s.Sites
	}
	if len(m.Species) > MaxSpecies {
		return nil, fmt.Errorf("the topology has more than %d kinds of rigid molecule", MaxSpecies-1)
	}
	return m, nil
}

func (m *Model) addMolecule(molecule *system.Molecule) Block {
	block := Block{FirstKind: len(m.Kinds), Kinds: len(molecule.Atoms)}
	for i, a := range molecule.Atoms {
		kind := Kind{Type: a.Type, Charge: a.Charge, Mass: a.Mass}
		for _, j := range a.Excluded {
			kind.Excluded = append(kind.Excluded, int32(j-i))
		}
		m.Kinds = append(m.Kinds, kind)
	}
	kinds := m.Kinds[block.FirstKind:]

	if rigid := molecule.Rigid; rigid != nil {
		block.Species = len(m.Species)
		m.Species = append(m.Species, Species{
			Sites: 3, Radius: rigid.OH, FirstKind: block.FirstKind,
			Simple: !m.hasLJ(kinds[1].Type) && !m.hasLJ(kinds[2].Type),
			Settle: newSettle(*rigid, kinds[0].Mass, kinds[1].Mass),
		})
		return block
	}

	block.Species = slices.IndexFunc(m.Species, func(s Species) bool { return s.Sites == 1 })
	if block.Species < 0 {
		block.Species = len(m.Species)
		m.Species = append(m.Species, Species{Sites: 1, FirstKind: block.FirstKind, Simple: true})
	}
	loose := &m.Species[block.Species]
	for _, k := range kinds {
		loose.Excludes = loose.Excludes || len(k.Excluded) > 0
		if k.Charge != 0 || loose.Excludes || k.Type != m.Kinds[loose.FirstKind].Type {
			loose.Simple = false
		}
	}
	return block
}

func (m *Model) hasLJ(atomType int) bool {
	return slices.ContainsFunc(m.LJ[atomType], func(lj system.LJ) bool { return lj != system.LJ{} })
}

// Atoms is the number of atoms.
func (m *Model) Atoms() int {
	n := 0
	for _, s := range m.Species {
		n += s.Count * s.Sites
	}
	return n
}

// Units is the number of units.
func (m *Model) Units() int {
	n := 0
	for _, s := range m.Species {
		n += s.Count
	}
	return n
}

// KindOf returns the kind of the atom with the given index in input order.
func (m *Model) KindOf(atom int32) int {
	b := &m.Blocks[sort.Search(len(m.Blocks), func(i int) bool { return m.Blocks[i].FirstAtom > int(atom) })-1]
	return b.FirstKind + (int(atom)-b.FirstAtom)%b.Kinds
}

// Reach is the distance between centres at which units of two species can
// first interact.
func (m *Model) Reach(a, b int) float64 {
	return m.Cutoff + m.Species[a].Radius + m.Species[b].Radius
}

// MaxReach is the longest Reach.
func (m *Model) MaxReach() float64 {
	reach := 0.0
	for s := range m.Species {
		reach = math.Max(reach, m.Reach(s, s))
	}
	return reach
}

// InverseMass is 0 for a massless site, which only a frozen run has.
func (k *Kind) InverseMass() float64 {
	if k.Mass == 0 {
		return 0
	}
	return 1 / k.Mass
}

// Pair returns what two atoms within the cut-off add to the energies, and the
// force between them divided by their distance. It serves the few pairs that
// are in no pair list.
func (m *Model) Pair(a, b *Kind, excluded bool, r2 float64) (e system.Energies, forceOverR float64) {
	rc2 := m.Cutoff * m.Cutoff
	if r2 >= rc2 {
		return e, 0
	}
	k, c := m.ReactionField()
	q := system.CoulombConstant * a.Charge * b.Charge
	e.Coulomb, forceOverR = q*(k*r2-c), -2*k*q
	if excluded {
		return e, forceOverR
	}
	lj := m.LJ[a.Type][b.Type]
	r, r6, rc6 := math.Sqrt(r2), 1/(r2*r2*r2), 1/(rc2*rc2*rc2)
	e.Coulomb += q / r
	e.LJ = lj.C12*(r6*r6-rc6*rc6) - lj.C6*(r6-rc6)
	return e, forceOverR + (q/r+(12*lj.C12*r6-6*lj.C6)*r6)/r2
}

// Excludes reports whether the atom at an offset from this one is excluded from it.
func (k *Kind) Excludes(offset int32) bool {
	_, found := slices.BinarySearch(k.Excluded, offset)
	return found
}
