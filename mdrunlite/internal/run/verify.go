package run

import (
	"fmt"

	"github.com/mpihw/mpihw/mdrunlite/internal/reference"
	"github.com/mpihw/mpihw/mdrunlite/internal/system"
)

// Tolerance is the largest relative error that a Verdict accepts.
const Tolerance = 1e-4

// Verdict compares an engine with the reference.
type Verdict struct {
	// Step is the step that was compared.
	Step int `json:"step"`
	// Forces is |f - ref| / |ref|.
	Forces float64 `json:"forces"`
	// Rigidity is the worst relative error of a distance in rigid water. It is 0
	// where nothing was constrained.
	Rigidity float64 `json:"rigidity"`
}

// Verify judges an engine's forces at the positions of s.
func Verify(s *system.System, p system.Physics, forces []system.Vec, constrained bool) Verdict {
	v := Verdict{Forces: reference.Compare(s, p, forces)}
	if constrained {
		v.Rigidity = reference.RigidityError(s)
	}
	return v
}

// Err is nil if both figures are within Tolerance.
func (v Verdict) Err() error {
	if v.Forces <= Tolerance && v.Rigidity <= Tolerance {
		return nil
	}
	return fmt.Errorf("-verify failed at step %d: the forces are off by %.1e and the water's geometry by %.1e; the limit is %.0e",
		v.Step, v.Forces, v.Rigidity, Tolerance)
}
