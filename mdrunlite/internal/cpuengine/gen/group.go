package main

import (
	"slices"

	"github.com/mmcloughlin/avo/operand"
)

// groupSize is the number of loose atoms that share a row. Bringing a vector of
// partners into lanes and their forces out again costs far more than one atom's pairs.
const groupSize = 4

// lookup says how a kernel finds the parameters of a pair of loose atoms.
type lookup int

const (
	oneType lookup = iota
	// byClass permutes a vector of parameters by the class in each partner's w.
	byClass
	// byFewClasses does so within each quad, for up to four classes.
	byFewClasses
	// byType loads each pair's Lennard-Jones from the table, and takes w for the charge.
	byType
)

type groupShape struct {
	name    string
	lookup  lookup
	neutral bool
}

var groupShapes = []groupShape{
	{name: "noble", lookup: oneType, neutral: true},
	{name: "mixture", lookup: byClass, neutral: true},
	{name: "smallMixture", lookup: byFewClasses, neutral: true},
	{name: "salt", lookup: byClass},
	{name: "smallSalt", lookup: byFewClasses},
	{name: "atoms", lookup: byType},
}

// groupShapes returns those that are of use on the machine.
func (g *generator) groupShapes() []groupShape {
	return slices.DeleteFunc(slices.Clone(groupShapes), func(s groupShape) bool { return s.lookup == byFewClasses && !g.slowPermutations })
}

// groupWriter writes a kernel whose rows are groups of loose atoms.
type groupWriter struct {
	*kernelWriter
	groupShape

	members [groupSize]member
	// limits points to each member's squared cut-offs for the current vector, and
	// special counts the vectors that have yet to come with limits of their own.
	limits, special word
	plainLimits     operand.Mem
	// pending holds the forces on the partners at pendingFor. They are stored during the next
	// vector, so that the stores do not clog the processor's queue while they wait.
	pending    [3]value
	pendingFor word
	// ahead holds the next vector's partners, in the kernels that go phase by phase.
	ahead []operand.Mem
}

type member struct {
	x [3]value
	// pull is the sum of the forces on it, negated.
	pull [3]value
	// parameters has a lane for each class, with the lookups by class.
	parameters
	// ljRow holds the address of its row of the table, with the lookup byType.
	ljRow operand.Mem
}

func (g *generator) groupKernel(shape groupShape, v variant) {
	w := &groupWriter{kernelWriter: g.beginKernel(shape.name, v), groupShape: shape}
	cutoff2 := inRegister(w, w.constants["cutoff2"])
	w.plainLimits = w.park(cutoff2)
	for range groupSize - 1 {
		w.park(cutoff2)
	}
	if w.lookup == oneType {
		c6, c12 := w.park(w.broadcast(w.field("c6"))), w.park(w.broadcast(w.field("c12")))
		for a := range w.members {
			w.members[a].c6, w.members[a].c12 = c6, c12
		}
	}
	for c := range w.pending {
		zero := g.zero()
		w.pending[c] = zero
		if !g.spareRegisters {
			w.pending[c] = g.park(zero)
		}
	}
	w.pendingFor = g.word(g.field("entries"))
	if w.lookup != byType && !w.energy && !w.manyRegisters {
		for _, column := range w.loadPartners(0) {
			w.ahead = append(w.ahead, w.park(column))
		}
	}
	w.eachRow(groupSize, rowVectors, w.beginRow, w.partners, w.endRow)
	w.storePending()
	g.end()
}

func (w *groupWriter) beginRow() {
	for a := range w.members {
		m, i := &w.members[a], w.rowUnit(a)
		for c := range 3 {
			m.x[c], m.pull[c] = w.park(w.broadcast(quadAt(w.x, i).Offset(4*c))), w.keep(w.zero())
		}
		switch w.lookup {
		case byClass, byFewClasses:
			const vectorBytes = 64 // in a classRow, whatever the width
			class := w.index(quadAt(w.x, i).Offset(12))
			w.change(class, and, number(15))
			w.change(class, times, number(3*vectorBytes))
			w.change(class, plus, w.field("classes"))
			table := func(n int) value {
				if w.fewWords {
					return w.park(w.copyOf(at(class, n*vectorBytes)))
				}
				return at(class, n*vectorBytes)
			}
			m.c6, m.c12 = table(0), table(1)
			if !w.neutral {
				m.charge = table(2)
			}
		case byType:
			m.charge, m.ljRow = w.park(w.mul(w.chargeOf(i), w.broadcast(w.field("charge")))), w.parkWord(w.ljRowOf(i))
		}
	}
	w.special, w.limits = w.index(at(w.row, rowBytes+rowVectors)), w.index(at(w.row, 2*rowBytes+rowVectors))
	w.change(w.limits, shiftLeft, number(2))
	w.change(w.limits, plus, w.field("limits"))
}

func (w *groupWriter) partners() {
	w.replaceIfSpent(w.special, w.addressOf(w.plainLimits), w.limits)

	pairs := w.memberByMember
	if w.ahead != nil {
		pairs = w.phaseByPhase
	}
	for c, force := range pairs() {
		w.move(force, w.pending[c])
	}
	w.moveWord(w.entry, w.pendingFor)
	w.change(w.limits, plus, number(4*w.lanes*groupSize))
}

