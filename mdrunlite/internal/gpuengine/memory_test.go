package gpuengine

import (
	"errors"
	"regexp"
	"testing"
	"unsafe"

	"github.com/mpihw/mpihw/internal/driver/opencl"
	"github.com/mpihw/mpihw/internal/testkit/testenv"
	"github.com/mpihw/mpihw/mdrunlite/internal/engine"
	"github.com/mpihw/mpihw/mdrunlite/internal/system"
	"github.com/mpihw/mpihw/mdrunlite/internal/water"
)

// openOnPoCL returns an engine for a lattice of side^3 atoms in a cubic box, and their patch.
func openOnPoCL(t *testing.T, side int, spacing, box, cutoff float64) (*gpuEngine, *engine.Patch) {
	t.Helper()
	var units engine.Units
	for i := range side * side * side {
		place := system.Vec{float64(i % side), float64(i / side % side), float64(i / side / side)}
		units.ID, units.X, units.V = append(units.ID, int32(i)), append(units.X, engine.PointOf(place.Scale(spacing))), append(units.V, engine.Point{})
	}
	topology := system.Topology{
		Blocks: []system.Block{{Count: len(units.ID), Molecule: system.Molecule{Atoms: []system.Atom{{Mass: 1}}}}},
		LJ:     [][]system.LJ{{{C6: 1e-3, C12: 1e-6}}},
	}
	return openFrozen(t, &topology, system.Box{{box, 0, 0}, {0, box, 0}, {0, 0, box}}, cutoff), &engine.Patch{Parts: []engine.Part{{Home: units}}}
}

func openFrozen(t *testing.T, topology *system.Topology, box system.Box, cutoff float64) *gpuEngine {
	t.Helper()
	testenv.PoCLICD(t)
	m, err := engine.NewModel(topology, box, system.Physics{Cutoff: cutoff})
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
			return e.(*gpuEngine)
		}
	}
	t.Fatalf("PoCL has no device: %v", err)
	return nil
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

// scarce is a device with little memory.
type scarce struct {
	device
	bytes int
}

func (s scarce) available(held int) (int, error) { return s.bytes - held, nil }

func TestListsArePrunedIfThereIsRoom(t *testing.T) {
	sys, err := water.Choose(5184, 0.9).Build()
	if err != nil {
		t.Fatal(err)
	}
	run := func(bytes int) (e *gpuEngine, listed, kept int32) {
		patch := &engine.Patch{Parts: make([]engine.Part, 1)}
		home := &patch.Parts[0].Home
		for i, x := range sys.X {
			home.X, home.V = append(home.X, engine.PointOf(x)), append(home.V, engine.Point{})
			if i%3 == 0 {
				home.ID = append(home.ID, int32(i))
			}
		}
		e = openFrozen(t, &sys.Topology, sys.Box, 0.9)
		e.device = scarce{e.device, bytes}
		e.Export(patch, nil)
		if err := errors.Join(e.Load(patch), e.Search(engine.Lists{Pruning: engine.Pruning{PruneSteps: 4}}), e.Advance(2)); err != nil {
			t.Fatal(err)
		}
		e.read(engine.Bytes(unsafe.Slice(&listed, 1)), &e.ends, 0, false)
		e.read(engine.Bytes(unsafe.Slice(&kept, 1)), &e.kept, 0, false)
		return e, listed, kept
	}
	roomy, listed, kept := run(1 << 30)
	if kept < listed*2/3 || kept > listed*9/10 {
		t.Errorf("%d of %d entries are kept", kept, listed)
	}
	if tight, _, _ := run(roomy.held() - roomy.prunedLists.bytes/2); tight.age != 0 || roomy.age != 2 {
		t.Errorf("the pruned lists are %d steps old with room for them, and %d without", roomy.age, tight.age)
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
