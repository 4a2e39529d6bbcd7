package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// generator writes the kernels for one machine.
type generator struct {
	machine
	traits
	// functions lists those written so far.
	functions []function

	// These belong to the function being written.
	argsType string
	args     word
}

// begin starts a function whose one argument points to a struct of argsType.
func (g *generator) begin(name, argsType string) {
	g.functions = append(g.functions, function{name + g.suffix, argsType})
	g.argsType, g.args = argsType, g.beginFunction(name+g.suffix)
}

// field addresses a field of the arguments, by the offset that the Go compiler
// puts in go_asm.h.
func (g *generator) field(name string) operand.Mem {
	return operand.Mem{Base: g.args, Symbol: operand.Symbol{Name: g.argsType + "_" + name}}
}

// word loads or copies a pointer, an int or the address in a slice.
func (g *generator) word(from operand.Op) word {
	r := g.GP64()
	g.moveWord(from, r)
	return r
}

// length loads the length of a slice.
func (g *generator) length(name string) word { return g.word(g.field(name).Offset(8)) }

func at(base reg.Register, offset int) operand.Mem { return operand.Mem{Base: base, Disp: offset} }

// quadAt addresses the site that a list entry names.
func quadAt(array, entry reg.Register) operand.Mem {
	return operand.Mem{Base: array, Index: entry, Scale: 4}
}

func number(n int) operand.Op { return operand.U32(n) }

// park stores a vector on the stack, to free its register.
func (g *generator) park(v register) operand.Mem {
	slot := g.slot()
	g.move(v, slot)
	return slot
}

// parkWord does the same for a word.
func (g *generator) parkWord(r word) operand.Mem {
	slot := g.slot()
	g.moveWord(r, slot)
	return slot
}

// keep parks a vector only where registers are scarce.
func (g *generator) keep(v register) value {
	if g.manyRegisters {
		return v
	}
	return g.park(v)
}

// accumulate adds to a sum, parked or not, in place.
func (g *generator) accumulate(sum value, v register) {
	if r, ok := sum.(register); ok {
		g.compute(plus, r, v, r)
	} else {
		g.addTo(v, sum.(operand.Mem))
	}
}

// plusProduct returns sum + a b. A sum in a register changes in place. For a parked one, a is used up, which saves a load.
func (g *generator) plusProduct(sum value, a register, b value) register {
	if r, ok := sum.(register); ok {
		return g.addProduct(r, b, a)
	}
	return g.mulAdd(a, b, sum)
}

func (g *generator) copyOf(v value) register { return copyOf(g, v) }

func (g *generator) add(a, b value) register { return binary(g, plus, a, b) }
func (g *generator) sub(a, b value) register { return binary(g, minus, a, b) }
func (g *generator) mul(a, b value) register { return binary(g, times, a, b) }
func (g *generator) min(a, b value) register { return binary(g, least, a, b) }
func (g *generator) div(a, b value) register { return binary(g, over, a, b) }

func (g *generator) dot(a, b [3]value) register {
	return g.addProduct(g.addProduct(g.mul(a[0], b[0]), a[1], b[1]), a[2], b[2])
}

// loadQuad loads one into a register of its own.
func (g *generator) loadQuad(from operand.Mem) register {
	quad := g.quad()
	g.move(from, quad)
	return quad
}

// sumLanes returns a quad with the sums over the lanes of three vectors.
func (g *generator) sumLanes(v [3]value) register {
	r := g.rowsOf(v)
	return g.sumBlocks(g.add(g.add(r[0], r[1]), g.add(r[2], r[3])))
}

// loadRows loads the rows of some consecutive sites.
func (g *generator) loadRows(of address, sites int) []rows {
	loaded := make([]rows, sites)
	for row := range 4 {
		for block := range g.lanes / 4 {
			first := of(4*block + row)
			for site := range loaded {
				if block == 0 {
					loaded[site][row] = g.vector()
				}
				g.loadBlock(first.Offset(site*quadBytes), loaded[site][row], block)
			}
		}
	}
	return loaded
}

// The machines use these too.

func copyOf(m arithmetic, v value) register {
	r := m.vector()
	m.move(v, r)
	return r
}

func inRegister(m arithmetic, v value) register {
	if r, ok := v.(register); ok {
		return r
	}
	return copyOf(m, v)
}

// binary returns a op b in a new register.
func binary(m arithmetic, op operation, a, b value) register {
	r := m.vector()
	m.compute(op, a, b, r)
	return r
}
