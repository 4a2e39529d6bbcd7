package sim

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/mpihw/mpihw/mdrunlite/internal/system"
)

// chains fills a box with molecules of 27 loose atoms of so many types. Each atom is
// excluded from those up to some places away in its molecule.
func chains(types int, charge float64, excluded int) *system.System {
	const side, cubes, spacing = 3, 3, 0.33
	sys := &system.System{}
	for a := range types {
		sys.LJ = append(sys.LJ, nil)
		for b := range types {
			s6 := math.Pow(0.3-0.002*float64(a+b), 6)
			sys.LJ[a] = append(sys.LJ[a], system.LJ{C6: 2 * s6, C12: 2 * s6 * s6})
		}
	}
	chain := system.Molecule{Name: "chain"}
	for i := range side * side * side {
		atom := system.Atom{Type: i % types, Charge: charge * math.Cos(float64(2*(i%types))), Mass: 20}
		for j := max(i-excluded, 0); j <= min(i+excluded, side*side*side-1); j++ {
			if j != i {
				atom.Excluded = append(atom.Excluded, j)
			}
		}
		chain.Atoms = append(chain.Atoms, atom)
	}
	sys.Blocks = []system.Block{{Molecule: chain, Count: cubes * cubes * cubes}}
	rng := rand.New(rand.NewPCG(1, 4))
	place := func(i, n int) system.Vec { return system.Vec{float64(i / n / n), float64(i / n % n), float64(i % n)} }
	for i := range sys.Blocks[0].Count * len(chain.Atoms) {
		x := place(i/len(chain.Atoms), cubes).Scale(side).Add(place(i%len(chain.Atoms), side))
		sys.X = append(sys.X, x.Add(system.Vec{rng.Float64(), rng.Float64(), rng.Float64()}.Scale(0.15)).Scale(spacing))
	}
	for d := range sys.Box {
		sys.Box[d][d] = side * cubes * spacing
	}
	sys.DrawVelocities(300)
	return sys
}

// The kernels without charges take a root of C12, which may be 0.
func TestLennardJonesThatLacksATerm(t *testing.T) {
	sys := chains(3, 0, 0)
	sys.LJ[0][0].C6, sys.LJ[1][1], sys.LJ[2][2] = 0, system.LJ{C6: 1e-4}, system.LJ{}
	for _, h := range cpuEngines() {
		t.Run(h.name, func(t *testing.T) {
			runAndCompare(t, sys, Options{Physics: system.Physics{Cutoff: 0.9}, Dt: 0.001}, []hardware{h}, 6)
		})
	}
}

// The counts of types lie on both sides of each vector width.
func TestEachKernelForLooseAtoms(t *testing.T) {
	for _, c := range []struct {
		types    int
		charge   float64
		excluded int
	}{{1, 0, 0}, {1, 0, 2}, {2, 0, 0}, {2, 0.3, 0}, {4, 0, 0}, {4, 0.3, 1}, {5, 0, 2}, {8, 0.3, 3}, {9, 0, 1}, {16, 0.3, 26}, {17, 0.3, 4}} {
		sys := chains(c.types, c.charge, c.excluded)
		for i, h := range cpuEngines() {
			t.Run(fmt.Sprint(c, "/", h.name), func(t *testing.T) {
				runAndCompare(t, sys, Options{Physics: system.Physics{Cutoff: 0.9}, Dt: 0.001}, slices.Repeat([]hardware{h}, 1+i%2), 6)
			})
		}
	}
}
