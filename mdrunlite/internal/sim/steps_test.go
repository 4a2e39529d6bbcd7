package sim

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/mpihw/mpihw/mdrunlite/internal/system"
	"github.com/mpihw/mpihw/mdrunlite/internal/water"
)

// sparseArgon is n^3 atoms at rest, beyond each other's cut-off.
func sparseArgon(n int) *system.System {
	const spacing, sigma, epsilon = 1.5, 0.3405, 0.996
	sys := &system.System{}
	sys.LJ = [][]system.LJ{{{C6: 4 * epsilon * math.Pow(sigma, 6), C12: 4 * epsilon * math.Pow(sigma, 12)}}}
	sys.Blocks = []system.Block{{Count: n * n * n, Molecule: system.Molecule{Name: "argon", Atoms: []system.Atom{{Mass: 39.95}}}}}
	for i := range n * n * n {
		place := system.Vec{float64(i/n/n) + 0.5, float64(i/n%n) + 0.5, float64(i%n) + 0.5}
		sys.X, sys.V = append(sys.X, place.Scale(spacing)), append(sys.V, system.Vec{})
	}
	for d := range sys.Box {
		sys.Box[d][d] = spacing * float64(n)
	}
	return sys
}

// onEnginesAndRanks runs body on each engine, alone and on two ranks.
func onEnginesAndRanks(t *testing.T, sys *system.System, o Options, body func(*testing.T, *Simulation) error) {
	t.Helper()
	for _, h := range allEngines(t) {
		for _, n := range []int{1, 2} {
			t.Run(fmt.Sprint(h.name, "/", n), func(t *testing.T) {
				if err := simulate(sys, o, slices.Repeat([]hardware{h}, n), func(s *Simulation) error { return body(t, s) }); err != nil {
					t.Fatal(err)
				}
			})
		}
	}
}

// The atom hands its speed down a row of others, across the domains' borders.
func TestFastAtomKeepsItsEnergy(t *testing.T) {
	sys := sparseArgon(12)
	sys.V[0] = system.Vec{0, 0, 15}
	onEnginesAndRanks(t, sys, Options{Physics: system.Physics{Cutoff: 1}, Dt: 0.001}, func(t *testing.T, s *Simulation) error {
		err := errors.Join(s.Constrain(), s.Advance(585)) // between two collisions
		potential, kinetic, energyErr := s.Energies()
		// Rounding the positions in a collision is worth about 0.1 kJ/mol.
		if total, want := potential.LJ+kinetic, 39.95*15*15/2; !(math.Abs(total-want) < 0.3) {
			t.Errorf("the total energy is %g, want %g", total, want)
		}
		return errors.Join(err, energyErr)
	})
}

// A heavy atom drifts into a light one's cut-off, and repels it so hard that it is
// shot off in the middle of a list's life, at an atom beyond the border at z = 6.
func TestAtomThatBecomesFastMeetsItsPartners(t *testing.T) {
	const light, heavy, idle, c12, dt, steps = 40, 4000, 2000, 60000, 0.001, 146
	atoms := func(count, atomType int, mass float64) system.Block {
		return system.Block{Count: count, Molecule: system.Molecule{Name: fmt.Sprint(count), Atoms: []system.Atom{{Type: atomType, Mass: mass}}}}
	}
	for _, up := range []float64{1, -1} { // half of a halo has a direction
		sys := &system.System{Box: system.Box{{6, 0, 0}, {0, 6, 0}, {0, 0, 12}}}
		sys.LJ = [][]system.LJ{{{}, {C12: c12}}, {{C12: c12}, {}}} // like atoms ignore each other
		sys.Blocks = []system.Block{atoms(1, 0, light), atoms(2, 1, heavy), atoms(idle, 0, light)}
		sys.X = []system.Vec{{3, 3, 6 - 1.25*up}, {3, 3, 6 - 2.26195*up}, {3, 3, 6 + 0.05*up}}
		sys.V = make([]system.Vec, 3+idle)
		sys.V[1][2] = 0.1 * up
		for i := range idle { // they keep the temperature down, and the border in its place
			sys.X = append(sys.X, system.Vec{0.5 * float64(i%4), 0.6 * float64(i/4%10), 0.24 * float64(i/40)})
		}

		want, v := slices.Clone(sys.X[:3]), slices.Clone(sys.V[:3])
		for range steps {
			for j := 1; j < 3; j++ {
				if d := want[0][2] - want[j][2]; math.Abs(d) < 1 {
					kick := dt * 12 * c12 * math.Pow(d, -13)
					v[0][2], v[j][2] = v[0][2]+kick/light, v[j][2]-kick/heavy
				}
			}
			for i := range want {
				want[i][2] += dt * v[i][2]
			}
		}

		onEnginesAndRanks(t, sys, Options{Physics: system.Physics{Cutoff: 1}, Dt: dt}, func(t *testing.T, s *Simulation) error {
			err := errors.Join(s.Constrain(), s.Advance(steps))
			x, _, stateErr := s.State()
			for i := range min(len(x), len(want)) {
				if !(x[i].Sub(want[i]).Norm() < 3e-4) {
					t.Errorf("atom %d is at %v, want %v", i+1, x[i], want[i])
				}
			}
			return errors.Join(err, stateErr)
		})
	}
}

