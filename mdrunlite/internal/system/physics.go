package system

// CoulombConstant is 1/(4 pi eps0) in kJ nm/(mol e^2).
const CoulombConstant = 138.935457644382

// Boltzmann is the gas constant in kJ/(mol K).
const Boltzmann = 0.0083144626181532

// Physics holds the settings of the pair interaction.
type Physics struct {
	Cutoff float64
	// EpsilonRF is the dielectric constant beyond the cut-off; 0 is infinite.
	EpsilonRF float64
}

// ReactionField returns the constants of V = Q (1/r + k r^2 - c).
func (p Physics) ReactionField() (k, c float64) {
	rc := p.Cutoff
	k = 1 / (2 * rc * rc * rc)
	if p.EpsilonRF != 0 {
		k = (p.EpsilonRF - 1) / ((2*p.EpsilonRF + 1) * rc * rc * rc)
	}
	return k, 1/rc + k*rc*rc
}

// Energies are the two potential energies.
type Energies struct{ LJ, Coulomb float64 }
