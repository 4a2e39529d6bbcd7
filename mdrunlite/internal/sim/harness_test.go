package sim

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/mpihw/mpihw/cpu"
	"github.com/mpihw/mpihw/internal/inproc"
	"github.com/mpihw/mpihw/mdrunlite/internal/reference"
	"github.com/mpihw/mpihw/mdrunlite/internal/system"
	"github.com/mpihw/mpihw/mdrunlite/internal/water"
	"github.com/mpihw/mpihw/mpinode"
)

// hardware is an engine for one rank.
type hardware struct {
	name        string
	simd        cpu.SIMD
	threads     int
	gpu         *GPU
	mayFallBack bool
}

func cpuEngines() []hardware {
	var all []hardware
	for _, simd := range cpu.BestSIMD().Included() {
		all = append(all, hardware{name: simd.String(), simd: simd, threads: 1})
	}
	return append(all, hardware{name: "threads", simd: cpu.BestSIMD(), threads: 3})
}

func fastest() hardware { return hardware{name: "cpu", simd: cpu.BestSIMD(), threads: 1} }

// simulate runs body on a rank for each engine, and returns the first error.
func simulate(sys *system.System, o Options, engines []hardware, body func(*Simulation) error) error {
	return inproc.Run(len(engines), func(comm mpinode.Comm) error {
		o, h := o, engines[comm.Rank()]
		o.SIMD, o.Threads, o.GPU = h.simd, h.threads, h.gpu
		o.RequireGPU = o.RequireGPU || !h.mayFallBack
		s, err := Start(comm, sys, o)
		if err != nil {
			return err
		}
		defer s.Close()
		return body(s)
	})
}

// compareWithReference checks the forces and energies of the current step.
func compareWithReference(t *testing.T, s *Simulation, sys *system.System, tolerance float64) error {
	forces, energies, err := s.Forces()
	if err != nil {
		return err
	}
	now := *sys
	now.X, now.V, err = s.State()
	if err != nil || s.comm.Rank() != 0 {
		return err
	}
	for i, x := range now.X {
		if d := sys.Box.Nearest(x.Sub(sys.X[i])).Norm(); s.model.Frozen && !(d < 1e-5) {
			t.Errorf("frozen atom %d has moved by %g nm", i+1, d)
			break
		}
	}
	wantForces, want := reference.Forces(&now, s.model.Physics)
	deviation := reference.Deviation(forces, wantForces)
	t.Logf("step %d, %+v: forces off by %.2g", s.step, s.schedule, deviation)
	if !(deviation <= tolerance) {
		t.Errorf("step %d: forces off by %.2g, more than %g", s.step, deviation, tolerance)
	}
	scale := math.Abs(want.LJ) + math.Abs(want.Coulomb)
	if !(math.Abs(energies.LJ-want.LJ)+math.Abs(energies.Coulomb-want.Coulomb) <= tolerance*scale) {
		t.Errorf("step %d: energies %+v, want %+v", s.step, energies, want)
	}
	if bent := reference.RigidityError(&now); s.step > 0 && !(bent < 1e-4) {
		t.Errorf("step %d: water is off its shape by %g", s.step, bent)
	}
	return nil
}

func waterBox(t testing.TB, atoms int) *system.System {
	t.Helper()
	sys, err := water.Choose(atoms, 0.9).Build()
	if err != nil {
		t.Fatal(err)
	}
	return sys
}

// Atom types of randomSystem; the last has no Lennard-Jones.
const (
	bigType = iota
	smallType
	bareType
)

var allExcluded = [3][]int{{1, 2}, {0, 2}, {0, 1}}

// rigid returns a molecule whose outer sites' charges are some way apart.
func rigid(name string, hydrogenType int, charge, apart float64, excluded [3][]int) system.Molecule {
	return system.Molecule{Name: name, Rigid: &system.Settle{OH: 0.1, HH: 0.16}, Atoms: []system.Atom{
		{Type: bigType, Charge: -2 * charge, Mass: 16, Excluded: excluded[0]},
		{Type: hydrogenType, Charge: charge + apart/2, Mass: 1, Excluded: excluded[1]},
		{Type: hydrogenType, Charge: charge - apart/2, Mass: 1, Excluded: excluded[2]},
	}}
}

