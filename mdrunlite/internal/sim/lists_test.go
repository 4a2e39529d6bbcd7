package sim

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestDepthMomentAgreesWithSampling(t *testing.T) {
	const gap, spread, samples = 0.08, 0.03, 400_000
	rng := rand.New(rand.NewPCG(1, 1))
	for _, arms := range [][]float64{nil, {0.1}, {0.1, 0.06}} {
		for n, factorial := range map[int]float64{1: 1, 2: 2, 3: 6} {
			sum := 0.0
			for range samples {
				depth := spread*rng.NormFloat64() - gap
				for _, arm := range arms {
					depth += arm * (2*rng.Float64() - 1)
				}
				sum += math.Pow(max(depth, 0), float64(n)) / factorial
			}
			if got, want := depthMoment(n, gap, spread, arms), sum/samples; math.Abs(got/want-1) > 0.25 {
				t.Errorf("moment %d with arms %v is %g, and %g by sampling", n, arms, got, want)
			}
		}
	}
}
