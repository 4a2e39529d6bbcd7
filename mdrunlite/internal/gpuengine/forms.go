package gpuengine

import (
	"math"
	"slices"

	"github.com/mpihw/mpihw/mdrunlite/internal/engine"
	"github.com/mpihw/mpihw/mdrunlite/internal/system"
)

// kernels/data.h explains the forms, and the laws that each needs.

// suited are the kernels for a system, and the number of movers that share a list in them.
type suited struct {
	// prune is step if there is none that prunes.
	step, prune, evaluate, search kernel
	members                       int32
}

func (k suited) canPrune() bool { return k.prune != k.step }

func (k suited) listsFor(movers int32) int32 { return (movers + k.members - 1) / k.members }

func kernelsFor(m *engine.Model) suited {
	solvent := &m.Species[solventOf(m)]
	form, pure := formOf(m, solvent, solvent), len(m.Species) == 1
	isSolution := len(m.Species) == 2 && m.Species[1-solventOf(m)].Sites == 1 && m.Units() < 2*solvent.Count
	switch {
	case solvent.Sites == 1 && solvent.Excludes:
		return suited{stepGeneralAtoms, stepGeneralAtoms, evaluate, search, 1}
	case solvent.Sites == 1:
		step := stepOfBundles(m, form)
		return suited{step, step, evaluateBundles, searchBundles, bundle}
	case form == simple && pure:
		return suited{stepSimpleRigid, pruneSimpleRigid, evaluate, search, 1}
	case form == simple && isSolution:
		return suited{stepSimpleSolution, pruneSimpleSolution, evaluate, search, 1}
	case form == twins && (pure || isSolution):
		return suited{stepTwinSolution, pruneTwinSolution, evaluate, search, 1}
	}
	return suited{stepMixture, stepMixture, evaluate, search, 1}
}

func stepOfBundles(m *engine.Model, form int32) kernel {
	charged := slices.ContainsFunc(m.Kinds, func(k engine.Kind) bool { return k.Charge != 0 })
	switch {
	case form == simple:
		return stepSimpleBundles
	case charged && len(m.Kinds) == 2:
		return stepSalt
	case charged:
		return stepGeneralBundles
	case len(m.Kinds) == 2:
		return stepTwoGases
	case len(m.Kinds) == 3:
		return stepThreeGases
	}
	return stepNeutralBundles
}

// solventOf returns the first species of molecules, or else that of the loose atoms.
func solventOf(m *engine.Model) int {
	return max(slices.IndexFunc(m.Species, func(s engine.Species) bool { return s.Sites > 1 }), 0)
}

func formOf(m *engine.Model, a, b *engine.Species) int32 {
	hasTwins := func(s *engine.Species) bool {
		kinds := m.Kinds[s.FirstKind:]
		return s.Sites > 1 && kinds[1].Type == kinds[2].Type && kinds[1].Charge == kinds[2].Charge
	}
	laws := lawsBetween(m, a, b)
	// Both forms divide by C12, and the quotients must stay far within a float32.
	lacksC12 := func(l law) bool { return l.c12 < 1e-20 }
	switch {
	case a.Sites != b.Sites || a.Sites > 1 && (!hasTwins(a) || !hasTwins(b)):
	case a.Simple && b.Simple && !lacksC12(laws[0]):
		return simple
	case a.Sites > 1 && !slices.ContainsFunc(laws[:], lacksC12):
		return twins
	}
	return general
}

func lawOf(m *engine.Model, a, b int) law {
	k, _ := m.ReactionField()
	charges, lj := system.CoulombConstant*m.Kinds[a].Charge*m.Kinds[b].Charge, m.LJ[m.Kinds[a].Type][m.Kinds[b].Type]
	return law{float32(charges), float32(2 * k * charges), float32(6 * lj.C6), float32(12 * lj.C12)}
}

func lawsBetween(m *engine.Model, a, b *engine.Species) (laws fixedLaws) {
	for i := range laws {
		laws[i] = lawOf(m, a.FirstKind+min(i/2, a.Sites-1), b.FirstKind+min(i%2, b.Sites-1))
	}
	return laws
}

func fixedLawsOf(m *engine.Model, a, b *engine.Species) fixedLaws {
	k, _ := m.ReactionField()
	laws, form := lawsBetween(m, a, b), formOf(m, a, b)
	for i, l := range laws {
		if form == simple && i > 0 {
			laws[i] = law{field: float32(2 * k), c12: l.charges}
		} else if form != general {
			laws[i] = law{l.charges / l.c12, l.field / l.c12, l.c6 / l.c12, l.c12}
		}
	}
	return laws
}

// lawsFor returns those that a step looks up: of each pair of species, or in a solution of each kind.
func lawsFor(m *engine.Model, step kernel) (laws []law) {
	if step == stepSimpleSolution || step == stepTwinSolution {
		centre := m.Species[solventOf(m)].FirstKind
		for k := range m.Kinds {
			laws = append(laws, lawOf(m, k, centre), lawOf(m, k, centre+1))
		}
		return laws
	}
	for _, a := range m.Species {
		for _, b := range m.Species {
			fixed := fixedLawsOf(m, &a, &b)
			laws = append(laws, fixed[:]...)
		}
	}
	return laws
}

// tables returns the kinds, their exclusions and the Lennard-Jones table.
func tables(m *engine.Model) (kinds []kind, exclusions []int32, table [][2]float32) {
	for _, k := range m.Kinds {
		kinds = append(kinds, kind{
			charge: float32(k.Charge * math.Sqrt(system.CoulombConstant)), inverseMass: float32(k.InverseMass()),
			atomType: int32(k.Type), firstExclusion: int32(len(exclusions)),
		})
		exclusions = append(exclusions, k.Excluded...)
	}
	for _, lj := range slices.Concat(m.LJ...) {
		table = append(table, [2]float32{float32(6 * lj.C6), float32(12 * lj.C12)})
	}
	return append(kinds, kind{firstExclusion: int32(len(exclusions))}), exclusions, table
}
