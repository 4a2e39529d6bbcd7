package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// pairShape says which interactions a kernel computes between the unit of a
// row, i, and its partners, j, of which a vector holds one in each lane.
type pairShape struct {
	name           string
	iSites, jSites int
	// centreLJ leaves out Lennard-Jones for all but the two centres.
	centreLJ bool
	// neutral leaves out charges, and takes all atoms to be of one type.
	neutral bool
}

var pairShapes = []pairShape{
	{name: "water", iSites: 3, jSites: 3, centreLJ: true},
	{name: "rigid", iSites: 3, jSites: 3},
	{name: "atomRigid", iSites: 1, jSites: 3},
	{name: "atoms", iSites: 1, jSites: 1},
	{name: "neutral", iSites: 1, jSites: 1, neutral: true},
}

// looksUp holds where each partner has a charge and a type of its own.
func (s pairShape) looksUp() bool { return s.jSites == 1 && !s.neutral }

// storesLate holds where a vector is one long chain of dependent instructions.
// Its forces are then stored during the next vector, so that the stores do not
// clog the processor's queue while they wait.
func (s pairShape) storesLate() bool { return s.jSites == 1 }

func (s pairShape) hasLJ(a, b int) bool { return !s.centreLJ || a+b == 0 }

// pairWriter writes one pair kernel. Positions count from i's centre, so that
// the distance to each of its other sites costs a dot product.
type pairWriter struct {
	*generator
	pairShape
	energy bool

	x, f, entry, ljRow reg.GPVirtual

	constants map[string]value
	// charge, c6 and c12 are indexed by i's site and j's.
	charge, c6, c12 [3][3]value
	centre          [3]value
	// arm leads from i's centre to a site; armDot is -2 arm, and arm2 its square.
	arm, armDot [3][3]value
	arm2        [3]value
	// pull is the sum of the forces on i's sites, negated.
	pull        [3][3]value
	lj, coulomb operand.Mem
	// owed holds the forces on the partners at owedTo, which are not stored yet.
	owed   [3][3]value
	owedTo reg.GPVirtual
}

func (g *generator) pairKernel(shape pairShape, energy bool) {
	name := shape.name + "Forces"
	if energy {
		name = shape.name + "Energies"
	}
	g.begin(name, "pairArgs")
	w := &pairWriter{generator: g, pairShape: shape, energy: energy}
	w.loadConstants()
	w.x, w.f, w.entry = g.word(g.field("x")), g.word(g.field("f")), g.word(g.field("entries"))
	row, rowsLeft := g.word(g.field("rows")), g.length("rows")

	if w.storesLate() {
		w.owed[0], w.owedTo = [3]value{g.zero(), g.zero(), g.zero()}, g.word(g.field("entries"))
	}

	g.Label("row")
	w.beginRow(g.index(at(row, 0)))
	vectorsLeft := g.index(at(row, 4))
	g.Label("partners")
	w.partners()
	g.ADDQ(operand.U8(4*g.lanes), w.entry)
	g.DECQ(vectorsLeft)
	g.JNZ(operand.LabelRef("partners"))
	w.endRow(g.index(at(row, 0)))
	g.ADDQ(operand.U8(8), row)
	g.DECQ(rowsLeft)
	g.JNZ(operand.LabelRef("row"))
	if w.storesLate() {
		w.addForces(&w.owed, w.owedTo)
	}
	g.end()
}

func (w *pairWriter) loadConstants() {
	w.constants = map[string]value{}
	for _, name := range []string{"cutoff2", "field", "fieldEnergy", "fieldShift", "ljShift"} {
		w.constants[name] = w.park(w.broadcast(w.field(name)))
	}
	names := []string{"5/3", "1/3", "2", "-2", "1/6", "1/12"}
	for i, c := range []float32{5.0 / 3, 1.0 / 3, 2, -2, 1.0 / 6, 1.0 / 12} {
		w.constants[names[i]] = w.park(w.constant(c))
	}
	if w.iSites == 1 && !w.neutral {
		return // the parameters change from row to row
	}
	for a := range w.iSites {
		for b := range w.jSites {
			parameter := func(name string) value { return w.park(w.broadcast(w.field(name).Offset(4 * (3*a + b)))) }
			w.charge[a][b] = parameter("charge")
			if w.hasLJ(a, b) {
				w.c6[a][b], w.c12[a][b] = parameter("c6"), parameter("c12")
			}
		}
	}
}

