package main

import (
	"github.com/mmcloughlin/avo/operand"
)

// scan emits the inner loop of the pair search.
func (g *generator) scan() {
	g.begin("scan", "scanArgs")
	var centre [3]value
	for c := range centre {
		centre[c] = g.broadcast(g.field("centre").Offset(4 * c))
	}
	radius2, laneNumbers := g.broadcast(g.field("radius2")), g.copyOf(g.field("laneNumbers"))
	stride := g.constant(float32(g.lanes))
	arrays := []operand.Mem{}
	next := g.GP64()
	for _, name := range []string{"x", "y", "z", "entries"} {
		arrays = append(arrays, quad(g.word(g.field(name)), next))
	}
	span, spansLeft := g.word(g.field("spans")), g.length("spans")
	out, found := g.word(g.field("out")), g.GP64()
	g.XORQ(found, found)
	packings := g.word(g.field("packings"))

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
	var d [3]value
	for c := range d {
		d[c] = g.sub(centre[c], arrays[c])
	}
	near, inSpan := g.less(g.dot(d, d), radius2), g.less(laneNumbers, left)
	bits, packed := g.GP64(), g.vector()
	if g.wide() {
		g.KANDW(near, inSpan, near)
		g.KMOVW(near, bits.As32())
		// Into a register: compressing straight to memory is very slow on Zen 4.
		g.VPCOMPRESSD_Z(g.copyOf(arrays[3]), near, packed)
	} else {
		g.VMOVMSKPS(g.binary(g.VANDPS, near, inSpan), bits.As32())
		g.VPMOVZXBD(operand.Mem{Base: packings, Index: bits, Scale: 8}, packed)
		g.VPERMD(arrays[3], packed, packed)
	}
	g.store(packed, quad(out, found))
	g.POPCNTQ(bits, bits)
	g.ADDQ(bits, found)
	g.VSUBPS(stride, left, left)
	g.ADDQ(operand.U8(g.lanes), next)
	g.CMPQ(next, end)
	g.JLT(operand.LabelRef("candidates"))

	g.ADDQ(operand.U8(8), span)
	g.DECQ(spansLeft)
	g.JNZ(operand.LabelRef("span"))
	g.MOVQ(found, g.field("found"))
	g.end()
}
