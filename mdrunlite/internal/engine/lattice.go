package engine

import "github.com/mpihw/mpihw/mdrunlite/internal/system"

// Reciprocal returns the vectors whose products with a position are its
// coordinates in box vectors.
func (m *Model) Reciprocal() [3]system.Vec {
	b := &m.Box
	perVolume := 1 / m.Volume()
	return [3]system.Vec{b[1].Cross(b[2]).Scale(perVolume), b[2].Cross(b[0]).Scale(perVolume), b[0].Cross(b[1]).Scale(perVolume)}
}

// Volume is the volume of the box.
func (m *Model) Volume() float64 { return m.Box[0][0] * m.Box[1][1] * m.Box[2][2] }

// Heights returns the distances between opposite faces of the box.
func (m *Model) Heights() system.Vec {
	r := m.Reciprocal()
	return system.Vec{1 / r[0].Norm(), 1 / r[1].Norm(), 1 / r[2].Norm()}
}

// Lattice returns the position with the given coordinates in box vectors.
func (m *Model) Lattice(n system.Vec) system.Vec {
	return m.Box[0].Scale(n[0]).Add(m.Box[1].Scale(n[1])).Add(m.Box[2].Scale(n[2]))
}