// quad addresses the site that a list entry names.
func quad(array, entry reg.Register) operand.Mem {
	return operand.Mem{Base: array, Index: entry, Scale: 4}
}

func (w *pairWriter) beginRow(i reg.GPVirtual) {
	site := quad(w.x, i)
	var centre [3]register
	for c := range 3 {
		centre[c] = w.broadcast(site.Offset(4 * c))
		w.centre[c] = w.keep(centre[c])
	}
	for a := 1; a < w.iSites; a++ {
		var arm [3]value
		for c := range 3 {
			r := w.sub(w.broadcast(site.Offset(a*quadBytes+4*c)), centre[c])
			arm[c], w.arm[a][c], w.armDot[a][c] = r, w.park(r), w.park(w.mul(r, w.constants["-2"]))
		}
		w.arm2[a] = w.park(w.dot(arm, arm))
	}
	for a := range w.iSites {
		for c := range 3 {
			w.pull[a][c] = w.zero()
			if w.jSites > 1 {
				w.pull[a][c] = w.park(w.inRegister(w.pull[a][c]))
			}
		}
	}
	if w.energy {
		w.lj, w.coulomb = w.park(w.zero()), w.park(w.zero())
	}
	if w.iSites > 1 || w.neutral {
		return
	}

	w.ljRow = w.typeOf(i)
	w.IMULQ(w.field("typeCount"), w.ljRow)
	w.ADDQ(w.field("table"), w.ljRow)
	charge := w.broadcast(site.Offset(12))
	for b := range w.jSites {
		w.charge[0][b] = w.park(w.mul(charge, w.broadcast(w.field("charge").Offset(4*b))))
		if !w.looksUp() {
			pair := operand.Mem{Base: w.ljRow, Index: w.index(w.field("siteTypes").Offset(4 * b)), Scale: 1}
			w.c6[0][b], w.c12[0][b] = w.park(w.broadcast(pair)), w.park(w.broadcast(pair.Offset(4)))
		}
	}
}

// typeOf loads the offset of an entry's type within a row of the table.
func (w *pairWriter) typeOf(entry reg.Register) reg.GPVirtual {
	return w.index(operand.Mem{Base: w.word(w.field("types")), Index: entry, Scale: 1})
}

func (w *pairWriter) partner(lane int) reg.GPVirtual { return w.index(at(w.entry, 4*lane)) }

// partners emits the work on one vector of partners. It goes phase by phase
// over all pairs of sites: a phase's chains of dependent instructions are short
// enough for the processor to overlap them, and whole pairs are not.
func (w *pairWriter) partners() {
	var xj [3][3]value
	var r2, scale [3][3]register
	charge := w.charge
	for b, rows := range w.loadRows(func(lane int) operand.Mem { return quad(w.x, w.partner(lane)) }, w.jSites) {
		n := 3
		if w.looksUp() {
			n = 4
		}
		columns := w.columns(rows, n)
		var d [3]value
		for c := range 3 {
			r := w.sub(columns[c], w.centre[c])
			d[c], xj[b][c] = r, r
			if w.jSites > 1 {
				xj[b][c] = w.keep(r)
			}
		}
		r2[0][b] = w.dot(d, d)
		for a := 1; a < w.iSites; a++ {
			sum := w.copyOf(w.arm2[a])
			for c := range 3 {
				w.addProduct(sum, d[c], w.armDot[a][c])
			}
			r2[a][b] = w.add(sum, r2[0][b])
		}
		if w.looksUp() {
			charge[0][0] = w.keep(w.mul(columns[3], charge[0][0]))
			lj := w.columns(w.loadRows(func(lane int) operand.Mem {
				return operand.Mem{Base: w.ljRow, Index: w.typeOf(w.partner(lane)), Scale: 1}
			}, 1)[0], 2)
			w.c6[0][0], w.c12[0][0] = w.keep(lj[0]), w.keep(lj[1])
		}
	}

	if w.storesLate() {
		w.addForces(&w.owed, w.owedTo)
	}

	for b := range w.jSites {
		for a := range w.iSites {
			scale[a][b] = w.forceOverDistance(r2[a][b], charge[a][b], a, b)
		}
	}

	var fj [3][3]value
	for c := range 3 {
		w.component(c, &xj, &scale, &fj)
	}
	if !w.storesLate() {
		w.addForces(&fj, w.entry)
		return
	}
	for c, force := range fj[0] {
		w.VMOVAPS(force, w.owed[0][c])
	}
	w.MOVQ(w.entry, w.owedTo)
}

