package system

import (
	"math"
	"math/rand/v2"
)

// Neighbours estimates how many atoms lie within some distance of an atom, on average.
// Unlike the box's density, that holds for a droplet or a slab too. It tries about as
// many pairs as there are atoms, and is within a few percent in a liquid.
func (s *System) Neighbours(distance float64) float64 {
	atoms := float64(len(s.X))
	rng := rand.New(rand.NewPCG(1, 1))
	sample := make([]Vec, int(min(2*math.Sqrt(atoms)+200, atoms)))
	for i := range sample { // one from each stretch of the input, so that none comes twice
		first, end := i*len(s.X)/len(sample), (i+1)*len(s.X)/len(sample)
		sample[i] = s.X[first+rng.IntN(end-first)]
	}
	var tried, near float64
	b := &s.Box
	for i, a := range sample {
		tried += float64(i)
		for k := range sample[:i] {
			if z := a[2] - sample[k][2]; math.Abs(z-b[2][2]*math.RoundToEven(z/b[2][2])) >= distance { // quicker, and enough for most
				continue
			}
			if d := b.Nearest(a.Sub(sample[k])); d.Dot(d) < distance*distance {
				near++
			}
		}
	}
	return (atoms - 1) * near / max(tried, 1)
}
