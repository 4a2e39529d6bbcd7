package gpuengine

import (
	"testing"

	"github.com/mpihw/mpihw/mdrunlite/internal/engine"
	"github.com/mpihw/mpihw/mdrunlite/internal/system"
)

func TestEachSystemHasItsStep(t *testing.T) {
	const withLJ, bare = 0, 1
	atoms := func(name string, count, atomType int, charge float64) system.Block {
		return system.Block{Count: count, Molecule: system.Molecule{Name: name, Atoms: []system.Atom{{Type: atomType, Charge: charge, Mass: 1}}}}
	}
	rigid := func(name string, centre, outer int) system.Block {
		sites := []system.Atom{{Type: centre, Mass: 16}, {Type: outer, Mass: 1}, {Type: outer, Mass: 1}}
		return system.Block{Count: 10, Molecule: system.Molecule{Name: name, Atoms: sites, Rigid: &system.Settle{OH: 0.1, HH: 0.16}}}
	}
	dimer := system.Block{Count: 1, Molecule: system.Molecule{Name: "dimer", Atoms: []system.Atom{{Excluded: []int{1}}, {Excluded: []int{0}}}}}
	ghost := atoms("ghost", 1, bare, 0)
	gas, ions, water, twins := atoms("gas", 20, withLJ, 0), atoms("ion", 2, withLJ, 1), rigid("water", withLJ, bare), rigid("twins", withLJ, withLJ)
	for _, c := range []struct {
		want   kernel
		blocks []system.Block
	}{
		{stepSimpleBundles, []system.Block{gas}},
		{stepNeutralBundles, []system.Block{ghost}},
		{stepSalt, []system.Block{gas, ions}},
		{stepGeneralBundles, []system.Block{gas, ions, ghost}},
		{stepTwoGases, []system.Block{gas, ghost}},
		{stepThreeGases, []system.Block{gas, ghost, atoms("third", 1, withLJ, 0)}},
		{stepGeneralAtoms, []system.Block{gas, dimer}},
		{stepSimpleRigid, []system.Block{water}},
		{stepSimpleSolution, []system.Block{dimer, water, ions}},
		{stepTwinSolution, []system.Block{twins}},
		{stepTwinSolution, []system.Block{twins, ions}},
		{stepMixture, []system.Block{water, gas}},
		{stepMixture, []system.Block{water, twins}},
		{stepMixture, []system.Block{rigid("bare centre", bare, withLJ)}},
	} {
		topology := system.Topology{Blocks: c.blocks, LJ: [][]system.LJ{{{C6: 1e-3, C12: 1e-6}, {}}, {{}, {}}}}
		m, err := engine.NewModel(&topology, system.Box{{3, 0, 0}, {0, 3, 0}, {0, 0, 3}}, system.Physics{Cutoff: 1})
		if err != nil {
			t.Fatal(err)
		}
		if got := kernelsFor(m).step; got != c.want {
			t.Errorf("%+v takes %s, not %s", c.blocks, kernelNames[got], kernelNames[c.want])
		}
	}
}
