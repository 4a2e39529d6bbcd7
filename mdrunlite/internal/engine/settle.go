package engine

import (
	"math"

	"github.com/mpihw/mpihw/mdrunlite/internal/system"
)

// Settle holds the constants of the analytic constraint solver of Miyamoto and
// Kollman (J. Comput. Chem. 13, 952), under the paper's names.
type Settle struct {
	// From the centre of mass, the oxygen lies RA along the molecule's axis.
	// The hydrogens lie RB the other way, and RC to either side.
	RA, RB, RC float64
	// HydrogenShare is one hydrogen's share of the molecule's mass, and
	// MassRatio its mass over the oxygen's.
	HydrogenShare, MassRatio float64
}

func newSettle(g system.Settle, oxygenMass, hydrogenMass float64) Settle {
	share := hydrogenMass / (oxygenMass + 2*hydrogenMass)
	height := math.Sqrt(g.OH*g.OH - g.HH*g.HH/4)
	return Settle{
		RA: 2 * share * height, RB: (1 - 2*share) * height, RC: g.HH / 2,
		HydrogenShare: share, MassRatio: hydrogenMass / oxygenMass,
	}
}

// Bond is the distance from the oxygen to a hydrogen.
func (s *Settle) Bond() float64 { return math.Hypot(s.RA+s.RB, s.RC) }

// Constrain corrects v so that x + v dt is rigid, by forces along the bonds of
// x. It works on differences alone, so a molecule far from the origin loses no
// precision. A move too large to correct gives NaN.
func (s *Settle) Constrain(x, v *[3]system.Vec, dt float64) {
	b0, c0 := x[1].Sub(x[0]), x[2].Sub(x[0])
	b1 := b0.Add(v[1].Sub(v[0]).Scale(dt))
	c1 := c0.Add(v[2].Sub(v[0]).Scale(dt))
	a1 := b1.Add(c1).Scale(-s.HydrogenShare)
	b1, c1 = b1.Add(a1), c1.Add(a1)

	ez := b0.Cross(c0)
	ez = ez.Scale(1 / ez.Norm())
	ex := a1.Cross(ez)
	ex = ex.Scale(1 / ex.Norm())
	ey := ez.Cross(ex)
	b0x, b0y, c0x, c0y := ex.Dot(b0), ey.Dot(b0), ex.Dot(c0), ey.Dot(c0)
	b1x, b1y, c1x, c1y := ex.Dot(b1), ey.Dot(b1), ex.Dot(c1), ey.Dot(c1)

	// The constraint forces lie in the old plane, which fixes two tilts.
	sinPhi := ez.Dot(a1) / s.RA
	cosPhi := math.Sqrt(1 - sinPhi*sinPhi)
	sinPsi := ez.Dot(b1.Sub(c1)) / (2 * s.RC * cosPhi)
	b2x := -s.RC * math.Sqrt(1-sinPsi*sinPsi)
	b2y := -s.RB*cosPhi - s.RC*sinPsi*sinPhi
	c2y := -s.RB*cosPhi + s.RC*sinPsi*sinPhi

	// They exert no torque, which fixes the turn within the plane.
	alpha := b2x*(b0x-c0x) + b0y*b2y + c0y*c2y
	beta := b2x*(c0y-b0y) + b0x*b2y + c0x*c2y
	gamma := b0x*b1y - b1x*b0y + c0x*c1y - c1x*c0y
	norm := alpha*alpha + beta*beta
	sin := (alpha*gamma - beta*math.Sqrt(norm-gamma*gamma)) / norm
	cos := math.Sqrt(1 - sin*sin)

	db := ex.Scale(b2x*cos - b2y*sin - b1x).Add(ey.Scale(b2x*sin + b2y*cos - b1y)).Scale(1 / dt)
	dc := ex.Scale(-b2x*cos - c2y*sin - c1x).Add(ey.Scale(c2y*cos - b2x*sin - c1y)).Scale(1 / dt)
	v[0], v[1], v[2] = v[0].Sub(db.Add(dc).Scale(s.MassRatio)), v[1].Add(db), v[2].Add(dc)
}