// loadPartners returns the x, y and z of the current vector or of a later one, and their w if the lookup needs it.
func (w *groupWriter) loadPartners(later int) []register {
	n := 4
	if w.lookup == oneType {
		n = 3
	}
	return w.columns(w.loadRows(func(lane int) operand.Mem { return quadAt(w.x, w.partner(later*w.lanes+lane)) }, 1)[0], n)
}

// memberByMember emits the pairs of all members with a vector of partners, and returns the forces on those.
func (w *groupWriter) memberByMember() (fj [3]register) {
	xj := w.loadPartners(0)
	parametersOf := w.lookUp(xj)
	var distances [groupSize][3]value
	var scales [groupSize]register
	ahead := 0
	if w.spareRegisters && w.lookup == oneType && !w.energy { // divisions start well ahead of the forces that wait for them
		ahead = 2
	}
	for a := range groupSize + ahead {
		if a < groupSize {
			distances[a] = w.distance(a, xj)
			r2 := w.dot(distances[a], distances[a])
			if a == 0 {
				w.storePending()
			}
			scales[a] = w.startPair(r2, w.limit(a), parametersOf(&w.members[a]))()
		}
		if done := a - ahead; done >= 0 {
			w.addPair(&w.members[done], scales[done], distances[done], &fj)
		}
	}
	return fj
}

// phaseByPhase does the same where registers are scarce. The members' chains of dependent
// instructions then overlap, at the price of working out the distances twice. The loads of the next
// vector and the stores of the last fill the waits between the phases.
func (w *groupWriter) phaseByPhase() (fj [3]register) {
	var xj []register
	for _, column := range w.ahead {
		xj = append(xj, w.copyOf(column))
	}
	parametersOf := w.lookUp(xj)
	var scales [groupSize]register
	for a := range scales {
		d := w.distance(a, xj)
		scales[a] = w.dot(d, d)
	}
	for c, column := range w.loadPartners(1) {
		w.move(column, w.ahead[c])
	}
	if w.neutral {
		var finish [groupSize]func() register
		for a, r2 := range scales {
			finish[a] = w.startPair(r2, w.limit(a), parametersOf(&w.members[a]))
		}
		w.storePending()
		for a := range scales {
			scales[a] = finish[a]()
		}
	} else {
		for a, r2 := range scales {
			scales[a] = w.startPair(r2, w.limit(a), parametersOf(&w.members[a]))()
		}
		w.storePending()
	}
	for a, scale := range scales {
		w.addPair(&w.members[a], scale, w.distance(a, xj), &fj)
	}
	return fj
}

func (w *groupWriter) distance(a int, xj []register) [3]value {
	x := w.members[a].x
	return [3]value{w.sub(xj[0], x[0]), w.sub(xj[1], x[1]), w.sub(xj[2], x[2])}
}

func (w *groupWriter) limit(a int) value { return at(w.limits, 4*w.lanes*a) }

// addPair adds the forces between a member and its partners to both sides, and uses up d.
func (w *groupWriter) addPair(m *member, scale register, d [3]value, partners *[3]register) {
	for c, force := range partners {
		if force == nil {
			partners[c] = w.mul(scale, d[c])
			w.accumulate(m.pull[c], partners[c])
			continue
		}
		w.addProduct(force, scale, d[c])
		if pull := w.plusProduct(m.pull[c], inRegister(w, d[c]), scale); pull != m.pull[c] {
			w.move(pull, m.pull[c])
		}
	}
}

// lookUp returns what finds the parameters between a member and some partners.
func (w *groupWriter) lookUp(partners []register) func(*member) parameters {
	switch w.lookup {
	case byClass, byFewClasses:
		pick := w.picker(partners[3], w.lookup == byFewClasses)
		return func(m *member) parameters {
			find := func(table value) value { return pick(table) }
			if w.energy {
				find = func(table value) value { return w.keep(pick(table)) }
			}
			p := parameters{c6: find(m.c6), c12: find(m.c12)}
			if !w.neutral {
				p.charge = find(m.charge)
			}
			return p
		}
	case byType:
		return func(m *member) parameters {
			ljRow := w.word(m.ljRow)
			lj := w.columns(w.loadRows(func(lane int) operand.Mem {
				return operand.Mem{Base: ljRow, Index: w.typeOf(w.partner(lane)), Scale: 1}
			}, 1)[0], 2)
			return parameters{charge: w.keep(w.mul(partners[3], m.charge)), c6: w.keep(lj[0]), c12: w.keep(lj[1])}
		}
	}
	return func(m *member) parameters { return m.parameters }
}

func (w *groupWriter) storePending() {
	w.addQuads(w.pending, func(lane int) operand.Mem { return quadAt(w.f, w.index(at(w.pendingFor, 4*lane))) })
}

func (w *groupWriter) endRow() {
	for a, m := range w.members {
		w.subtractPull(m.pull, quadAt(w.f, w.rowUnit(a)))
	}
}
