package main

import (
	"github.com/mmcloughlin/avo/operand"
)

// scan emits the inner loop of the pair search, for rows with some centres.
func (g *generator) scan(name string, centreCount int) {
	g.begin(name, "scanArgs")
	centres := make([][3]value, centreCount)
	for a := range centres {
		for c := range 3 {
			r := g.broadcast(g.field("centres").Offset(4 * (3*a + c)))
			if centres[a][c] = r; a > 0 {
				centres[a][c] = g.keep(r)
			}
		}
	}
	radius2, laneNumbers := g.broadcast(g.field("radius2")), g.copyOf(g.field("laneNumbers"))
	stride := g.constant(float32(g.lanes))
	arrays := []operand.Mem{}
	next := g.GP64()
	for _, name := range []string{"x", "y", "z", "entries"} {
		arrays = append(arrays, quad(g.word(g.field(name)), next))
	}
	span, spansLeft := g.word(g.field("spans")), g.length("spans")
	out := g.word(g.field("out"))

	g.Label("span")
	g.MOVLQZX(at(span, 0), next)
	end := g.index(at(span, 4))
	// left counts the candidates from each lane to the end of the span.
	count, countQuad, left := g.GP64(), g.XMM(), g.vector()
	g.MOVQ(end, count)
	g.SUBQ(next, count)
	g.VMOVD(count.As32(), countQuad)
	g.VCVTDQ2PS(g.broadcast(countQuad), left)

	g.Label("candidates")
	x := [3]value{g.copyOf(arrays[0]), g.copyOf(arrays[1]), g.copyOf(arrays[2])}
	var nearest register
	for a, centre := range centres {
		d := [3]value{g.sub(x[0], centre[0]), g.sub(x[1], centre[1]), g.sub(x[2], centre[2])}
		if r2 := g.dot(d, d); a == 0 {
			nearest = r2
		} else {
			g.VMINPS(r2, nearest, nearest)
		}
	}
	g.appendLanes(out, g.copyOf(arrays[3]), g.both(g.less(nearest, radius2), g.less(laneNumbers, left)))
	g.VSUBPS(stride, left, left)
	g.ADDQ(operand.U8(g.lanes), next)
	g.CMPQ(next, end)
	g.JLT(operand.LabelRef("candidates"))

	g.ADDQ(operand.U8(8), span)
	g.DECQ(spansLeft)
	g.JNZ(operand.LabelRef("span"))
	g.SUBQ(g.field("out"), out)
	g.SHRQ(operand.U8(2), out)
	g.MOVQ(out, g.field("found"))
	g.end()
}
