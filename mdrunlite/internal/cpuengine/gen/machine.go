package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// Kernels are described with avo's operands, whatever the instruction set.
type (
	// value is a vector in a register or in memory, and register one in a register.
	value    = operand.Op
	register = reg.VecVirtual
	// word is a pointer or an int in a register.
	word = reg.GPVirtual
	// mask marks some lanes.
	mask = reg.Register
)

// Memory holds a site as a quad of floats, x y z w, and a rigid molecule as a
// cache line of quads. Arithmetic wants all lanes' x in one vector. Plain loads
// and shuffles convert between the two faster than gather instructions do.
const (
	quadBytes = 16
	lineBytes = 64
	// zBytes is where z lies in a quad or a point.
	zBytes = 8
)

// rows hold a quad for each lane: lane n is in block n/4 of row n%4.
type rows [4]register

// address emits the code that finds a lane's first quad.
type address func(lane int) operand.Mem

// Pair kernels hold a vector of molecules in three batches of sites. The first has the
// centres, a molecule in each lane. The others have the outer sites, in an order that
// suits the machine.
const batches = 3

type moleculeAdder func(v *[batches][3]value, of address)

// operation is one of two operands.
type operation int

const (
	plus operation = iota
	minus
	times
	and
	// These are for vectors only. The greatest ignores a NaN in its first operand.
	over
	least
	greatest
	// These are for words only.
	shiftLeft
	shiftRight
)

// traits are what the description of a kernel must know of a machine.
type traits struct {
	// suffix ends the names of its functions.
	suffix string
	lanes  int
	// manyRegisters says that it has 32 for vectors, not 16.
	manyRegisters bool
	// spareRegisters says that masks, and operands in memory, take none of those 32.
	spareRegisters bool
	// fewWords says that its pair loops leave no register for a word.
	fewWords bool
	// slowPermutations says that those across a vector take much longer than those within its quads.
	slowPermutations bool
	// unlikeBatches is 2 if both batches of outer sites have the same site in each lane, and else 3.
	unlikeBatches int
}

// machine emits the instructions of one instruction set, on virtual registers.
type machine interface {
	control
	arithmetic
	shuffling
	// assembly returns the file of all functions.
	assembly() ([]byte, error)
}

// control is functions, loops and addresses.
type control interface {
	// beginFunction returns the function's one argument, which is a pointer.
	beginFunction(name string) word
	end()
	// slot returns aligned room for a vector on the stack. A function's first call must
	// come before any of its loops.
	slot() operand.Mem

	label(name string)
	// countDown takes a step off a word, in a register or in memory, and goes to a label unless that leaves 0.
	countDown(counter operand.Op, step int, label string)
	jumpIfLess(a, b word, label string)
	// replaceIfSpent takes 1 off a counter, and replaces a word if that leaves less than 0.
	replaceIfSpent(counter, replacement, replaced word)
	raiseToOne(r word)

	GP64() word
	moveWord(from, to operand.Op)
	// index loads an int32 that is not negative.
	index(from operand.Mem) word
	storeIndex(r word, to operand.Mem)
	addressOf(m operand.Mem) word
	// change applies an operation to a word. by is a number, a word, or one in memory.
	change(r word, op operation, by operand.Op)
	prefetch(m operand.Mem)
	// prefetchToWrite also takes the line away from the cores that have read it.
	prefetchToWrite(m operand.Mem)
}

// arithmetic works on all lanes alike. Operands may be in memory.
type arithmetic interface {
	vector() register
	// quad returns a register for one quad.
	quad() register
	// move loads, stores or copies.
	move(from, to value)
	broadcast(from operand.Mem) register
	// broadcastWord turns an int into a float.
	broadcastWord(r word) register
	constant(c float32) register
	zero() register

	compute(op operation, a, b value, to register)
	// addProduct adds a b to sum, in place, and returns sum. subProduct takes it away.
	addProduct(sum register, a, b value) register
	subProduct(sum register, a, b value) register
	// mulAdd returns c + a b, and mulSub c - a b. Both use up a.
	mulAdd(a register, b, c value) register
	mulSub(a register, b, c value) register
	sqrt(a value) register
	// roughInverseSqrt is good to 12 bits or more.
	roughInverseSqrt(a register) register

	// less returns the lanes where a < b, notLess the others, and both those of two masks.
	less(a register, b value) mask
	notLess(a register, b value) mask
	both(a, b mask) mask
	// These return a b and a / b in some lanes, and zero in the others. divWhere uses up b.
	mulWhere(lanes mask, a register, b value) register
	divWhere(lanes mask, a value, b register) register

	// addTo adds a vector or a quad to memory.
	addTo(v register, to operand.Mem)
	// addToDoubles adds the first two floats of a quad to two float64.
	addToDoubles(quad register, to operand.Mem)
}

// shuffling moves values between lanes.
type shuffling interface {
	// loadBlock loads one quad of a row. Block 0 must come first.
	loadBlock(from operand.Mem, row register, block int)
	storeBlock(row register, block int, to operand.Mem)
	// These move the x, y and z of a quad, and touch no memory past them.
	loadPoint(from operand.Mem) register
	storePoint(quad register, to operand.Mem)

	// columns returns the first n of x, y, z and w. rowsOf undoes that, with anything finite for w.
	columns(r rows, n int) []register
	rowsOf(v [3]value) rows
	// addQuads adds those rows to each lane's quad.
	addQuads(v [3]value, of address)
	// sumBlocks returns the sum of a vector's quads, and sumQuads in each lane that of its quad.
	sumBlocks(v register) register
	sumQuads(v register) register
	// appendLanes writes some lanes side by side, and moves end past them. It may
	// write anything to the rest of a vector's room.
	appendLanes(end word, v register, lanes mask)
	// picker returns what picks for each lane, from a vector or from the lane's own quad, the element that
	// the lowest bits of choices name.
	picker(choices register, fromQuad bool) func(table value) register

	// loadMolecules returns the x, y and z of each batch.
	loadMolecules(of address) [batches][]register
	// moleculeAdders returns the steps that go the other way, and add to what is there: one for each batch, or one
	// for all. It must be called before any loop. The fourth quad of a molecule's line may receive anything finite.
	moleculeAdders() []moleculeAdder
	// storeMolecules stores the rows of three sites, likewise.
	storeMolecules(sites [3]rows, of address)
	// bySite returns, for each batch, the floats of its sites.
	bySite(float func(site int) operand.Mem) [batches]register
	// leastOfMolecules returns, in each molecule's lane, the least of its three sites' values.
	leastOfMolecules(v [batches]register) register
}