func TestFastWaterMeetsItsPartners(t *testing.T) {
	sys := waterBox(t, 1500)
	for i := range sys.X[3:] { // the first molecule flies at the rest through a vacuum
		sys.X[3+i][2] += 4
	}
	sys.Box[2][2] = 12
	for site, x := range []system.Vec{{1, 1, 2.4}, {1.1, 1, 2.4}, {0.9667, 1.0943, 2.4}} {
		sys.X[site], sys.V[site] = x, system.Vec{0, 0, 12}
	}
	onEnginesAndRanks(t, sys, Options{Physics: system.Physics{Cutoff: 0.9}, Dt: 0.002}, func(t *testing.T, s *Simulation) error {
		return errors.Join(s.Constrain(), s.Advance(47), compareWithReference(t, s, sys, 1e-4))
	})
}

func TestThermalRunTakesNoStepBack(t *testing.T) {
	sys := waterBox(t, 1500)
	err := simulate(sys, Options{Physics: system.Physics{Cutoff: 0.9}, Dt: 0.002}, []hardware{fastest(), fastest()}, func(s *Simulation) error {
		err := s.Constrain()
		for s.step < 500 && err == nil {
			err = s.Advance(5)
			if s.schedule != s.thermal {
				return fmt.Errorf("step %d is on the schedule %+v", s.step, s.schedule)
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestListsLengthenOnceTheFastMoleculeHasSlowed(t *testing.T) {
	sys := waterBox(t, 1500)
	sys.V[0], sys.V[1], sys.V[2] = system.Vec{6, 0, 0}, system.Vec{6, 0, 0}, system.Vec{6, 0, 0}
	err := simulate(sys, Options{Physics: system.Physics{Cutoff: 0.9}, Dt: 0.001}, []hardware{fastest()}, func(s *Simulation) error {
		err := errors.Join(s.Constrain(), s.Advance(1))
		if s.schedule.SpeedLimit < 6 {
			t.Errorf("the first schedule is %+v", s.schedule)
		}
		err = errors.Join(err, s.Advance(600))
		if s.schedule != s.thermal {
			t.Errorf("the last schedule is %+v, want %+v", s.schedule, s.thermal)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

// spinningWater is a molecule that spins about its centre of mass, so its oxygen is slow.
// Each hydrogen swings into the cut-off of an ion and out again, faster than pruning allows for.
func spinningWater(ionX float64) *system.System {
	const radiansPerPs = 200
	sys := sparseArgon(12) // it keeps the temperature down
	sys.LJ = [][]system.LJ{{{}, {}}, {{}, {}}}
	ion := system.Molecule{Name: "ion", Atoms: []system.Atom{{Charge: 1, Mass: 1000}}}
	sys.Blocks = append(sys.Blocks, system.Block{Molecule: ion, Count: 3}, water.Topology(1).Blocks[0])
	for _, y := range []float64{9, 6, 3} { // as many as water has atoms, so that a border can part them
		sys.X, sys.V = append(sys.X, system.Vec{ionX, y, 3}), append(sys.V, system.Vec{})
	}
	for _, arm := range []system.Vec{{-0.00646, 0, 0}, {0.05127, 0.08165, 0}, {0.05127, -0.08165, 0}} {
		sys.X, sys.V = append(sys.X, arm.Add(system.Vec{ionX + 1.06, 3, 3})), append(sys.V, system.Vec{0, 0, radiansPerPs}.Cross(arm))
	}
	return sys
}

func compareEachStep(t *testing.T, s *Simulation, sys *system.System) error {
	err := s.Constrain()
	for s.step < 32 && err == nil {
		err = errors.Join(s.Advance(1), compareWithReference(t, s, sys, 1e-4))
	}
	// Vector kernels keep a row's only partner whatever its distance, so their forces alone would not tell.
	if s.schedule.PruneSteps > 0 {
		t.Errorf("the lists are still pruned: %+v", s.schedule)
	}
	return err
}

func TestSpinningWaterMeetsItsPartners(t *testing.T) {
	sys := spinningWater(2)
	onEnginesAndRanks(t, sys, Options{Physics: system.Physics{Cutoff: 1}, Dt: 0.001}, func(t *testing.T, s *Simulation) error {
		return compareEachStep(t, s, sys)
	})
}

// Its energy is too small a part of the whole to tell, and its oxygen is slow.
func TestOneSpinningMoleculeEndsAGPUsPruning(t *testing.T) {
	sys := waterBox(t, 5184)
	sys.V[1] = sys.X[1].Sub(sys.X[0]).Cross(sys.X[2].Sub(sys.X[0])).Scale(2000)
	sys.V[2] = sys.V[1].Scale(-1)
	for _, h := range gpuEngines(t) {
		err := simulate(sys, Options{Physics: system.Physics{Cutoff: 0.9}, Dt: 0.0005}, []hardware{h}, func(s *Simulation) error {
			err := errors.Join(s.Constrain(), s.Advance(1))
			if s.thermal.PruneSteps == 0 || s.schedule.PruneSteps > 0 {
				t.Errorf("%s: the schedule is %+v, and the thermal one %+v", h.name, s.schedule, s.thermal)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

// A GPU does not prune a gas with a little water, so a CPU beside it must not count on that.
func TestWaterThatSpinsOnAGPUMeetsAnIonOnTheCPU(t *testing.T) {
	sys := spinningWater(4)
	o := Options{Physics: system.Physics{Cutoff: 1}, Dt: 0.001, Grid: [3]int{2, 1, 1}}
	err := simulate(sys, o, []hardware{{threads: 1}, gpuEngines(t)[0]}, func(s *Simulation) error {
		const loose, rigid = 0, 1
		parts, ion := s.domain.Patch.Parts, int32(len(sys.X)-4)
		if s.comm.Rank() == 0 && (len(parts[rigid].Home.ID) > 0 || !slices.Contains(parts[loose].Home.ID, ion)) {
			t.Error("no border lies between the two")
		}
		return compareEachStep(t, s, sys)
	})
	if err != nil {
		t.Fatal(err)
	}
}
