package main

import (
	"fmt"
	"math"
	"regexp"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/pass"
	"github.com/mmcloughlin/avo/printer"
	"github.com/mmcloughlin/avo/reg"
)

// x86 is the machine for AVX2 and, if it is wide, for AVX-512.
type x86 struct {
	*build.Context
	lanes int
	wide  bool

	// scratch points to the current function's slots.
	scratch      word
	scratchBytes int
	// divided says that its last quotient came from the divider.
	divided bool
}

func newX86(suffix string, lanes int) *generator {
	x := &x86{Context: build.NewContext(), lanes: lanes, wide: lanes == 16}
	return &generator{machine: x, traits: traits{
		suffix: suffix, lanes: lanes, manyRegisters: x.wide, spareRegisters: x.wide, fewWords: x.wide,
		slowPermutations: !x.wide, unlikeBatches: 2,
	}}
}

// The allocator does not know that AVX2 has only 16 registers, and the
// assembler would quietly encode the others for AVX-512.
var upperRegister = regexp.MustCompile(`\b[XY](1[6-9]|[23][0-9])\b`)

func (x *x86) assembly() ([]byte, error) {
	file, err := x.Result()
	if err != nil {
		return nil, err
	}
	file.Includes = append(file.Includes, "go_asm.h")
	if err := pass.Compile.Execute(file); err != nil {
		return nil, err
	}
	text, err := printer.NewGoAsm(printer.Config{Name: "gen"}).Print(file)
	if name := upperRegister.Find(text); !x.wide && name != nil {
		return nil, fmt.Errorf("out of registers: %s is in use", name)
	}
	return text, err
}

func (x *x86) beginFunction(name string) word {
	x.Function(name)
	x.SignatureExpr("func(args *byte)")
	x.scratch, x.scratchBytes, x.divided = nil, 0, false
	args := x.GP64()
	x.Load(x.Param("args"), args)
	return args
}

func (x *x86) end() {
	x.VZEROUPPER()
	x.RET()
}

func (x *x86) slot() operand.Mem {
	if x.scratch == nil {
		x.scratch = x.addressOf(x.AllocLocal(64).Offset(63))
		x.ANDQ(operand.I8(-64), x.scratch)
	}
	slot := at(x.scratch, x.scratchBytes)
	x.AllocLocal(4 * x.lanes)
	x.scratchBytes += 4 * x.lanes
	return slot
}

func (x *x86) label(name string) { x.Label(name) }

func (x *x86) countDown(counter operand.Op, step int, label string) {
	x.SUBQ(operand.U8(step), counter)
	x.JNZ(operand.LabelRef(label))
}

func (x *x86) jumpIfLess(a, b word, label string) {
	x.CMPQ(a, b)
	x.JLT(operand.LabelRef(label))
}

func (x *x86) replaceIfSpent(counter, replacement, replaced word) {
	x.DECQ(counter)
	x.CMOVQLT(replacement, replaced)
}

func (x *x86) raiseToOne(r word) {
	x.CMPQ(r, operand.U8(1))
	x.ADCQ(operand.U8(0), r)
}

func (x *x86) moveWord(from, to operand.Op) { x.MOVQ(from, to) }

func (x *x86) index(from operand.Mem) word {
	r := x.GP64()
	x.MOVLQZX(from, r)
	return r
}

func (x *x86) storeIndex(r word, to operand.Mem) { x.MOVL(r.As32(), to) }

func (x *x86) addressOf(m operand.Mem) word {
	r := x.GP64()
	x.LEAQ(m, r)
	return r
}

// global returns the address of one of the package's variables.
func (x *x86) global(name string) word {
	return x.addressOf(operand.NewDataAddr(operand.Symbol{Name: "·" + name}, 0))
}

func (x *x86) change(r word, op operation, by operand.Op) {
	n, isNumber := by.(operand.U32)
	if isNumber && n <= math.MaxInt8 {
		by = operand.U8(n)
	}
	switch op {
	case plus:
		x.ADDQ(by, r)
	case minus:
		x.SUBQ(by, r)
	case and:
		x.ANDQ(by, r)
	case shiftLeft:
		x.SHLQ(by, r)
	case shiftRight:
		x.SHRQ(by, r)
	case times:
		if isNumber {
			x.IMUL3Q(by, r, r)
		} else {
			x.IMULQ(by, r)
		}
	default:
		panic("no such operation on a word")
	}
}

func (x *x86) prefetch(m operand.Mem) { x.PREFETCHT0(m) }

// prefetchToWrite spells out PREFETCHW (R8), which the assembler lacks. Haswell takes it as a NOP.
func (x *x86) prefetchToWrite(m operand.Mem) {
	x.LEAQ(m, reg.R8)
	x.Instruction(&ir.Instruction{Opcode: "LONG", Operands: []operand.Op{operand.U32(0x080d0f41)}, Inputs: []operand.Op{reg.R8}})
}

