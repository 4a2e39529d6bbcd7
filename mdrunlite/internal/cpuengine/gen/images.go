package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// imageKernels emits the two loops over the images of units with the given
// numbers of sites and slots.
func (g *generator) imageKernels(name string, sites, slots int) {
	g.eachCopy("spread"+name, "array", quadBytes, func(original, image, shift operand.Mem) {
		for site := range sites {
			x := g.XMM()
			g.VMOVUPS(original.Offset(site*quadBytes), x)
			g.VADDPS(shift, x, x)
			g.store(x, image.Offset(site*quadBytes))
		}
	})
	g.eachCopy("collect"+name, "array", quadBytes, func(original, image, _ operand.Mem) {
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

// exportKernels emits the same for copies that are points, three floats each. No
// load or store may reach past a unit's last point.
func (g *generator) exportKernels(name string, sites int) {
	const pointBytes, zBytes, zLane = 12, 8, 2
	g.eachCopy("export"+name, "points", pointBytes, func(original, export, shift operand.Mem) {
		for site := range sites {
			x, to := g.XMM(), export.Offset(site*pointBytes)
			g.VMOVUPS(original.Offset(site*quadBytes), x)
			if g.VADDPS(shift, x, x); site < sites-1 {
				g.store(x, to)
			} else {
				g.VMOVLPS(x, to)
				g.VEXTRACTPS(operand.U8(zLane), x, to.Offset(zBytes))
			}
		}
	})
	g.eachCopy("addExported"+name, "points", pointBytes, func(original, export, _ operand.Mem) {
		for site := range sites {
			f, from := g.XMM(), export.Offset(site*pointBytes)
			if site < sites-1 {
				g.VMOVUPS(from, f)
			} else {
				g.VMOVSD(from, f)
				g.VINSERTPS(operand.U8(zLane<<4), from.Offset(zBytes), f, f)
			}
			g.addTo(f, original.Offset(site*quadBytes))
		}
	})
}

// eachCopy emits a loop over copies that lie in the named slice, whose elements have some size.
func (g *generator) eachCopy(name, slice string, bytes int, body func(original, copied, shift operand.Mem)) {
	const copyBytes = 8 + quadBytes // two indices and a shift
	g.begin(name, "copyArgs")
	originals, copies := g.word(g.field("array")), g.word(g.field(slice))
	next, left := g.word(g.field("copies")), g.length("copies")
	element := func(array reg.Register, offset, bytes int) operand.Mem {
		index := g.index(at(next, offset))
		g.IMUL3Q(operand.U8(bytes), index, index)
		return operand.Mem{Base: array, Index: index, Scale: 1}
	}
	g.Label("copy")
	body(element(originals, 0, quadBytes), element(copies, 4, bytes), at(next, 8))
	g.ADDQ(operand.U8(copyBytes), next)
	g.DECQ(left)
	g.JNZ(operand.LabelRef("copy"))
	g.end()
}
