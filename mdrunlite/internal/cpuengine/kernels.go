package cpuengine

import (
	"math"

	"github.com/mpihw/mpihw/mdrunlite/internal/engine"
)

//go:generate go run -C gen .

// kernels are the inner loops for one instruction set. None may be given an
// empty slice.
type kernels struct {
	// lanes is the number of partners in a vector.
	lanes int
	// members is the most loose atoms that are put in a group.
	members int
	pairs   [shapeCount][variantCount]func(*pairArgs)
	// scan finds the candidates that are near the first centre, and scanGroup those near any.
	scan, scanGroup func(*scanArgs)
	atoms, rigid    unitKernels
	// addLines adds some cache lines of one array to the same lines of another.
	addLines func(*lineArgs)
}

// unitKernels are those that differ between loose atoms and rigid molecules.
type unitKernels struct {
	// move takes a leap-frog step and clears the forces.
	move func(*moveArgs)
	// spread sets the images' positions. collect adds their forces to the
	// originals' and clears them.
	spread, collect func(*copyArgs)
	// export and addExported do the same for the points that other ranks get, but clear nothing.
	export, addExported func(*copyArgs)
}

// maxLanes is the most lanes of any instruction set.
const maxLanes = 16

// shape names a pair kernel by what its rows and their partners are.
type shape int

const (
	waterShape     shape = iota // simple rigid molecules on both sides
	rigidShape                  // rigid molecules of any kind on both sides
	neutralShape                // the same, where no pair of sites has charges
	atomRigidShape              // loose atoms, and rigid partners
	// The others have groups of loose atoms for rows, and loose partners.
	atomsShape   // of any kind
	saltShape    // of few classes
	mixtureShape // of few classes, without charges
	nobleShape   // of one type, without charges
	// These serve up to four classes, on the instruction sets that gain by that.
	smallSaltShape
	smallMixtureShape
	shapeCount
)

// variant says what a pair kernel does besides adding forces.
type variant int

const (
	forcesOnly variant = iota
	withEnergies
	// withPruning brings the near partners to the front of each row. The kernels of
	// groups do not prune, as a loose atom has no sites to tell more than its centre.
	withPruning
	variantCount
)

// quad is a site's x, y and z. In a loose atom's position, w is its class, or its
// charge where there are too many classes.
type quad [4]float32

func quadOf(p engine.Point) quad { return quad{p[0], p[1], p[2]} }

func (q *quad) point() engine.Point { return engine.Point{q[0], q[1], q[2]} }

func (q *quad) get(p *engine.Point) { *p = engine.Point(q[:3]) }

func (q *quad) set(p *engine.Point) { *(*engine.Point)(q[:3]) = *p }

func (q *quad) squared() float64 {
	x, y, z := float64(q[0]), float64(q[1]), float64(q[2])
	return x*x + y*y + z*z
}

func (q *quad) add(p engine.Point) { q[0], q[1], q[2] = q[0]+p[0], q[1]+p[1], q[2]+p[2] }

// entry names a unit in a list: it is four times the slot of its first site,
// which an address can scale to both a quad and a type.
type entry int32

func entryOf(slot int) entry { return entry(4 * slot) }

func (e entry) slot() int { return int(e / 4) }

// row is a unit and the length of its run of partners, in vectors.
type row struct {
	unit    entry
	vectors int32
	// near is how many of those are computed. Groups compute all.
	near int32
}

// groupSize is the number of loose atoms that share a row.
const groupSize = 4

// group takes the place of groupSize rows, one for each member. The first has the
// number of vectors. The second has, in that field, how many of those are special,
// and the third where their limits start.
type group [groupSize]row

// ljPair holds -6 C6 and 12 C12.
type ljPair struct{ c6, c12 float32 }

// reduced returns the form that the vector kernels without charges take: the seventh root
// of c12, and c6 over the fourth power of that.
func (p ljPair) reduced() ljPair {
	if p == (ljPair{}) {
		return p
	}
	const leastRoot = 1e-4 // stands in for 0; its force is lost in rounding
	root := float32(math.Copysign(max(math.Pow(math.Abs(float64(p.c12)), 1.0/7), leastRoot), float64(p.c12)))
	return ljPair{float32(float64(p.c6) / math.Pow(float64(root), 4)), root}
}

const ljPairBytes = 8

// newtonFactor is left out of the vector kernels' 1/r^3, and so put into the
// constants around it.
const newtonFactor = 1.5

type pairArgs struct {
	x, f    []quad
	rows    []row
	entries []entry
	// A partner is near if any two sites are closer than the root of near2. Pruning may
	// write a vector past the end of entries, which it puts right, and past that of far.
	near2 float32
	far   []entry

	// types holds, for each slot, its type's offset in bytes within a row of table.
	types     []uint32
	table     []ljPair
	typeCount int
	// charges holds each slot's.
	charges []float32
	classes []classRow
	// limits takes the place of cutoff2 in the special vectors of groups, and has a
	// vector for each member. A lane of 0 leaves out a pair.
	limits []float32

	iSites, jSites int
	// siteTypes are the partners' types, where they are rigid.
	siteTypes [3]uint32
	// charge is newtonFactor f qi qj by i's site and j's, but without the charge
	// of a loose atom. c6 and c12 serve where neither side has a type of its own, and
	// are reduced for the kernels without charges.
	charge, c6, c12 [3][3]float32

	cutoff2     float32
	field       float32 // -2 k / newtonFactor
	fieldEnergy float32 // 3 k / newtonFactor
	fieldShift  float32 // c / newtonFactor
	ljShift     float32 // the cut-off to the power -6

	// energies is added to: Lennard-Jones, then Coulomb.
	energies [2]float64
}

// span is a run of candidates, or of cells.
type span struct{ first, end int32 }

type scanArgs struct {
	// x, y, z and entries describe the candidates. They may be read, and out may
	// be written, up to a vector past their last element.
	x, y, z []float32
	entries []entry
	spans   []span
	centres [groupSize][3]float32
	radius2 float32

	out   []entry
	found int

	laneNumbers [maxLanes]float32
}

func newScanArgs() *scanArgs {
	a := &scanArgs{}
	for lane := range a.laneNumbers {
		a.laneNumbers[lane] = float32(lane)
	}
	return a
}

// moveArgs describe a multiple of maxLanes units.
type moveArgs struct {
	x, v, f   []quad
	dt, perDt float32
	// topSpeeds2 is raised to the squared speeds of the centres, in any lanes, and to
	// those of a molecule's other sites times their weight, the ratio of the masses.
	topSpeeds2 [maxLanes]float32
	weight     float32

	// kicks is dt over each loose atom's mass, with a w of 0.
	kicks []quad

	siteKicks                            [3]float32
	ra, rb, rc, hydrogenShare, massRatio float32
	settle                               *engine.Settle
}

type lineArgs struct {
	from, to []quad
	// lines names each by its first slot.
	lines []entry
}

// unitCopy leads from a slot to an image's slot, or to an export's first point.
type unitCopy struct {
	from, to int32
	shift    quad
}

type copyArgs struct {
	array  []quad
	points []engine.Point
	copies []unitCopy
	sites  int
}
