package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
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
	{name: "salt", lookup: byClass},
	{name: "atoms", lookup: byType},
}

// groupWriter writes a kernel whose rows are groups of loose atoms.
type groupWriter struct {
	*kernelWriter
	groupShape

	members [groupSize]member
	// limits points to each member's squared cut-offs for the current vector, and
	// special counts the vectors that have yet to come with limits of their own.
	limits, special reg.GPVirtual
	plainLimits     operand.Mem
	// owed holds the forces on the partners at owedTo. They are stored during the next
	// vector, so that the stores do not clog the processor's queue while they wait.
	owed   [3]value
	owedTo reg.GPVirtual
}

type member struct {
	x [3]value
	// pull is the sum of the forces on it, negated.
	pull [3]value
	// parameters has a lane for each class, with the lookup byClass.
	parameters
	// ljRow holds the address of its row of the table, with the lookup byType.
	ljRow operand.Mem
}

func (g *generator) groupKernel(shape groupShape, v variant) {
	w := &groupWriter{kernelWriter: g.beginKernel(shape.name, v), groupShape: shape}
	cutoff2 := w.inRegister(w.constants["cutoff2"])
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
	w.owed, w.owedTo = [3]value{w.keep(g.zero()), w.keep(g.zero()), w.keep(g.zero())}, g.word(g.field("entries"))
	w.eachRow(groupSize, rowVectors, w.beginRow, w.partners, w.endRow)
	w.payOwed()
	g.end()
}

func (w *groupWriter) beginRow() {
	for a := range w.members {
		m, i := &w.members[a], w.rowUnit(a)
		for c := range 3 {
			m.x[c], m.pull[c] = w.park(w.broadcast(quad(w.x, i).Offset(4*c))), w.keep(w.zero())
		}
		switch w.lookup {
		case byClass:
			const vectorBytes = 64 // in a classRow, whatever the width
			class := w.index(quad(w.x, i).Offset(12))
			w.ANDQ(operand.U8(15), class)
			w.IMUL3Q(operand.U32(3*vectorBytes), class, class)
			w.ADDQ(w.field("classes"), class)
			m.c6, m.c12 = w.park(w.copyOf(at(class, 0))), w.park(w.copyOf(at(class, vectorBytes)))
			if !w.neutral {
				m.charge = w.park(w.copyOf(at(class, 2*vectorBytes)))
			}
		case byType:
			m.charge, m.ljRow = w.park(w.mul(w.chargeOf(i), w.broadcast(w.field("charge")))), w.parkWord(w.ljRowOf(i))
		}
	}
	w.special, w.limits = w.index(at(w.row, rowBytes+rowVectors)), w.index(at(w.row, 2*rowBytes+rowVectors))
	w.SHLQ(operand.U8(2), w.limits)
	w.ADDQ(w.field("limits"), w.limits)
}

func (w *groupWriter) partners() {
	plain := w.GP64()
	w.LEAQ(w.plainLimits, plain)
	w.DECQ(w.special)
	w.CMOVQLT(plain, w.limits)

	n := 4
	if w.lookup == oneType {
		n = 3
	}
	var xj [4]value
	for c, column := range w.columns(w.loadRows(func(lane int) operand.Mem { return quad(w.x, w.partner(lane)) }, 1)[0], n) {
		xj[c] = column
	}
	var fj [3]register
	var distances [groupSize][3]value
	var scales [groupSize]register
	// Where registers allow, divisions start well ahead of the forces that wait for them.
	ahead := 0
	if w.wide() && w.lookup == oneType && !w.energy {
		ahead = 2
	}
	for a := range groupSize + ahead {
		if a < groupSize {
			m := &w.members[a]
			distances[a] = [3]value{w.sub(xj[0], m.x[0]), w.sub(xj[1], m.x[1]), w.sub(xj[2], m.x[2])}
			r2 := w.dot(distances[a], distances[a])
			if a == 0 {
				w.payOwed()
			}
			scales[a] = w.forceOverDistance(r2, at(w.limits, 4*w.lanes*a), w.lookUp(m, xj[3]))
		}
		if done := a - ahead; done >= 0 {
			w.addPair(&w.members[done], scales[done], distances[done], &fj)
		}
	}
	for c, force := range fj {
		w.VMOVAPS(force, w.owed[c])
	}
	w.MOVQ(w.entry, w.owedTo)
	w.ADDQ(operand.U32(4*w.lanes*groupSize), w.limits)
}

// addPair adds the forces between a member and its partners to both sides.
func (w *groupWriter) addPair(m *member, scale register, d [3]value, partners *[3]register) {
	for c, force := range partners {
		if force == nil {
			partners[c] = w.mul(scale, d[c])
		} else {
			w.addProduct(force, scale, d[c])
		}
		w.update(m.pull[c], func(pull register) { w.addProduct(pull, scale, d[c]) })
	}
}

// lookUp returns the parameters between a member and partners with the given w.
func (w *groupWriter) lookUp(m *member, partners value) parameters {
	p := m.parameters
	switch w.lookup {
	case byClass:
		pick := func(table value) value { return w.keep(w.binary(w.VPERMPS, partners, table)) }
		if p.c6, p.c12 = pick(m.c6), pick(m.c12); !w.neutral {
			p.charge = pick(m.charge)
		}
	case byType:
		ljRow := w.word(m.ljRow)
		lj := w.columns(w.loadRows(func(lane int) operand.Mem {
			return operand.Mem{Base: ljRow, Index: w.typeOf(w.partner(lane)), Scale: 1}
		}, 1)[0], 2)
		p = parameters{charge: w.keep(w.mul(partners, m.charge)), c6: w.keep(lj[0]), c12: w.keep(lj[1])}
	}
	return p
}

// payOwed adds whole vectors, as blocks go to and from memory without a shuffle.
func (w *groupWriter) payOwed() {
	for row, forces := range w.rowsOf(w.owed) {
		quads := make([]operand.Mem, w.lanes/4)
		for block := range quads {
			quads[block] = quad(w.f, w.index(at(w.owedTo, 4*(4*block+row))))
		}
		sum := w.vector()
		for block, from := range quads {
			w.loadBlock(from, sum, block)
		}
		w.VADDPS(forces, sum, sum)
		for block, to := range quads {
			w.storeBlock(sum, block, to)
		}
	}
}

func (w *groupWriter) endRow() {
	for a, m := range w.members {
		w.subtractPull(m.pull, quad(w.f, w.rowUnit(a)))
	}
}
