package gpuengine

import "github.com/mpihw/mpihw/mdrunlite/internal/engine"

// These mirror kernels/dialect.h and kernels/data.h, which explains them.

const (
	groupSize  = 128
	lanes      = 8
	groupTeams = groupSize / lanes
	bundle     = 4
	maxSlots   = 1 << 26

	interior = 1

	allMovers, earlyMovers, lateMovers = 0, 1, 2

	general, twins, simple = 0, 1, 2
)

type float4 [4]float32

type launchRange struct{ first, end, firstGroup, teamBits, lanes int32 }

type species struct {
	first, count                         int32
	home, firstInSnapshot                int32
	ranges                               [3]launchRange
	sites, firstKind, excludes           int32
	forms                                [engine.MaxSpecies]int32
	radius                               float32
	ra, rb, rc, hydrogenShare, massRatio float32
	ordinarySpeed2                       float32
}

type setup struct {
	shifts                     [27]float4
	toCells                    [3]float4
	species                    [engine.MaxSpecies]species
	cells, periodic            [3]int32
	cellsPerNm                 [3]float32
	rowNm, rowSlide            [2]float32
	rowSlant, cellsPerX        float32
	speciesCount, slots        int32
	movers, typeCount, binSets int32
	capacity                   int32
	frozen                     int32
	cutoff, buffer, dt         float32
	pruningRadius              float32
	fieldK, fieldC, ljShift    float32
}

type law struct{ charges, field, c6, c12 float32 }

type fixedLaws [4]law

type launch struct {
	laws                          fixedLaws
	ranges                        [2]launchRange
	solvent, subset, saves        int32
	lastGroup                     int32
	speciesCount, slots, capacity int32
	cutoff2                       float32
	pruned, isLast                int32
}

type kind struct {
	charge         float32
	atomType       int32
	inverseMass    float32
	firstExclusion int32
}

type block struct{ firstAtom, firstKind, kinds int32 }

type zone struct {
	normals       [3]float4
	lo, hi, shift float4
	outer         int32
	_             [3]int32
}

type piece struct {
	shift                           float4
	address                         [2]address
	first, end                      int32
	sites, firstOrigin, firstListed int32
	_                               [3]int32
}

type status struct {
	blownUp, longestList int32
	topSpeed2            float32
	outerKinetic         uint32
}
