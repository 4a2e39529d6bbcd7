package gpuengine

import (
	"errors"
	"regexp"
	"testing"

	"github.com/mpihw/mpihw/internal/driver/opencl"
	"github.com/mpihw/mpihw/internal/testkit/testenv"
	"github.com/mpihw/mpihw/mdrunlite/internal/engine"
	"github.com/mpihw/mpihw/mdrunlite/internal/system"
)

// openOnPoCL returns an engine for a lattice of side^3 atoms in a cubic box, and their patch.
func openOnPoCL(t *testing.T, side int, spacing, box, cutoff float64) (*gpuEngine, *engine.Patch) {
	t.Helper()
	testenv.PoCLICD(t)
	var units engine.Units
	for i := range side * side * side {
		place := system.Vec{float64(i % side), float64(i / side % side), float64(i / side / side)}
		units.ID, units.X, units.V = append(units.ID, int32(i)), append(units.X, engine.PointOf(place.Scale(spacing))), append(units.V, engine.Point{})
	}
	topology := system.Topology{
		Blocks: []system.Block{{Count: len(units.ID), Molecule: system.Molecule{Atoms: []system.Atom{{Mass: 1}}}}},
		LJ:     [][]system.LJ{{{C6: 1e-3, C12: 1e-6}}},
	}
	m, err := engine.NewModel(&topology, system.Box{{box, 0, 0}, {0, box, 0}, {0, 0, box}}, system.Physics{Cutoff: cutoff})
	if err != nil {
		t.Fatal(err)
	}
	m.Frozen = true
	platforms, err := opencl.Platforms()
	for _, platform := range platforms {
		if devices, _ := platform.Devices(); platform.Name() == "Portable Computing Language" && len(devices) > 0 {
			e, err := OpenOpenCL(m, devices[0], Placement{})
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(e.Close)
			return e.(*gpuEngine), &engine.Patch{Parts: []engine.Part{{Home: units}}}
		}
	}
	t.Fatalf("PoCL has no device: %v", err)
	return nil, nil
}

func TestListsGrowUntilEveryPairFits(t *testing.T) {
	const side = 7
	e, patch := openOnPoCL(t, side, 0.3, 50, 4) // all atoms are partners
	e.Export(patch, nil)
	if err := e.Load(patch); err != nil {
		t.Fatal(err)
	}
	first := e.setup.capacity
	if err := e.Search(engine.Lists{}); err != nil {
		t.Fatal(err)
	}
	const atoms = side * side * side
	lengths := make([]int32, e.kernels.listsFor(atoms))
	e.read(engine.Bytes(lengths), &e.ends, 0, false)
	for list, n := range lengths {
		if n != atoms || n <= first || n > e.setup.capacity {
			t.Fatalf("list %d has %d entries, with room for %d and then %d", list, n, first, e.setup.capacity)
		}
	}
}

func TestTooLargeASystemSaysWhatItNeeds(t *testing.T) {
	e, patch := openOnPoCL(t, 100, 0.3, 30, 15) // half a million partners each
	e.Export(patch, nil)
	err := e.Load(patch)
	if !errors.Is(err, errOutOfMemory) || !regexp.MustCompile(`needs 2\d{6} MiB`).MatchString(err.Error()) {
		t.Errorf("got %v", err)
	}
}
