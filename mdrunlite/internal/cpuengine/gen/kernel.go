package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The offsets of a row's fields, and its size.
const rowVectors, rowNear, rowBytes = 4, 8, 12

// listAhead is how many bytes ahead a list is fetched. Long ones lie outside the core's
// caches, and the gaps that pruning leaves hide the stream from the processor.
const listAhead = 1024

// variant ends a pair kernel's name.
type variant string

const (
	forcesOnly   variant = "Forces"
	withEnergies variant = "Energies"
	withPruning  variant = "Pruning"
)

// kernelWriter writes what all pair kernels have in common: the loops over rows and
// their vectors of partners, and the interaction of two sites.
type kernelWriter struct {
	*generator
	energy bool

	x, f, row, entry word

	constants   map[string]value
	lj, coulomb operand.Mem
}

// parameters are those of a pair of sites. A nil one leaves out its interaction.
type parameters struct{ charge, c6, c12 value }

func (g *generator) beginKernel(shape string, v variant) *kernelWriter {
	g.begin(shape+string(v), "pairArgs")
	w := &kernelWriter{generator: g, energy: v == withEnergies, constants: map[string]value{}}
	for _, name := range []string{"cutoff2", "field", "fieldEnergy", "fieldShift", "ljShift"} {
		w.constants[name] = w.park(w.broadcast(w.field(name)))
	}
	names := []string{"5/3", "1/3", "-2", "1/6", "1/12"}
	for i, c := range []float32{5.0 / 3, 1.0 / 3, -2, 1.0 / 6, 1.0 / 12} {
		w.constants[names[i]] = w.park(w.constant(c))
	}
	w.x, w.f, w.row, w.entry = g.word(g.field("x")), g.word(g.field("f")), g.word(g.field("rows")), g.word(g.field("entries"))
	return w
}

// eachRow emits the loops, for rows that take some elements of the list of rows each,
// and have the number of their vectors at some offset.
func (w *kernelWriter) eachRow(elements, vectors int, begin, partners, end func()) {
	rowsLeft := w.parkWord(w.length("rows"))
	w.label("row")
	begin()
	if w.energy {
		w.lj, w.coulomb = w.park(w.zero()), w.park(w.zero())
	}
	vectorsLeft := w.index(at(w.row, vectors))
	w.label("partners")
	w.prefetch(at(w.entry, listAhead))
	partners()
	w.change(w.entry, plus, number(4*w.lanes))
	w.countDown(vectorsLeft, 1, "partners")
	end()
	if w.energy {
		// Rows add up in float64.
		w.addToDoubles(w.sumLanes([3]value{w.lj, w.coulomb, w.coulomb}), w.field("energies"))
	}
	w.change(w.row, plus, number(rowBytes*elements))
	w.countDown(rowsLeft, elements, "row")
}

func (w *kernelWriter) rowUnit(element int) word {
	return w.index(at(w.row, rowBytes*element))
}

// typeOf loads the offset of an entry's type within a row of the table.
func (w *kernelWriter) typeOf(entry reg.Register) word {
	return w.index(operand.Mem{Base: w.word(w.field("types")), Index: entry, Scale: 1})
}

func (w *kernelWriter) partner(lane int) word { return w.index(at(w.entry, 4*lane)) }

// ljRowOf returns the address of an entry's row of the table.
func (w *kernelWriter) ljRowOf(entry reg.Register) word {
	row := w.typeOf(entry)
	w.change(row, times, w.field("typeCount"))
	w.change(row, plus, w.field("table"))
	return row
}

func (w *kernelWriter) chargeOf(entry reg.Register) register {
	return w.broadcast(operand.Mem{Base: w.word(w.field("charges")), Index: entry, Scale: 1})
}

// subtractPull emits taking the sum of a row's negated forces from a site's.
func (w *kernelWriter) subtractPull(pull [3]value, site operand.Mem) {
	force := w.loadQuad(site)
	w.compute(minus, force, w.sumLanes(pull), force)
	w.move(force, site)
}

// startPair emits the first half of the interaction of two sites, in the lanes where r2 is below limit, and
// uses up r2. Other work can fill the wait until finish emits the rest, and returns the force over the distance.
//
// With y a rough 1/r and e = r2 y^2, one Newton step gives 1/r^2 = y^2 (2 - e)
// and 1/r^3 = 1.5 y^3 (5/3 - e). The factor 1.5 is part of the charges.
func (w *kernelWriter) startPair(r2 register, limit value, p parameters) (finish func() register) {
	inside := w.less(r2, limit)
	if p.charge == nil { // the divider is otherwise idle
		quotient := w.divWhere(inside, p.c12, r2)
		return func() register { return w.reducedLennardJones(inside, quotient, p) }
	}

	y := w.roughInverseSqrt(r2)
	y2 := w.mul(y, y)
	field := w.mul(y, y2)
	var distance2 value
	if w.energy {
		distance2 = w.park(r2)
	}
	step := w.mulSub(r2, y2, w.constants["5/3"])
	field = w.mulAdd(field, step, w.constants["field"])
	if w.energy {
		potential := w.sub(w.mul(w.add(field, w.constants["fieldEnergy"]), distance2), w.constants["fieldShift"])
		w.addTo(w.mulWhere(inside, potential, p.charge), w.coulomb)
	}
	if p.c6 == nil {
		return func() register { return w.mulWhere(inside, field, p.charge) }
	}
	scale, inverse2 := w.mulWhere(inside, field, p.charge), w.mulWhere(inside, w.add(step, w.constants["1/3"]), y2)
	return func() register {
		if w.energy {
			w.addLennardJonesEnergy(inside, w.cube(inverse2), w.constants["ljShift"], p.c12, p.c6)
		}
		inverse4 := w.mul(inverse2, inverse2)
		return w.addProduct(scale, w.mulAdd(w.mul(inverse2, p.c12), inverse4, p.c6), w.mul(inverse4, inverse4))
	}
}

// reducedLennardJones returns the force over the distance, q^4 (q^3 + c6), and uses up q. The parameters
// are those of ljPair.reduced, and q is c12/r^2: the division has done one of the multiplications.
func (w *kernelWriter) reducedLennardJones(inside mask, q register, p parameters) register {
	if w.energy {
		w.addLennardJonesEnergy(inside, w.cube(q), w.mul(w.cube(p.c12), w.constants["ljShift"]), p.c12, w.mul(p.c6, p.c12))
	}
	q2 := w.mul(q, q)
	return w.mul(w.mulAdd(q, q2, p.c6), w.mul(q2, q2))
}

// addLennardJonesEnergy adds c12 u^2/12 + c6 u/6, less its value at the cut-off.
func (w *kernelWriter) addLennardJonesEnergy(inside mask, u register, atCutoff, c12, c6 value) {
	sum := w.addProduct(w.mul(w.mul(w.add(u, atCutoff), c12), w.constants["1/12"]), c6, w.constants["1/6"])
	w.addTo(w.mulWhere(inside, w.sub(u, atCutoff), sum), w.lj)
}

func (w *kernelWriter) cube(v value) register { return w.mul(w.mul(v, v), v) }
