package main

import (
	"github.com/mmcloughlin/avo/operand"
)

// imageKernels emits the two loops over the images of units with the given
// numbers of sites and slots.
func (g *generator) imageKernels(name string, sites, slots int) {
	g.eachImage("spread"+name, func(original, image, shift operand.Mem) {
		for site := range sites {
			x := g.XMM()
			g.VMOVUPS(original.Offset(site*quadBytes), x)
			g.VADDPS(shift, x, x)
			g.store(x, image.Offset(site*quadBytes))
		}
	})
	g.eachImage("collect"+name, func(original, image, _ operand.Mem) {
		f := g.XMM()
		for site := range sites {
			g.VMOVUPS(image.Offset(site*quadBytes), f)
			g.addTo(f, original.Offset(site*quadBytes))
		}
		g.VXORPS(f, f, f)
		for slot := range slots {
			g.store(f, image.Offset(slot*quadBytes))
		}
	})
}

func (g *generator) eachImage(name string, body func(original, image, shift operand.Mem)) {
	const copyBytes = 8 + quadBytes // two slots and a shift
	g.begin(name, "imageArgs")
	array, next, left := g.word(g.field("array")), g.word(g.field("images")), g.length("images")
	slot := func(offset int) operand.Mem {
		index := g.index(at(next, offset))
		g.ADDQ(index, index) // the largest scale is half a quad
		return operand.Mem{Base: array, Index: index, Scale: quadBytes / 2}
	}
	g.Label("image")
	body(slot(0), slot(4), at(next, 8))
	g.ADDQ(operand.U8(copyBytes), next)
	g.DECQ(left)
	g.JNZ(operand.LabelRef("image"))
	g.end()
}
