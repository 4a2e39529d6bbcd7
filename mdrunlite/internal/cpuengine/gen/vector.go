package main

import (
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// generator emits float32 vector code of one width.
type generator struct {
	*build.Context
	lanes  int
	suffix string

	// These belong to the function being written.
	argsType      string
	args, scratch reg.GPVirtual
	scratchBytes  int
}

// value is a vector in a register or in memory, and register one in a register.
type (
	value    = operand.Op
	register = reg.VecVirtual
)

func (g *generator) wide() bool { return g.lanes == 16 }

// begin starts a function whose one argument points to a struct of argsType.
func (g *generator) begin(name, argsType string) {
	g.Function(name + g.suffix)
	g.SignatureExpr("func(args *byte)")
	g.argsType, g.args, g.scratch, g.scratchBytes = argsType, g.GP64(), nil, 0
	g.Load(g.Param("args"), g.args)
}

func (g *generator) end() {
	g.VZEROUPPER()
	g.RET()
}

// field addresses a field of the arguments, by the offset that the Go compiler
// puts in go_asm.h.
func (g *generator) field(name string) operand.Mem {
	return operand.Mem{Base: g.args, Symbol: operand.Symbol{Name: g.argsType + "_" + name}}
}

// word loads a pointer, an int or the address in a slice.
func (g *generator) word(m operand.Mem) reg.GPVirtual {
	r := g.GP64()
	g.MOVQ(m, r)
	return r
}

// length loads the length of a slice.
func (g *generator) length(name string) reg.GPVirtual { return g.word(g.field(name).Offset(8)) }

// index loads an int32 that is not negative.
func (g *generator) index(m operand.Mem) reg.GPVirtual {
	r := g.GP64()
	g.MOVLQZX(m, r)
	return r
}

func at(base reg.Register, offset int) operand.Mem { return operand.Mem{Base: base, Disp: offset} }

func (g *generator) vector() register {
	if g.wide() {
		return g.ZMM()
	}
	return g.YMM()
}

// park stores a vector on the stack, aligned, to free its register. A function's
// first call must come before any of its loops.
func (g *generator) park(v register) operand.Mem {
	slot := g.slot()
	g.VMOVAPS(v, slot)
	return slot
}

// parkWord does the same for a pointer or an int.
func (g *generator) parkWord(r reg.GPVirtual) operand.Mem {
	slot := g.slot()
	g.MOVQ(r, slot)
	return slot
}

func (g *generator) slot() operand.Mem {
	if g.scratch == nil {
		g.scratch = g.GP64()
		g.LEAQ(g.AllocLocal(64).Offset(63), g.scratch)
		g.ANDQ(operand.I8(-64), g.scratch)
	}
	slot := at(g.scratch, g.scratchBytes)
	g.AllocLocal(4 * g.lanes)
	g.scratchBytes += 4 * g.lanes
	return slot
}

// keep parks a vector only where registers are scarce.
func (g *generator) keep(v register) value {
	if g.wide() {
		return v
	}
	return g.park(v)
}

// update changes a vector in place, whether it is kept in a register or parked.
func (g *generator) update(v value, change func(register)) {
	r := g.inRegister(v)
	change(r)
	if slot, parked := v.(operand.Mem); parked {
		g.store(r, slot)
	}
}

func (g *generator) copyOf(v value) register {
	r := g.vector()
	g.VMOVUPS(v, r)
	return r
}

func (g *generator) inRegister(v value) register {
	if r, ok := v.(register); ok {
		return r
	}
	return g.copyOf(v)
}

func (g *generator) broadcast(m value) register {
	r := g.vector()
	g.VBROADCASTSS(m, r)
	return r
}

func (g *generator) constant(c float32) register {
	bits, x := g.GP32(), g.XMM()
	g.MOVL(operand.U32(math.Float32bits(c)), bits)
	g.VMOVD(bits, x)
	return g.broadcast(x)
}

func (g *generator) zero() register {
	r := g.vector()
	g.VXORPS(r, r, r)
	return r
}

// binary returns a op b in a new register.
func (g *generator) binary(op func(...operand.Op), a, b value) register {
	r := g.vector()
	op(b, g.inRegister(a), r)
	return r
}

func (g *generator) add(a, b value) register { return g.binary(g.VADDPS, a, b) }
func (g *generator) sub(a, b value) register { return g.binary(g.VSUBPS, a, b) }
func (g *generator) mul(a, b value) register { return g.binary(g.VMULPS, a, b) }
func (g *generator) min(a, b value) register { return g.binary(g.VMINPS, a, b) }
func (g *generator) div(a, b value) register { return g.binary(g.VDIVPS, a, b) }

func (g *generator) sqrt(a value) register {
	r := g.vector()
	g.VSQRTPS(a, r)
	return r
}

// addProduct adds a b to sum, in place, and returns sum.
func (g *generator) addProduct(sum register, a, b value) register {
	g.VFMADD231PS(b, g.inRegister(a), sum)
	return sum
}

// subProduct takes a b from sum, in place, and returns sum.
func (g *generator) subProduct(sum register, a, b value) register {
	g.VFNMADD231PS(b, g.inRegister(a), sum)
	return sum
}

func (g *generator) dot(a, b [3]value) register {
	return g.addProduct(g.addProduct(g.mul(a[0], b[0]), a[1], b[1]), a[2], b[2])
}

// roughInverseSqrt is good to 12 bits, or 14 on AVX-512.
func (g *generator) roughInverseSqrt(a value) register {
	r := g.vector()
	if g.wide() {
		g.VRSQRT14PS(a, r)
	} else {
		g.VRSQRTPS(a, r)
	}
	return r
}

// less returns the mask of the lanes where a < b.
func (g *generator) less(a register, b value) reg.Register { return g.compare(0x11, a, b) }

// notLess returns the mask of the other lanes.
func (g *generator) notLess(a register, b value) reg.Register { return g.compare(0x15, a, b) }

func (g *generator) compare(predicate operand.U8, a register, b value) reg.Register {
	var mask reg.Register = g.K()
	if !g.wide() {
		mask = g.vector()
	}
	g.VCMPPS(predicate, b, a, mask)
	return mask
}

// divWhere returns a / b in the lanes of mask, and zero in the others.
func (g *generator) divWhere(mask reg.Register, a value, b register) register {
	if !g.wide() {
		return g.binary(g.VANDPS, g.div(a, b), mask)
	}
	r := g.vector()
	g.VDIVPS_Z(b, g.inRegister(a), mask, r)
	return r
}

// mulWhere returns a b in the lanes of mask, and zero in the others.
func (g *generator) mulWhere(mask reg.Register, a register, b value) register {
	if !g.wide() {
		return g.binary(g.VANDPS, g.mul(a, b), mask)
	}
	r := g.vector()
	g.VMULPS_Z(b, a, mask, r)
	return r
}

// both returns the lanes that are in two masks.
func (g *generator) both(a, b reg.Register) reg.Register {
	if !g.wide() {
		return g.binary(g.VANDPS, a, b)
	}
	g.KANDW(a, b, a)
	return a
}

// appendLanes writes the lanes of a mask side by side, and moves end past them. It
// may write anything to the rest of a vector's room.
func (g *generator) appendLanes(end reg.GPVirtual, v register, mask reg.Register) {
	bits, packed := g.GP64(), g.vector()
	if g.wide() {
		g.KMOVW(mask, bits.As32())
		// Into a register: compressing straight to memory is very slow on Zen 4.
		g.VPCOMPRESSD_Z(v, mask, packed)
	} else {
		packings := g.global("packings")
		g.VMOVMSKPS(mask, bits.As32())
		g.VPMOVZXBD(operand.Mem{Base: packings, Index: bits, Scale: 8}, packed)
		g.VPERMD(v, packed, packed)
	}
	g.store(packed, at(end, 0))
	g.POPCNTQ(bits, bits)
	g.LEAQ(quad(end, bits), end)
}
