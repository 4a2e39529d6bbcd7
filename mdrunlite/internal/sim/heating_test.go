package sim

import (
	"errors"
	"fmt"
	"testing"

	"github.com/mpihw/mpihw/cpu"
	"github.com/mpihw/mpihw/mdrunlite/internal/input"
	"github.com/mpihw/mpihw/mdrunlite/internal/system"
)

// packedWater is at 10 K, and at 700 K ten steps later.
func packedWater(t *testing.T) *system.System {
	t.Helper()
	in, err := input.Files{Coordinates: "../../testdata/cases/packed.gro", Topology: "../../testdata/cases/packed.top"}.Read()
	if err != nil {
		t.Fatal(err)
	}
	return in.System
}

// The portable kernel is the strictest, as it computes no far partner to fill a vector.
func TestForcesAreRightAtEveryStepOfAStartThatHeatsUp(t *testing.T) {
	sys := packedWater(t)
	for _, ranks := range [][]hardware{{{simd: cpu.NoSIMD, threads: 1}}, {fastest(), fastest()}, gpuEngines(t)[:1]} {
		err := simulate(sys, Options{Physics: system.Physics{Cutoff: 1}, Dt: 0.002}, ranks, func(s *Simulation) error {
			err := s.Constrain()
			for s.step < 24 && err == nil {
				err = errors.Join(s.Advance(1), compareWithReference(t, s, sys, 3e-5))
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

// The heat comes long after the first reviews, and makes no molecule break the speed limit.
func TestHeatBetweenReviewsIsPlannedFor(t *testing.T) {
	gpu := gpuEngines(t)[0]
	for _, c := range []struct {
		factor  float32
		noticed bool
		second  hardware
	}{{1.02, false, fastest()}, {1.15, true, fastest()}, {1.02, false, gpu}, {1.15, true, gpu}} {
		t.Run(fmt.Sprint(c.factor, "/", c.second.name), func(t *testing.T) {
			o := Options{Physics: system.Physics{Cutoff: 0.9}, Dt: 0.002}
			err := simulate(waterBox(t, 5184), o, []hardware{fastest(), c.second}, func(s *Simulation) error {
				err := errors.Join(s.Constrain(), s.Advance(70))
				err = errors.Join(err, s.Advance(s.StepsToStalest()+1), s.engine.Store(false))
				velocities := s.domain.Patch.Parts[0].Home.V
				for i, v := range velocities {
					velocities[i] = [3]float32{c.factor * v[0], c.factor * v[1], c.factor * v[2]}
				}
				before := s.thermal
				err = errors.Join(err, s.redistribute(), s.Advance(1))
				if widened := s.schedule.OuterLimit > before.OuterLimit; widened != c.noticed || s.schedule != s.thermal {
					t.Errorf("the schedule went from %+v to %+v", before, s.schedule)
				}
				return err
			})
			if err != nil {
				t.Fatal(err)
			}
		})
	}
}

func TestOnlyAClearRiseIsTakenToGoOn(t *testing.T) {
	for now, want := range map[float64]float64{200: 200, 320: 320, 360: 480, 3000: 6000} {
		if got := expectedTemperature(300, now); got != want {
			t.Errorf("from 300 K to %g K: expects %g K, want %g", now, got, want)
		}
	}
}
