package water

import (
	"math"
	"testing"

	"pgregory.net/rapid"

	"github.com/mpihw/mpihw/mdrunlite/internal/reference"
	"github.com/mpihw/mpihw/mdrunlite/internal/system"
)

func TestBenchmarkSizesAreExactCubes(t *testing.T) {
	for atoms, n := range map[int]int{17_496: 3, 81_000: 5, 648_000: 10} {
		if got, want := Choose(atoms, 1), (Tiling{216, [3]int{n, n, n}}); got != want {
			t.Errorf("%d atoms: got %v, want %v", atoms, got, want)
		}
	}
}

func TestChooseIsCloseAndWideEnough(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		atoms := rapid.IntRange(1, system.MaxAtoms).Draw(t, "atoms")
		cutoff := rapid.Float64Range(0.3, 3).Draw(t, "cutoff")
		tiling := Choose(atoms, cutoff)
		if n := tiling.Copies; float64(n[2])*Edge(tiling.Cell) <= 2*cutoff || n[0]-n[2] > 1 {
			t.Fatalf("%v is too narrow", tiling)
		}
	})
	for atoms := 5000; atoms < system.MaxAtoms; atoms += atoms / 100 {
		if got := Choose(atoms, 1).Atoms(); math.Abs(float64(got)/float64(atoms)-1) > 0.1 {
			t.Errorf("asked for %d atoms, got %d", atoms, got)
		}
	}
}

func TestCellsAreLiquidWater(t *testing.T) {
	for _, molecules := range CellSizes {
		physics := system.Physics{Cutoff: min(1, 0.495*Edge(molecules))}
		var perMolecule [2]float64
		for i, copies := range [][3]int{{1, 1, 1}, {2, 2, 1}} {
			s, err := Tiling{molecules, copies}.Build()
			if err != nil {
				t.Fatal(err)
			}
			if e := reference.RigidityError(s); e > 2e-4 {
				t.Errorf("cell %d: a distance is off by %g", molecules, e)
			}
			_, e := reference.Forces(s, physics)
			perMolecule[i] = (e.LJ + e.Coulomb) / float64(s.Atoms()/3)
		}
		// SPC/E has about -46.3 kJ/mol at 300 K, and gains 0.06 kJ/mol a kelvin.
		if math.Abs(perMolecule[0]+46.3) > 0.4 || math.Abs(perMolecule[1]-perMolecule[0]) > 1e-9 {
			t.Errorf("cell %d: %v kJ/mol a molecule, alone and tiled", molecules, perMolecule)
		}
	}
}