func looseAtom(name string, atomType int, charge, mass float64) system.Molecule {
	return system.Molecule{Name: name, Atoms: []system.Atom{{Type: atomType, Charge: charge, Mass: mass}}}
}

// randomSystem has a random choice of molecules, and of their numbers.
func randomSystem(rng *rand.Rand) *system.System {
	molecules := []system.Molecule{
		rigid("water", bareType, 0.42, 0.02, allExcluded),
		rigid("weak water", bareType, 0.2, 0.02, [3][]int{{1, 2}, {0}, {0}}),
		rigid("water with LJ on hydrogen", smallType, 0.4, 0.02, allExcluded),
		looseAtom("noble gas", bigType, 0, 40),
		looseAtom("ion", bigType, 0.3, 23),
		{Name: "dimer", Atoms: []system.Atom{
			{Type: bigType, Charge: 0.2, Mass: 12, Excluded: []int{1}},
			{Type: smallType, Charge: -0.2, Mass: 12, Excluded: []int{0}},
		}},
	}
	rng.Shuffle(len(molecules), func(i, j int) { molecules[i], molecules[j] = molecules[j], molecules[i] })
	return scatter(rng, molecules[:1+rng.IntN(4)], func(places int) int { return 1 + rng.IntN(places*3/4) })
}

// scatter puts molecules on a jittered lattice in a random reduced box, some of them several
// boxes away. Each kind takes some of the places that are left.
func scatter(rng *rand.Rand, molecules []system.Molecule, some func(places int) int) *system.System {
	sys := &system.System{}
	sigmas, epsilons := []float64{0.31, 0.08, 0}, []float64{0.65, 0.2, 0}
	for a := range sigmas {
		sys.LJ = append(sys.LJ, nil)
		for b := range sigmas {
			s6, e := math.Pow((sigmas[a]+sigmas[b])/2, 6), math.Sqrt(epsilons[a]*epsilons[b])
			sys.LJ[a] = append(sys.LJ[a], system.LJ{C6: 4 * e * s6, C12: 4 * e * s6 * s6})
		}
	}
	const spacing = 0.42
	var n [3]int
	for d := range n {
		n[d] = 7 + rng.IntN(3)
		sys.Box[d][d] = spacing * float64(n[d])
	}
	if rng.IntN(2) == 0 {
		sys.Box[1][0], sys.Box[2][0], sys.Box[2][1] = spacing*float64(rng.IntN(7)-3), spacing*float64(rng.IntN(7)-3), spacing*float64(rng.IntN(7)-3)
	}
	places := rng.Perm(n[0] * n[1] * n[2])
	random := func() system.Vec { return system.Vec{rng.NormFloat64(), rng.NormFloat64(), rng.NormFloat64()} }
	for _, m := range molecules {
		count := some(len(places))
		sys.Blocks = append(sys.Blocks, system.Block{Molecule: m, Count: count})
		for _, p := range places[:count] {
			centre := system.Vec{float64(p % n[0]), float64(p / n[0] % n[1]), float64(p / n[0] / n[1])}.Scale(spacing).Add(random().Scale(0.015))
			axis := random()
			side := axis.Cross(random())
			axis, side = axis.Scale(0.06/axis.Norm()), side.Scale(0.08/side.Norm())
			for _, arm := range []system.Vec{{}, axis.Add(side), axis.Sub(side)}[:len(m.Atoms)] {
				sys.X = append(sys.X, centre.Add(arm).Add(sys.Box[rng.IntN(3)].Scale(float64(rng.IntN(5)-2))))
			}
		}
		places = places[count:]
		if len(places) < 2 {
			break
		}
	}
	sys.DrawVelocities(300)
	return sys
}

func describe(sys *system.System, engines []hardware) string {
	var parts []string
	for _, b := range sys.Blocks {
		parts = append(parts, fmt.Sprint(b.Count, " ", b.Molecule.Name))
	}
	for h := range slices.Values(engines) {
		parts = append(parts, h.name)
	}
	return fmt.Sprintf("%q in %v", parts, sys.Box)
}
