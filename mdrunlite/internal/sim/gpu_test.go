package sim

import (
	"errors"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/mpihw/mpihw/internal/driver/cuda"
	"github.com/mpihw/mpihw/internal/driver/opencl"
	"github.com/mpihw/mpihw/internal/testkit/testenv"
	"github.com/mpihw/mpihw/mdrunlite/internal/reference"
	"github.com/mpihw/mpihw/mdrunlite/internal/system"
	"github.com/mpihw/mpihw/mdrunlite/internal/water"
)

// allEngines lists the CPU engines and OpenCL on PoCL or, with MPIHW_TEST_GPU
// set, CUDA and OpenCL on the first GPU.
func allEngines(t *testing.T) []hardware {
	t.Helper()
	return append(cpuEngines(), gpuEngines(t)...)
}

// holdContext spares each engine the second that it takes to open the card.
var holdContext = sync.OnceValues(func() (*cuda.Context, error) { return cuda.Open(0) })

func gpuEngines(t *testing.T) []hardware {
	t.Helper()
	var engines []hardware
	wanted := uint64(opencl.TypeCPU)
	if os.Getenv("MPIHW_TEST_GPU") != "" {
		engines, wanted = []hardware{{name: "cuda", gpu: &GPU{}}}, opencl.TypeGPU
		if _, err := holdContext(); err != nil {
			t.Fatal(err)
		}
	} else {
		testenv.PoCLICD(t)
	}
	platforms, err := opencl.Platforms()
	for _, platform := range platforms {
		devices, _ := platform.Devices() // a platform may have none
		for _, device := range devices {
			if device.Number(opencl.DeviceType)&wanted != 0 {
				return append(engines, hardware{name: "opencl", gpu: &GPU{CUDAOrdinal: -1, OpenCL: device}})
			}
		}
	}
	t.Fatalf("no OpenCL device: %v", err)
	return nil
}

// The kernels cannot wrap a list around a box that is thinner than its radius.
func thinBox() (*system.System, Options) {
	const molecules = 10
	sys := &system.System{Topology: water.Topology(molecules), Box: system.Box{{0.34, 0, 0}, {0, 0.34, 0}, {0, 0, 3}}}
	for i := range molecules {
		z := 0.3 * float64(i)
		sys.X = append(sys.X, system.Vec{0.1, 0.1, z}, system.Vec{0.2, 0.1, z}, system.Vec{0.0667, 0.1943, z})
	}
	sys.DrawVelocities(300)
	return sys, Options{Physics: system.Physics{Cutoff: 0.17}, Dt: 0.002}
}

func TestRankWhoseGPUFailsFallsBack(t *testing.T) {
	sys, o := thinBox()
	engines := []hardware{fastest(), gpuEngines(t)[0]}
	engines[1].mayFallBack = true
	err := simulate(sys, o, engines, func(s *Simulation) error {
		if fellBack := s.Fallback() != nil; fellBack != (s.comm.Rank() == 1) {
			t.Errorf("rank %d: fallback %v", s.comm.Rank(), s.Fallback())
		}
		return errors.Join(s.Constrain(), s.Advance(10), compareWithReference(t, s, sys, 1e-4))
	})
	if err != nil {
		t.Error(err)
	}

	o.RequireGPU = true
	if err := simulate(sys, o, engines, func(*Simulation) error { return nil }); err == nil || !strings.Contains(err.Error(), "too thin") {
		t.Errorf("with the GPU required: %v", err)
	}
}

func TestGPURunsRepeatExactly(t *testing.T) {
	sys := waterBox(t, 1500)
	for _, h := range gpuEngines(t) {
		var runs [2][]system.Vec
		for i := range runs {
			err := simulate(sys, Options{Physics: system.Physics{Cutoff: 0.9}, Dt: 0.002}, []hardware{h}, func(s *Simulation) (err error) {
				err = errors.Join(s.Constrain(), s.Advance(70))
				if err == nil {
					runs[i], _, err = s.State()
				}
				return err
			})
			if err != nil {
				t.Fatal(err)
			}
		}
		if !slices.Equal(runs[0], runs[1]) {
			t.Errorf("%s: two runs differ", h.name)
		}
	}
}

