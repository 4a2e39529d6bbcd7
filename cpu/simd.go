package cpu

import (
	"fmt"
	"slices"
	"strings"

	"github.com/klauspost/cpuid/v2"
)

// SIMD is a level of vector instructions. A higher level includes the lower ones.
type SIMD int

// The levels that kernels are written for.
const (
	NoSIMD SIMD = iota // portable code
	AVX2               // AVX2 and FMA
	AVX512             // AVX-512 F, DQ, BW and VL
)

var simdNames = []string{"none", "avx2", "avx512"}

// BestSIMD is the highest level that this CPU and its operating system support.
func BestSIMD() SIMD { return SIMDOf(Features()) }

// Features names the running CPU's instruction sets that matter to numerical
// codes, as /proc/cpuinfo spells them.
func Features() []string {
	var names []string
	for _, f := range features {
		if cpuid.CPU.Has(f.id) {
			names = append(names, f.name)
		}
	}
	return names
}

var features = []struct {
	name string
	id   cpuid.FeatureID
}{
	{"sse2", cpuid.SSE2}, {"sse4_1", cpuid.SSE4}, {"avx", cpuid.AVX}, {"fma", cpuid.FMA3},
	{"avx2", cpuid.AVX2}, {"avx512f", cpuid.AVX512F}, {"avx512dq", cpuid.AVX512DQ},
	{"avx512bw", cpuid.AVX512BW}, {"avx512vl", cpuid.AVX512VL}, {"amx_tile", cpuid.AMXTILE},
	{"asimd", cpuid.ASIMD}, {"sve", cpuid.SVE},
}

// SIMDOf is the highest level that a CPU with the named features supports.
func SIMDOf(features []string) SIMD {
	has := func(names ...string) bool {
		return !slices.ContainsFunc(names, func(n string) bool { return !slices.Contains(features, n) })
	}
	switch {
	case !has("avx2", "fma"):
		return NoSIMD
	case has("avx512f", "avx512dq", "avx512bw", "avx512vl"):
		return AVX512
	}
	return AVX2
}

// ParseSIMD reads "avx512", "avx2" or "none", in any letter case.
func ParseSIMD(name string) (SIMD, error) {
	i := slices.Index(simdNames, strings.ToLower(strings.TrimSpace(name)))
	if i < 0 {
		return NoSIMD, fmt.Errorf("unknown SIMD level %.40q: want avx512, avx2 or none", name)
	}
	return SIMD(i), nil
}

func (s SIMD) String() string {
	if s < 0 || int(s) >= len(simdNames) {
		return fmt.Sprintf("SIMD(%d)", int(s))
	}
	return simdNames[s]
}

// MarshalText writes the level's name.
func (s SIMD) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads the level's name.
func (s *SIMD) UnmarshalText(text []byte) (err error) {
	*s, err = ParseSIMD(string(text))
	return err
}
