package top

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/mpihw/mpihw/mdrunlite/internal/system"
)

// combinationRule has the numbers of [ defaults ].
type combinationRule int

const (
	geometricC6C12 combinationRule = iota + 1
	lorentzBerthelot
	geometricSigmaEpsilon
)

type forceField struct {
	rule  combinationRule
	types map[string]*atomType
	// pairs holds [ nonbond_params ], under pairKey.
	pairs map[[2]string]ljInput
}

type atomType struct {
	name         string
	mass, charge float64
	// particle is A for an atom, V or D for a virtual site and S for a shell.
	particle string
	lj       ljInput
}

// ljInput is C6 and C12 under rule 1, and sigma and epsilon under the others.
type ljInput struct{ v, w float64 }

func pairKey(a, b string) [2]string { return [2]string{min(a, b), max(a, b)} }

func (f *forceField) defaults(r row) error {
	if f.rule != 0 {
		return errors.New("a second line of [ defaults ]; is more than one force field included?")
	}
	if len(r) < 2 {
		return r.expected("the non-bonded function and the combination rule")
	}
	switch canonical(r[0]) {
	case "1", "lj":
	case "2", "buckingham":
		return errors.New("the Buckingham potential (nbfunc 2) is not supported")
	default:
		return r.expected("nbfunc 1 (Lennard-Jones)")
	}
	switch canonical(r[1]) {
	case "1", "geometric":
		f.rule = geometricC6C12
	case "2", "arithmetic":
		f.rule = lorentzBerthelot
	case "3", "geomsigeps":
		f.rule = geometricSigmaEpsilon
	default:
		return r.expected("combination rule 1, 2 or 3")
	}
	if len(r) > 5 {
		var power float64
		if err := r.numbers(5, &power); err != nil || power != 12 {
			return fmt.Errorf("a repulsion power of %.40q is not supported, only 12", r[5])
		}
	}
	return nil
}

func (p *parser) atomType(r row) error {
	if p.rule == 0 {
		return errors.New("[ atomtypes ] must follow [ defaults ]; is the force field included first?")
	}
	// The bonded type and the atomic number are both optional, so the place of
	// the one-letter particle type tells the columns apart.
	at := 0
	for _, i := range []int{4, 3, 5} {
		if i+2 < len(r) && len(r[i]) == 1 && isLetter(r[i][0]) {
			at = i
		}
	}
	if at == 0 {
		return r.expected("name, [bonded type], [atomic number], mass, charge, particle type and two Lennard-Jones parameters")
	}
	t := atomType{name: r[0], particle: strings.ToUpper(r[at])}
	if !strings.ContainsAny(t.particle, "AVDSNB") {
		return fmt.Errorf("unknown particle type %q", r[at])
	}
	if err := r.numbers(at-2, &t.mass, &t.charge); err != nil {
		return err
	}
	if err := r.numbers(at+1, &t.lj.v, &t.lj.w); err != nil {
		return err
	}
	old := p.types[t.name]
	switch {
	case old == nil:
		p.types[t.name] = &t
	case *old != t:
		p.warnings = append(p.warnings, p.at.Errorf("the atom type %q is defined again, with other values", t.name))
		*old = t
	}
	return nil
}

func (p *parser) pairParameters(r row) error {
	if len(r) < 5 {
		return r.expected("two atom types, the function type and two Lennard-Jones parameters")
	}
	for _, name := range r[:2] {
		if p.types[name] == nil {
			return fmt.Errorf("unknown atom type %.40q", name)
		}
	}
	if r[2] != "1" {
		return fmt.Errorf("[ nonbond_params ] of function type %.40q are not supported, only 1 (Lennard-Jones)", r[2])
	}
	var lj ljInput
	if err := r.numbers(3, &lj.v, &lj.w); err != nil {
		return err
	}
	key := pairKey(r[0], r[1])
	if old, ok := p.pairs[key]; ok && old != lj {
		p.warnings = append(p.warnings, p.at.Errorf("the pair %q is defined again, with other values", key))
	}
	p.pairs[key] = lj
	return nil
}

// between returns the coefficients for a pair of types. They are NaN where the
// rule would take the root of a negative number.
func (f *forceField) between(a, b *atomType) system.LJ {
	in, explicit := f.pairs[pairKey(a.name, b.name)]
	switch {
	case explicit:
	case a == b:
		in = a.lj
	default:
		in = f.rule.combine(a.lj, b.lj)
	}
	if f.rule == geometricC6C12 {
		return system.LJ{C6: in.v, C12: in.w}
	}
	sigma6 := math.Pow(in.v, 6)
	lj := system.LJ{C6: 4 * in.w * sigma6, C12: 4 * in.w * sigma6 * sigma6}
	if in.v < 0 { // GROMACS's way to ask for repulsion alone
		lj.C6 = 0
	}
	return lj
}

func (rule combinationRule) combine(a, b ljInput) ljInput {
	out := ljInput{w: math.Sqrt(a.w * b.w)}
	switch rule {
	case geometricC6C12:
		out.v = math.Sqrt(a.v * b.v)
		return out
	case lorentzBerthelot:
		out.v = (math.Abs(a.v) + math.Abs(b.v)) / 2
	case geometricSigmaEpsilon:
		out.v = math.Sqrt(math.Abs(a.v * b.v))
	}
	if a.v < 0 || b.v < 0 {
		out.v = -out.v
	}
	return out
}