func (x *x86) vector() register {
	if x.wide {
		return x.ZMM()
	}
	return x.YMM()
}

func (x *x86) quad() register { return x.XMM() }

func (x *x86) move(from, to value) { x.VMOVUPS(from, to) }

func (x *x86) broadcast(from operand.Mem) register { return x.unary(x.VBROADCASTSS, from) }

func (x *x86) broadcastBits(r word) register {
	quad := x.XMM()
	x.VMOVD(r.As32(), quad)
	return x.unary(x.VBROADCASTSS, quad)
}

func (x *x86) broadcastWord(r word) register { return x.unary(x.VCVTDQ2PS, x.broadcastBits(r)) }

func (x *x86) constant(c float32) register {
	bits := x.GP64()
	x.MOVL(operand.U32(math.Float32bits(c)), bits.As32())
	return x.broadcastBits(bits)
}

func (x *x86) zero() register {
	r := x.vector()
	x.VXORPS(r, r, r)
	return r
}

type instruction = func(...operand.Op)

func (x *x86) unary(op instruction, a value) register {
	r := x.vector()
	op(a, r)
	return r
}

func (x *x86) binary(op instruction, a, b value) register {
	r := x.vector()
	op(b, inRegister(x, a), r)
	return r
}

func (x *x86) compute(op operation, a, b value, to register) {
	map[operation]instruction{plus: x.VADDPS, minus: x.VSUBPS, times: x.VMULPS, over: x.VDIVPS,
		and: x.VANDPS, least: x.VMINPS, greatest: x.VMAXPS}[op](b, inRegister(x, a), to)
}

func (x *x86) addProduct(sum register, a, b value) register {
	x.VFMADD231PS(b, inRegister(x, a), sum)
	return sum
}

func (x *x86) subProduct(sum register, a, b value) register {
	x.VFNMADD231PS(b, inRegister(x, a), sum)
	return sum
}

func (x *x86) mulAdd(a register, b, c value) register {
	x.VFMADD213PS(c, inRegister(x, b), a)
	return a
}

func (x *x86) mulSub(a register, b, c value) register {
	x.VFNMADD213PS(c, inRegister(x, b), a)
	return a
}

func (x *x86) sqrt(a value) register { return x.unary(x.VSQRTPS, a) }

func (x *x86) roughInverseSqrt(a register) register {
	if x.wide {
		return x.unary(x.VRSQRT14PS, a)
	}
	r := x.vector()
	x.VRSQRTPS(a, r)
	return r
}

func (x *x86) less(a register, b value) mask    { return x.compare(0x11, a, b) }
func (x *x86) notLess(a register, b value) mask { return x.compare(0x15, a, b) }

func (x *x86) compare(predicate operand.U8, a register, b value) mask {
	var lanes mask = x.K()
	if !x.wide {
		lanes = x.vector()
	}
	x.VCMPPS(predicate, b, a, lanes)
	return lanes
}

func (x *x86) both(a, b mask) mask {
	if !x.wide {
		return binary(x, and, a, b)
	}
	x.KANDW(a, b, a)
	return a
}

func (x *x86) mulWhere(lanes mask, a register, b value) register {
	if !x.wide {
		return binary(x, and, binary(x, times, a, b), lanes)
	}
	r := x.vector()
	x.VMULPS_Z(b, a, lanes, r)
	return r
}

func (x *x86) divWhere(lanes mask, a value, b register) register {
	if !x.wide {
		return binary(x, and, binary(x, over, a, b), lanes)
	}
	// Intel's divider holds up the other work, so every other quotient is an estimate and its correction.
	x.divided = !x.divided
	if !x.divided {
		inverse := x.unary(x.VRCP14PS, b)
		quotient := binary(x, times, inverse, a)
		x.VFMADD231PS_Z(x.mulSub(b, quotient, a), inverse, lanes, quotient)
		return quotient
	}
	r := x.vector()
	x.VDIVPS_Z(b, inRegister(x, a), lanes, r)
	return r
}

func (x *x86) addTo(v register, to operand.Mem) { x.addPieceTo(v, v.Size(), to) }

func (x *x86) addPieceTo(piece operand.Op, bytes uint, to operand.Mem) {
	sum := map[uint]func() register{16: x.XMM, 32: x.YMM, 64: x.ZMM}[bytes]()
	x.VADDPS(to, piece, sum)
	x.VMOVUPS(sum, to)
}

func (x *x86) addToDoubles(quad register, to operand.Mem) {
	sum := x.XMM()
	x.VCVTPS2PD(quad, sum)
	x.VADDPD(to, sum, sum)
	x.VMOVUPS(sum, to)
}