// addForces emits adding forces to a vector of partners.
func (w *pairWriter) addForces(forces *[3][3]value, entries reg.GPVirtual) {
	sites := make([]rows, w.jSites)
	for b := range sites {
		sites[b] = w.rowsOf(forces[b])
	}
	w.storeRows(sites, func(lane int) operand.Mem { return quad(w.f, w.index(at(entries, 4*lane))) }, w.addTo)
}

// forceOverDistance emits the interaction of i's site a with j's site b, and
// uses up r2.
//
// With y a rough 1/r and e = r2 y^2, one Newton step gives 1/r^2 = y^2 (2 - e)
// and 1/r^3 = 1.5 y^3 (5/3 - e). The factor 1.5 is part of the charges.
func (w *pairWriter) forceOverDistance(r2 register, charge value, a, b int) register {
	inside := w.less(r2, w.constants["cutoff2"])
	if w.neutral {
		y2 := w.roughInverse(r2)
		w.VFNMADD213PS(w.constants["2"], y2, r2)
		return w.mul(w.lennardJones(inside, w.mulWhere(inside, y2, r2), a, b))
	}

	y := w.roughInverseSqrt(r2)
	y2 := w.mul(y, y)
	field := w.mul(y, y2)
	var distance2 value
	if w.energy {
		distance2 = w.park(r2)
	}
	step := r2
	w.VFNMADD213PS(w.constants["5/3"], y2, step)
	w.VFMSUB213PS(w.constants["field"], step, field)
	if w.energy {
		potential := w.sub(w.mul(w.add(field, w.constants["fieldEnergy"]), distance2), w.constants["fieldShift"])
		w.addTo(w.mulWhere(inside, potential, charge), w.coulomb)
	}
	scale := w.mulWhere(inside, field, charge)
	if w.hasLJ(a, b) {
		strength, inverse8 := w.lennardJones(inside, w.mulWhere(inside, w.add(step, w.constants["1/3"]), y2), a, b)
		w.addProduct(scale, strength, inverse8)
	}
	return scale
}

// lennardJones returns two factors of the force over the distance.
func (w *pairWriter) lennardJones(inside reg.Register, inverse2 register, a, b int) (strength, inverse8 register) {
	c6, c12 := w.c6[a][b], w.c12[a][b]
	inverse6 := w.mul(w.mul(inverse2, inverse2), inverse2)
	if w.energy {
		shift := w.constants["ljShift"]
		sum := w.subProduct(w.mul(w.mul(w.add(inverse6, shift), c12), w.constants["1/12"]), c6, w.constants["1/6"])
		w.addTo(w.mulWhere(inside, w.sub(inverse6, shift), sum), w.lj)
	}
	inverse8 = w.mul(inverse6, inverse2)
	w.VFMSUB213PS(c6, w.inRegister(c12), inverse6)
	return inverse6, inverse8
}

// component emits component c of the forces on both sides.
func (w *pairWriter) component(c int, xj *[3][3]value, scale *[3][3]register, fj *[3][3]value) {
	var pull [3]register
	for a := range w.iSites {
		pull[a] = w.inRegister(w.pull[a][c])
	}
	for b := range w.jSites {
		x := w.inRegister(xj[b][c])
		force := w.mul(scale[0][b], x)
		w.VADDPS(force, pull[0], pull[0])
		for a := 1; a < w.iSites; a++ {
			d := w.sub(x, w.arm[a][c])
			w.addProduct(force, scale[a][b], d)
			w.addProduct(pull[a], scale[a][b], d)
		}
		fj[b][c] = force
		if w.jSites > 1 {
			fj[b][c] = w.keep(force)
		}
	}
	for a := range w.iSites {
		if slot, parked := w.pull[a][c].(operand.Mem); parked {
			w.store(pull[a], slot)
		}
	}
}

func (w *pairWriter) endRow(i reg.GPVirtual) {
	for a := range w.iSites {
		force, site := w.XMM(), quad(w.f, i).Offset(a*quadBytes)
		w.VMOVUPS(site, force)
		w.VSUBPS(w.sumLanes(w.pull[a]), force, force)
		w.store(force, site)
	}
	if w.energy {
		// Rows add up in float64.
		both := w.XMM()
		w.VCVTPS2PD(w.sumLanes([3]value{w.lj, w.coulomb, w.coulomb}), both)
		w.VADDPD(w.field("energies"), both, both)
		w.store(both, w.field("energies"))
	}
}
