package main

import (
	"fmt"
	"math"
	"math/bits"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// neon is the machine for arm64. A vector is one quad, and no instruction
// takes an operand from memory, so those are loaded first.
type neon struct {
	*reg.Collection
	functions []*armFunction
	// sums remembers the addresses that were added up from a base and an index, while both hold.
	sums map[operand.Mem]word
}

func newNEON() *generator {
	n := &neon{Collection: reg.NewCollection(), sums: map[operand.Mem]word{}}
	return &generator{machine: n, traits: traits{suffix: "NEON", lanes: 4, manyRegisters: true, unlikeBatches: 3}}
}

func (n *neon) current() *armFunction { return n.functions[len(n.functions)-1] }

func (n *neon) append(s statement) { n.current().body = append(n.current().body, s) }

// emit takes an instruction in Go's notation.
func (n *neon) emit(format string, registers ...reg.Register) {
	n.append(statement{format: format, registers: registers})
}

func (n *neon) encode(op opcode, registers ...reg.Register) {
	n.append(statement{format: op.format, encoding: op.encoding, registers: registers})
}

// result returns that of an instruction, in a new register.
func (n *neon) result(op opcode, operands ...value) register {
	r := n.vector()
	registers := []reg.Register{r}
	for _, v := range operands {
		registers = append(registers, inRegister(n, v))
	}
	n.encode(op, registers...)
	return r
}

// place returns a format for an address, and the register that it takes. A slot has none.
func (n *neon) place(m operand.Mem) (string, []reg.Register) {
	offset := fmt.Sprint(m.Disp)
	if m.Symbol.Name != "" {
		offset = fmt.Sprintf("(%s+%d)", m.Symbol.Name, m.Disp)
	}
	if m.Base == nil {
		return offset + "(RSP)", nil
	}
	if m.Index == nil {
		return offset + "(R%d)", []reg.Register{m.Base}
	}
	terms := operand.Mem{Base: m.Base, Index: m.Index, Scale: m.Scale}
	if n.sums[terms] == nil {
		n.sums[terms] = n.GP64()
		n.emit(fmt.Sprintf("ADD R%%d<<%d, R%%d, R%%d", bits.TrailingZeros8(m.Scale)), m.Index, m.Base, n.sums[terms])
	}
	return offset + "(R%d)", []reg.Register{n.sums[terms]}
}

// load and store take an instruction's name, and R or F for the kind of its register.
func (n *neon) load(name, kind string, from operand.Mem, to reg.Register) {
	place, base := n.place(from)
	n.emit(name+" "+place+", "+kind+"%d", append(base, to)...)
}

func (n *neon) store(name, kind string, from reg.Register, to operand.Mem) {
	place, base := n.place(to)
	n.emit(name+" "+kind+"%d, "+place, append([]reg.Register{from}, base...)...)
}

func (n *neon) beginFunction(name string) word {
	n.functions = append(n.functions, &armFunction{name: name})
	args := n.GP64()
	n.emit("MOVD args+0(FP), R%d", args)
	return args
}

func (n *neon) end() { n.emit("RET") }

// slot leaves out the frame's first quad, which starts with the return address.
func (n *neon) slot() operand.Mem {
	f := n.current()
	offset := max(f.frameBytes, quadBytes)
	f.frameBytes = offset + quadBytes
	return operand.Mem{Disp: offset}
}

func (n *neon) label(name string) {
	clear(n.sums)
	n.append(statement{label: name})
}

func (n *neon) countDown(counter operand.Op, step int, label string) {
	r := n.inWord(counter)
	n.change(r, minus, number(step))
	n.moveWord(r, counter)
	n.append(statement{format: "CBNZ R%d, " + label, registers: []reg.Register{r}, target: label})
}

func (n *neon) jumpIfLess(a, b word, label string) {
	n.emit("CMP R%d, R%d", b, a)
	n.append(statement{format: "BLT " + label, target: label})
}

func (n *neon) replaceIfSpent(counter, replacement, replaced word) {
	clear(n.sums)
	n.emit("SUBS $1, R%[1]d, R%[1]d", counter)
	n.emit("CSEL LT, R%[1]d, R%[2]d, R%[2]d", replacement, replaced)
}

func (n *neon) raiseToOne(r word) {
	clear(n.sums)
	n.emit("CMP $0, R%d", r)
	n.emit("CINC EQ, R%[1]d, R%[1]d", r)
}

func (n *neon) inWord(op operand.Op) word {
	r, ok := op.(word)
	if !ok {
		r = n.GP64()
		n.moveWord(op, r)
	}
	return r
}

func (n *neon) moveWord(from, to operand.Op) {
	if m, ok := to.(operand.Mem); ok {
		n.store("MOVD", "R", from.(word), m)
		return
	}
	switch from := from.(type) {
	case operand.Mem:
		n.load("MOVD", "R", from, to.(word))
	case operand.U32:
		n.emit(fmt.Sprintf("MOVD $%#x, R%%d", uint32(from)), to.(word))
	case word:
		n.append(statement{format: "MOVD R%[2]d, R%[1]d", registers: []reg.Register{to.(word), from}, copies: true})
	}
	clear(n.sums)
}

func (n *neon) index(from operand.Mem) word {
	r := n.GP64()
	n.load("MOVWU", "R", from, r)
	return r
}

func (n *neon) storeIndex(r word, to operand.Mem) { n.store("MOVW", "R", r, to) }

func (n *neon) addressOf(m operand.Mem) word {
	r := n.GP64()
	place, base := n.place(m)
	n.emit("MOVD $"+place+", R%d", append(base, r)...)
	return r
}

func (n *neon) change(r word, op operation, by operand.Op) {
	name := map[operation]string{plus: "ADD", minus: "SUB", times: "MUL", and: "AND", shiftLeft: "LSL", shiftRight: "LSR"}[op]
	if amount, isNumber := by.(operand.U32); isNumber && op != times {
		n.emit(fmt.Sprintf("%s $%d, R%%d", name, uint32(amount)), r)
	} else {
		n.emit(name+" R%d, R%d", n.inWord(by), r)
	}
	clear(n.sums)
}

func (n *neon) prefetch(m operand.Mem) {
	place, base := n.place(m)
	n.emit("PRFM "+place+", PLDL1KEEP", base...)
}

func (n *neon) prefetchToWrite(m operand.Mem) {
	place, base := n.place(m)
	n.emit("PRFM "+place+", PSTL1KEEP", base...)
}

func (n *neon) vector() register { return n.XMM() }
func (n *neon) quad() register   { return n.XMM() }

func (n *neon) move(from, to value) {
	if m, ok := to.(operand.Mem); ok {
		n.store("FMOVQ", "F", from.(register), m)
	} else if m, ok := from.(operand.Mem); ok {
		n.load("FMOVQ", "F", m, to.(register))
	} else {
		n.append(statement{format: "VMOV V%[2]d.B16, V%[1]d.B16", registers: []reg.Register{to.(register), from.(register)}, copies: true})
	}
}

func (n *neon) broadcast(from operand.Mem) register {
	r := n.vector()
	n.load("FMOVS", "F", from, r)
	n.emit("VDUP V%[1]d.S[0], V%[1]d.S4", r)
	return r
}

func (n *neon) broadcastBits(bits operand.Op) register {
	r := n.vector()
	n.emit("VDUP R%d, V%d.S4", n.inWord(bits), r)
	return r
}

func (n *neon) broadcastWord(r word) register { return n.result(scvtf, n.broadcastBits(r)) }

func (n *neon) constant(c float32) register { return n.broadcastBits(operand.U32(math.Float32bits(c))) }

func (n *neon) zero() register {
	r := n.vector()
	n.emit("VMOVI $0, V%d.B16", r)
	return r
}

func (n *neon) compute(op operation, a, b value, to register) {
	opcodes := map[operation]opcode{plus: fadd, minus: fsub, times: fmul, over: fdiv, and: andBits, least: fmin, greatest: fmaxnm}
	n.encode(opcodes[op], to, inRegister(n, a), inRegister(n, b))
}

func (n *neon) addProduct(sum register, a, b value) register {
	n.encode(fmla, sum, inRegister(n, a), inRegister(n, b))
	return sum
}

func (n *neon) subProduct(sum register, a, b value) register {
	n.encode(fmls, sum, inRegister(n, a), inRegister(n, b))
	return sum
}

func (n *neon) mulAdd(a register, b, c value) register { return n.addProduct(copyOf(n, c), a, b) }
func (n *neon) mulSub(a register, b, c value) register { return n.subProduct(copyOf(n, c), a, b) }

func (n *neon) sqrt(a value) register { return n.result(fsqrt, a) }

// roughInverseSqrt takes a Newton step, as the estimate has only 8 bits.
func (n *neon) roughInverseSqrt(a register) register {
	y := n.result(frsqrte, a)
	return n.result(fmul, y, n.result(frsqrts, n.result(fmul, y, y), a))
}

func (n *neon) less(a register, b value) mask    { return n.result(fcmgt, b, a) }
func (n *neon) notLess(a register, b value) mask { return n.result(notBits, n.less(a, b)) }
func (n *neon) both(a, b mask) mask              { return n.result(andBits, a, b) }

func (n *neon) mulWhere(lanes mask, a register, b value) register {
	return n.result(andBits, n.result(fmul, a, b), lanes)
}

func (n *neon) divWhere(lanes mask, a value, b register) register {
	return n.result(andBits, n.result(fdiv, a, b), lanes)
}

func (n *neon) addTo(v register, to operand.Mem) { n.move(n.result(fadd, v, to), to) }

func (n *neon) addToDoubles(quad register, to operand.Mem) {
	n.move(n.result(faddDouble, n.result(fcvtl, quad), to), to)
}
