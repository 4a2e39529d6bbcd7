package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// Memory holds a site as a quad of floats, x y z w, and a rigid molecule as a
// cache line of quads. Arithmetic wants all lanes' x in one vector. Plain loads
// and shuffles convert between the two faster than gather instructions do.
const (
	quadBytes = 16
	lineBytes = 64
)

// rows hold a quad for each lane: lane n is in block n/4 of row n%4.
type rows [4]register

// address emits the code that finds a lane's first quad.
type address func(lane int) operand.Mem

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

// loadBlock loads one quad of a row. Block 0 must come first.
func (g *generator) loadBlock(from operand.Mem, row register, block int) {
	switch {
	case block == 0 && g.wide():
		g.VBROADCASTF32X4(from, row)
	case block == 0:
		g.VBROADCASTF128(from, row)
	case g.wide():
		g.VINSERTF32X4(operand.U8(block), from, row, row)
	default:
		g.VINSERTF128(operand.U8(block), from, row, row)
	}
}

func (g *generator) storeBlock(row register, block int, to operand.Mem) {
	switch {
	case block == 0:
		g.store(row.AsX(), to)
	case g.wide():
		g.VEXTRACTF32X4(operand.U8(block), row, to)
	default:
		g.VEXTRACTF128(operand.U8(block), row, to)
	}
}

// shuffle takes, in each block, elements i0 and i1 of a and i2 and i3 of b.
// With VSHUFF32X4 for op, it takes whole blocks in the same way.
func (g *generator) shuffle(op func(...operand.Op), a, b register, i0, i1, i2, i3 int) register {
	r := g.vector()
	op(operand.U8(i0|i1<<2|i2<<4|i3<<6), b, a, r)
	return r
}

// columns returns the first n of x, y, z and w.
func (g *generator) columns(r rows, n int) []register {
	var columns []register
	for _, unpack := range []func(...operand.Op){g.VUNPCKLPS, g.VUNPCKHPS}[:(n+1)/2] {
		low, high := g.binary(unpack, r[0], r[1]), g.binary(unpack, r[2], r[3])
		columns = append(columns, g.shuffle(g.VSHUFPS, low, high, 0, 1, 0, 1))
		if len(columns) < n {
			columns = append(columns, g.shuffle(g.VSHUFPS, low, high, 2, 3, 2, 3))
		}
	}
	return columns
}

// rowsOf undoes columns. The w of each quad is a copy of its z.
func (g *generator) rowsOf(v [3]value) rows {
	x, z := g.inRegister(v[0]), g.inRegister(v[2])
	low, high := g.binary(g.VUNPCKLPS, x, v[1]), g.binary(g.VUNPCKHPS, x, v[1])
	return rows{
		g.shuffle(g.VSHUFPS, low, z, 0, 1, 0, 0), g.shuffle(g.VSHUFPS, low, z, 2, 3, 1, 1),
		g.shuffle(g.VSHUFPS, high, z, 0, 1, 2, 2), g.shuffle(g.VSHUFPS, high, z, 2, 3, 3, 3),
	}
}

// block returns one quad of a row.
func (g *generator) block(row register, n int) reg.Register {
	if n == 0 {
		return row.AsX()
	}
	quad := g.XMM()
	if g.wide() {
		g.VEXTRACTF32X4(operand.U8(n), row, quad)
	} else {
		g.VEXTRACTF128(operand.U8(n), row, quad)
	}
	return quad
}

// storeRows stores the rows of three sites, in pieces as wide as
// can be. The fourth quad of a molecule's line may receive anything finite.
func (g *generator) storeRows(sites []rows, of address) {
	for row := range 4 {
		switch {
		case g.wide():
			for block := 0; block < 4; block += 2 {
				both := g.shuffle(g.VSHUFF32X4, sites[0][row], sites[1][row], block, block+1, block, block+1)
				for k := range 2 {
					g.store(g.shuffle(g.VSHUFF32X4, both, sites[2][row], k, k+2, block+k, block+k), of(4*(block+k)+row))
				}
			}
		default:
			for block := range 2 {
				both, to := g.vector(), of(4*block+row)
				if block == 0 {
					g.VINSERTF128(operand.U8(1), sites[1][row].AsX(), sites[0][row], both)
				} else {
					g.VPERM2F128(operand.U8(0x31), sites[1][row], sites[0][row], both)
				}
				g.store(both, to)
				g.store(g.block(sites[2][row], block), to.Offset(2*quadBytes))
			}
		}
	}
}

func (g *generator) store(piece reg.Register, to operand.Mem) { g.VMOVUPS(piece, to) }

func (g *generator) addTo(piece reg.Register, to operand.Mem) {
	sum := map[uint]func() register{16: g.XMM, 32: g.YMM, 64: g.ZMM}[piece.Size()]()
	g.VADDPS(to, piece, sum)
	g.VMOVUPS(sum, to)
}

// sumLanes returns a quad with the sums over the lanes of three vectors.
func (g *generator) sumLanes(v [3]value) register {
	r := g.rowsOf(v)
	sum := g.add(g.add(r[0], r[1]), g.add(r[2], r[3]))
	if g.wide() {
		sum = g.add(sum, g.shuffle(g.VSHUFF32X4, sum, sum, 2, 3, 0, 1))
	}
	quad := g.XMM()
	g.VADDPS(g.block(sum, 1), sum.AsX(), quad)
	return quad
}
