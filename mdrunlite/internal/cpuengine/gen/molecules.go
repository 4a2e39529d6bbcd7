package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// Pair kernels hold a vector of molecules in three batches of sites. The first has the
// centres, a molecule in each lane. The others each have the two outer sites of half of
// the molecules, in blocks that take turns, as they lie in memory. To part those too
// would take nearly a tenth more instructions.
const batches = 3

// loadMolecules returns the x, y and z of each batch.
func (g *generator) loadMolecules(of address) (loaded [batches][]register) {
	var all [batches]rows
	half := g.lanes / 8 // in blocks
	for row := range 4 {
		for batch := range all {
			all[batch][row] = g.vector()
		}
		for block := range 2 * half {
			centre := of(4*block + row)
			g.loadBlock(centre, all[0][row], block)
			switch outer, to := centre.Offset(quadBytes), all[1+block/half][row]; {
			case !g.wide():
				g.VMOVUPS(outer, to)
			case block%half == 0:
				g.VBROADCASTF32X8(outer, to)
			default:
				g.VINSERTF32X8(operand.U8(1), outer, to, to)
			}
		}
	}
	for batch, rows := range all {
		loaded[batch] = g.columns(rows, 3)
	}
	return loaded
}

// addToMolecules goes the other way, and adds to what is there. The fourth quad of a
// molecule's line may receive anything finite.
func (g *generator) addToMolecules(v *[batches][3]value, of address, orders []value) {
	all := [batches]rows{g.rowsOf(v[0]), g.rowsOf(v[1]), g.rowsOf(v[2])}
	for row := range 4 {
		for block := range g.lanes / 4 {
			to, centres, outer := of(4*block+row), all[0][row], all[1+block/(g.lanes/8)][row]
			if g.wide() {
				line := g.copyOf(orders[block])
				g.VPERMI2PS(outer, centres, line)
				g.addTo(line, to)
			} else {
				g.addTo(g.block(centres, block), to)
				g.addTo(outer, to.Offset(quadBytes))
			}
		}
	}
}

// parkLineOrders returns the permutations that addToMolecules needs. Go does not align
// their table to cache lines, and loads across two cost a twentieth of a kernel's time.
func (g *generator) parkLineOrders() (orders []value) {
	if g.wide() {
		table := g.global("lineOrders")
		for block := range 4 {
			orders = append(orders, g.park(g.copyOf(at(table, block*lineBytes))))
		}
	}
	return orders
}

// everyOtherBlock returns the even blocks of a and then of b, or the odd ones.
func (g *generator) everyOtherBlock(a, b register, odd int) register {
	if g.wide() {
		return g.shuffle(g.VSHUFF32X4, a, b, odd, 2+odd, odd, 2+odd)
	}
	r := g.vector()
	g.VPERM2F128(operand.U8(0x20+0x11*odd), b, a, r)
	return r
}

// bySite returns, for each batch, the floats of its sites.
func (g *generator) bySite(float func(site int) operand.Mem) [batches]register {
	outer := g.everyOtherBlock(g.broadcast(float(1)), g.broadcast(float(2)), 0)
	if g.wide() {
		outer = g.everyOtherBlock(outer, outer, 0)
	}
	return [batches]register{g.broadcast(float(0)), outer, outer}
}

// leastOfMolecules returns, in each molecule's lane, the least of its three sites' values.
func (g *generator) leastOfMolecules(v [batches]register) register {
	return g.min(v[0], g.min(g.everyOtherBlock(v[1], v[2], 0), g.everyOtherBlock(v[1], v[2], 1)))
}

// global returns the address of one of the package's variables.
func (g *generator) global(name string) reg.GPVirtual {
	address := g.GP64()
	g.LEAQ(operand.NewDataAddr(operand.Symbol{Name: "·" + name}, 0), address)
	return address
}
