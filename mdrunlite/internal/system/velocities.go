package system

import (
	"iter"
	"math"
	"math/rand/v2"
)

// RoomTemperature is where a run starts whose input has no velocities, in K.
const RoomTemperature = 300

// Molecules yields the index of each molecule's first atom, and its type.
func (t *Topology) Molecules() iter.Seq2[int, *Molecule] {
	return func(yield func(int, *Molecule) bool) {
		first := 0
		for i := range t.Blocks {
			b := &t.Blocks[i]
			for range b.Count {
				if !yield(first, &b.Molecule) {
					return
				}
				first += len(b.Molecule.Atoms)
			}
		}
	}
}

// AllAtoms yields every atom with its index, in input order.
func (t *Topology) AllAtoms() iter.Seq2[int, *Atom] {
	return func(yield func(int, *Atom) bool) {
		for first, m := range t.Molecules() {
			for i := range m.Atoms {
				if !yield(first+i, &m.Atoms[i]) {
					return
				}
			}
		}
	}
}

// DegreesOfFreedom counts what is left after rigid water and the centre of mass.
func (t *Topology) DegreesOfFreedom() int {
	n := -3
	for _, b := range t.Blocks {
		n += 3 * b.Count * len(b.Molecule.Atoms)
		if b.Molecule.Rigid != nil {
			n -= 3 * b.Count
		}
	}
	return max(n, 0)
}

// Temperature converts a kinetic energy to K.
func Temperature(kinetic float64, degreesOfFreedom int) float64 {
	if degreesOfFreedom == 0 {
		return 0
	}
	return 2 * kinetic / (Boltzmann * float64(degreesOfFreedom))
}

// DrawVelocities sets V from the Maxwell distribution, with the centre of mass
// at rest. The seed is fixed, so equal systems get equal velocities. Constraints
// take out the share of the degrees of freedom that they remove, and leave the
// temperature as it is.
func (s *System) DrawVelocities(temperature float64) {
	rng := rand.New(rand.NewPCG(1993, 300))
	s.V = make([]Vec, s.Atoms())
	var momentum Vec
	var mass float64
	for i, a := range s.AllAtoms() {
		if a.Mass > 0 {
			width := math.Sqrt(Boltzmann * temperature / a.Mass)
			s.V[i] = Vec{rng.NormFloat64(), rng.NormFloat64(), rng.NormFloat64()}.Scale(width)
			momentum = momentum.Add(s.V[i].Scale(a.Mass))
			mass += a.Mass
		}
	}
	for i, a := range s.AllAtoms() {
		if a.Mass > 0 {
			s.V[i] = s.V[i].Sub(momentum.Scale(1 / mass))
		}
	}
}
