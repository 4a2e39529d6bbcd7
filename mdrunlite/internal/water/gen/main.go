// Command gen equilibrates the cells of package water, in that package's
// folder: it melts a lattice and holds it at 300 K with Langevin dynamics on the
// reference forces. It takes a few minutes.
package main

import (
	"bytes"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/google/renameio/v2"

	"github.com/mpihw/mpihw/mdrunlite/internal/gro"
	"github.com/mpihw/mpihw/mdrunlite/internal/reference"
	"github.com/mpihw/mpihw/mdrunlite/internal/system"
	"github.com/mpihw/mpihw/mdrunlite/internal/water"
)

// A stage has its steps, its time step in ps and its friction in 1/ps.
type stage struct {
	steps        int
	dt, friction float64
}

var (
	// Random orientations clash at first, so the lattice melts in short, damped steps.
	melt       = stage{500, 0.0005, 100}
	relax      = stage{4000, 0.002, 5}
	sampleStep = stage{25, 0.002, 5}
)

const samples = 160

func main() {
	for _, molecules := range water.CellSizes {
		if err := generate(molecules); err != nil {
			log.Fatal(err)
		}
	}
}

func generate(molecules int) error {
	c := lattice(molecules)
	c.run(melt)
	c.run(relax)

	// Every copy of the cell repeats its fluctuation, which would shift the
	// temperature of the whole box. So keep the frame nearest to the mean energy.
	var frames [samples][]system.Vec
	var energies [samples]float64
	mean := 0.0
	for i := range samples {
		energies[i] = c.run(sampleStep) / float64(molecules)
		frames[i] = slices.Clone(c.X)
		mean += energies[i] / samples
	}
	best := 0
	for i, e := range energies {
		if math.Abs(e-mean) < math.Abs(energies[best]-mean) {
			best = i
		}
	}
	log.Printf("%d molecules: %.2f kJ/mol each", molecules, mean)

	x := frames[best]
	centre := c.Box[0].Add(c.Box[1]).Add(c.Box[2]).Scale(0.5)
	for molecule := range slices.Chunk(x, 3) {
		shift := c.Box.Nearest(molecule[0].Sub(centre)).Add(centre).Sub(molecule[0])
		for i := range molecule {
			molecule[i] = molecule[i].Add(shift)
		}
	}
	frame := gro.Frame{
		Title:  fmt.Sprintf("SPC/E water at %d K, written by go generate", system.RoomTemperature),
		Labels: water.Labels(molecules), Box: c.Box, X: x, Decimals: 5,
	}
	var text bytes.Buffer
	if err := frame.Write(&text); err != nil {
		return err
	}
	return renameio.WriteFile(water.CellFile(molecules), text.Bytes(), 0o644)
}

type cell struct {
	system.System
	molecule *system.Molecule
	rng      *rand.Rand
}

func (c *cell) gaussian() system.Vec {
	return system.Vec{c.rng.NormFloat64(), c.rng.NormFloat64(), c.rng.NormFloat64()}
}

// lattice puts molecules at rest, in random orientations, on random sites of a
// cubic grid.
func lattice(molecules int) *cell {
	c := &cell{rng: rand.New(rand.NewPCG(uint64(molecules), 1))}
	c.Topology = water.Topology(molecules)
	c.molecule = &c.Blocks[0].Molecule
	edge := water.Edge(molecules)
	c.Box = system.Box{{edge, 0, 0}, {0, edge, 0}, {0, 0, edge}}
	c.V = make([]system.Vec, 3*molecules)
	shape := c.molecule.Rigid
	height := math.Sqrt(shape.OH*shape.OH - shape.HH*shape.HH/4)
	n := int(math.Ceil(math.Cbrt(float64(molecules))))
	for _, site := range c.rng.Perm(n * n * n)[:molecules] {
		oxygen := system.Vec{float64(site / n / n), float64(site / n % n), float64(site % n)}.Scale(edge / float64(n))
		axis := c.gaussian()
		across := axis.Cross(c.gaussian())
		middle := oxygen.Add(axis.Scale(height / axis.Norm()))
		across = across.Scale(shape.HH / 2 / across.Norm())
		c.X = append(c.X, oxygen, middle.Add(across), middle.Sub(across))
	}
	return c
}

// run integrates by leap-frog with friction and noise, and returns the
// potential energy of the last positions.
func (c *cell) run(s stage) float64 {
	physics := system.Physics{Cutoff: min(1, 0.495*c.Box[0][0])}
	keep := math.Exp(-s.friction * s.dt)
	for step := 0; ; step++ {
		forces, e := reference.Forces(&c.System, physics)
		if step == s.steps {
			return e.LJ + e.Coulomb
		}
		for first := range c.Molecules() {
			x, v := c.X[first:first+3], c.V[first:first+3]
			var moved [3]system.Vec
			for i, a := range c.molecule.Atoms {
				noise := math.Sqrt((1 - keep*keep) * system.Boltzmann * system.RoomTemperature / a.Mass)
				// Half of the kick falls on either side of the friction.
				kick := forces[first+i].Scale(s.dt / a.Mass * (1 + keep) / 2)
				moved[i] = x[i].Add(v[i].Scale(keep).Add(kick).Add(c.gaussian().Scale(noise)).Scale(s.dt))
			}
			c.shake(x, &moved)
			for i := range moved {
				v[i], x[i] = moved[i].Sub(x[i]).Scale(1/s.dt), moved[i]
			}
		}
	}
}

// shake restores a molecule's shape by moving atoms along its old bonds.
func (c *cell) shake(old []system.Vec, x *[3]system.Vec) {
	const sweeps = 40
	shape := c.molecule.Rigid
	for range sweeps {
		for i, length := range [3]float64{shape.OH, shape.HH, shape.OH} {
			j := (i + 1) % 3
			wi, wj := 1/c.molecule.Atoms[i].Mass, 1/c.molecule.Atoms[j].Mass
			bond, d := old[i].Sub(old[j]), x[i].Sub(x[j])
			g := (length*length - d.Dot(d)) / (2 * (wi + wj) * d.Dot(bond))
			x[i], x[j] = x[i].Add(bond.Scale(g*wi)), x[j].Sub(bond.Scale(g*wj))
		}
	}
}
