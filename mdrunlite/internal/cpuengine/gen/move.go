package main

import (
	"github.com/mmcloughlin/avo/operand"
)

// moveAhead is how many bytes ahead the positions are fetched.
const moveAhead = 2048

// eachVector emits a loop over the named slices of quads, which are as long as
// the positions that come first, in steps of the given size.
func (g *generator) eachVector(names []string, bytes int, body func(arrays []operand.Mem)) {
	offset, end := g.word(number(0)), g.length(names[0])
	g.change(end, times, number(quadBytes))
	var arrays []operand.Mem
	for _, name := range names {
		arrays = append(arrays, operand.Mem{Base: g.word(g.field(name)), Index: offset, Scale: 1})
	}
	g.label("loop")
	// Other threads have read the positions. Stores alone would wait for one line after another.
	for line := 0; line < bytes; line += lineBytes {
		g.prefetchToWrite(arrays[0].Offset(moveAhead + line))
	}
	body(arrays)
	g.change(offset, plus, number(bytes))
	g.jumpIfLess(offset, end, "loop")
}

func (g *generator) addLines() {
	g.begin("addLines", "lineArgs")
	from, to := g.word(g.field("from")), g.word(g.field("to"))
	next, left := g.word(g.field("lines")), g.length("lines")
	g.label("line")
	line := g.index(at(next, 0))
	for offset := 0; offset < lineBytes; offset += 4 * g.lanes {
		g.addTo(g.copyOf(quadAt(from, line).Offset(offset)), quadAt(to, line).Offset(offset))
	}
	g.change(next, plus, number(4))
	g.countDown(left, 1, "line")
	g.end()
}

func (g *generator) moveAtoms() {
	g.begin("moveAtoms", "moveArgs")
	dt, zero := g.broadcast(g.field("dt")), g.zero()
	top := g.copyOf(g.field("topSpeeds2"))
	g.eachVector([]string{"x", "v", "f", "kicks"}, 4*g.lanes, func(arrays []operand.Mem) {
		x, v, f, kicks := arrays[0], arrays[1], arrays[2], arrays[3]
		velocity := g.addProduct(g.copyOf(v), f, kicks)
		g.move(velocity, v)
		g.move(g.addProduct(g.copyOf(x), velocity, dt), x)
		g.move(zero, f)
		g.raise(top, g.sumQuads(g.mul(velocity, velocity)))
	})
	g.move(top, g.field("topSpeeds2"))
	g.end()
}

// raise lifts each lane of top to v's, unless that is NaN.
func (g *generator) raise(top, v register) { g.compute(greatest, v, top, top) }

func (g *generator) moveRigid() {
	g.begin("moveRigid", "moveArgs")
	parameter := func(name string, i int) value { return g.park(g.broadcast(g.field(name).Offset(4 * i))) }
	s := settler{
		generator: g, one: g.park(g.constant(1)), dt: parameter("dt", 0), perDt: parameter("perDt", 0),
		ra: parameter("ra", 0), rb: parameter("rb", 0), rc: parameter("rc", 0),
		hydrogenShare: parameter("hydrogenShare", 0), massRatio: parameter("massRatio", 0),
	}
	weight := parameter("weight", 0)
	kicks := []value{parameter("siteKicks", 0), parameter("siteKicks", 1), parameter("siteKicks", 2)}

	g.eachVector([]string{"x", "v", "f"}, lineBytes*g.lanes, func(arrays []operand.Mem) {
		lines := func(array int) address {
			return func(lane int) operand.Mem { return arrays[array].Offset(lane * lineBytes) }
		}
		load := func(array int) (sites [3]triple) {
			for site, rows := range g.loadRows(lines(array), 3) {
				columns := g.columns(rows, 3)
				sites[site] = s.each(func(c int) register { return columns[c] })
			}
			return sites
		}
		store := func(array int, sites [3]triple) {
			g.storeMolecules([3]rows{g.rowsOf(sites[0]), g.rowsOf(sites[1]), g.rowsOf(sites[2])}, lines(array))
		}
		x, v, f := load(0), load(1), load(2)
		for site := range v {
			v[site] = s.addScaled(v[site], f[site], kicks[site])
		}
		v = s.constrain(x, v)
		top := g.copyOf(g.field("topSpeeds2"))
		g.raise(top, g.dot(v[0], v[0]))
		for _, other := range v[1:] {
			g.raise(top, g.mul(g.dot(other, other), weight))
		}
		g.move(top, g.field("topSpeeds2"))
		for site := range x {
			x[site] = s.addScaled(x[site], v[site], s.dt)
		}
		store(0, x)
		store(1, v)
		zero := g.zero()
		for offset := 0; offset < lineBytes*g.lanes; offset += 4 * g.lanes {
			g.move(zero, arrays[2].Offset(offset))
		}
	})
	g.end()
}