// Steps have kernels of their own, which only the velocities show at work. Kinds come in another order than their types.
func TestEachGPUKernelTakesTheCPUsSteps(t *testing.T) {
	gas, other, ghost := looseAtom("gas", bigType, 0, 40), looseAtom("other", smallType, 0, 20), looseAtom("ghost", bareType, 0, 20)
	cation, anion := looseAtom("cation", bigType, 0.3, 23), looseAtom("anion", smallType, -0.3, 35)
	simple, twins := rigid("simple", bareType, 0.4, 0, allExcluded), rigid("twins", smallType, 0.3, 0, allExcluded)
	for i, molecules := range [][]system.Molecule{
		{gas}, {other, gas}, {other, ghost, gas}, {other, ghost, gas, looseAtom("light", bigType, 0, 20)}, {anion, cation}, {cation, anion, other},
		{twins}, {simple, cation, gas}, {twins, anion, other},
		{gas, simple}, {cation, anion, simple}, {simple, twins, rigid("simple too", bareType, 0.2, 0, allExcluded), rigid("twins too", smallType, 0.1, 0, allExcluded)},
	} {
		sys := scatter(rand.New(rand.NewPCG(uint64(i), 2)), molecules, func(places int) int { return places * 3 / 5 })
		for _, h := range gpuEngines(t) {
			takesTheCPUsSteps(t, sys, slices.Repeat([]hardware{h}, 1+2*(i%2)))
		}
	}
}

// grid returns atoms of a type at exactly even distances, so that many of those are equal.
func grid(atomType, side int, spacing float64) *system.System {
	sys := scatter(rand.New(rand.NewPCG(1, 2)), nil, nil)
	edge := float64(side) * spacing
	sys.Box = system.Box{{edge, 0, 0}, {0, edge, 0}, {0, 0, edge}}
	for i := range side * side * side {
		sys.X = append(sys.X, system.Vec{float64(i % side), float64(i / side % side), float64(i / side / side)}.Scale(spacing))
	}
	sys.Blocks = []system.Block{{Molecule: looseAtom("atom", atomType, 0, 40), Count: len(sys.X)}}
	sys.DrawVelocities(300)
	return sys
}

// The members of a bundle lie far apart at the end of a row, and everywhere in a thin gas.
func TestBundlesHoldEachPairOnce(t *testing.T) {
	for _, spacing := range []float64{0.375, 0.5, 0.75} {
		sys := grid(bigType, 7, spacing)
		sys.X[0][0] += 0.0625 // or no atom would feel a force
		for _, h := range gpuEngines(t) {
			runAndCompare(t, sys, Options{Physics: system.Physics{Cutoff: 0.9}, Frozen: true}, []hardware{h}, 1)
		}
	}
}

func TestOnlyAtomsWithoutForcesMayMeetOnAGPU(t *testing.T) {
	for _, h := range gpuEngines(t) {
		ghosts, clash := grid(bareType, 5, 0.4), grid(bigType, 5, 0.4)
		ghosts.X[1], clash.X[1] = ghosts.X[0].Add(system.Vec{0.001, 0, 0}), clash.X[0]
		takesTheCPUsSteps(t, ghosts, []hardware{h})
		err := simulate(clash, Options{Physics: system.Physics{Cutoff: 0.9}, Frozen: true}, []hardware{h}, func(s *Simulation) error {
			_, err := s.Potential()
			return err
		})
		if !errors.Is(err, ErrBlownUp) {
			t.Errorf("%s: two atoms in one place give %v", h.name, err)
		}
	}
}

func takesTheCPUsSteps(t *testing.T, sys *system.System, engines []hardware) {
	t.Helper()
	var velocities [2][]system.Vec
	for i, engines := range [][]hardware{engines, {fastest()}} {
		err := simulate(sys, Options{Physics: system.Physics{Cutoff: 0.9, EpsilonRF: 78}, Dt: 0.001}, engines, func(s *Simulation) error {
			err := errors.Join(s.Constrain(), s.Advance(10))
			_, v, stateErr := s.State()
			if s.comm.Rank() == 0 {
				velocities[i] = v
			}
			return errors.Join(err, stateErr)
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	tolerance := 1e-6
	if sys.DegreesOfFreedom() < 3*len(sys.X)-3 { // constraints turn the rounding of positions into velocity
		tolerance = 1e-4
	}
	if deviation := reference.Deviation(velocities[0], velocities[1]); !(deviation < tolerance) {
		t.Errorf("%s: the velocities are off by %.2g", describe(sys, engines), deviation)
	}
}
