package cpuengine

import "github.com/mpihw/mpihw/cpu"

func kernelsFor(level cpu.SIMD) *kernels {
	switch level {
	case cpu.AVX512:
		return &avx512
	case cpu.AVX2:
		return &avx2
	}
	return &portable
}

// packings lists the set bits of each byte, for AVX2, which cannot compress a vector.
var packings = func() (all [256][8]uint8) { //nolint:unused // by the assembly
	for mask := range all {
		lanes := all[mask][:0]
		for lane := range uint8(8) {
			if mask>>lane&1 != 0 {
				lanes = append(lanes, lane)
			}
		}
	}
	return all
}()

// lineOrders picks a molecule's three quads for AVX-512, by the block that has its
// centre. See addToMolecules in package gen.
var lineOrders = func() (all [4][maxLanes]int32) { //nolint:unused // by the assembly
	for block := range int32(len(all)) {
		for i := range int32(4) {
			outer := maxLanes + 8*(block%2) + i
			all[block][i], all[block][4+i], all[block][8+i] = 4*block+i, outer, outer+4
		}
	}
	return all
}()

var avx2 = kernels{
	lanes: 8, members: groupSize,
	pairs: [shapeCount][variantCount]func(*pairArgs){
		waterShape:     {waterForcesAVX2, waterEnergiesAVX2, waterPruningAVX2},
		rigidShape:     {rigidForcesAVX2, rigidEnergiesAVX2, rigidPruningAVX2},
		atomRigidShape: {atomRigidForcesAVX2, atomRigidEnergiesAVX2, atomRigidPruningAVX2},
		atomsShape:     {atomsForcesAVX2, atomsEnergiesAVX2, atomsForcesAVX2},
		saltShape:      {saltForcesAVX2, saltEnergiesAVX2, saltForcesAVX2},
		mixtureShape:   {mixtureForcesAVX2, mixtureEnergiesAVX2, mixtureForcesAVX2},
		nobleShape:     {nobleForcesAVX2, nobleEnergiesAVX2, nobleForcesAVX2},
	},
	atoms: unitKernels{moveAtomsAVX2, spreadAtomsAVX2, collectAtomsAVX2, exportAtomsAVX2, addExportedAtomsAVX2},
	rigid: unitKernels{moveRigidAVX2, spreadRigidAVX2, collectRigidAVX2, exportRigidAVX2, addExportedRigidAVX2},
	scan:  scanAVX2, scanGroup: scanGroupAVX2, addLines: addLinesAVX2,
}

func waterForcesAVX2(args *pairArgs)
func waterEnergiesAVX2(args *pairArgs)
func waterPruningAVX2(args *pairArgs)
func rigidForcesAVX2(args *pairArgs)
func rigidEnergiesAVX2(args *pairArgs)
func rigidPruningAVX2(args *pairArgs)
func atomRigidForcesAVX2(args *pairArgs)
func atomRigidEnergiesAVX2(args *pairArgs)
func atomRigidPruningAVX2(args *pairArgs)
func atomsForcesAVX2(args *pairArgs)
func atomsEnergiesAVX2(args *pairArgs)
func saltForcesAVX2(args *pairArgs)
func saltEnergiesAVX2(args *pairArgs)
func mixtureForcesAVX2(args *pairArgs)
func mixtureEnergiesAVX2(args *pairArgs)
func nobleForcesAVX2(args *pairArgs)
func nobleEnergiesAVX2(args *pairArgs)
func scanGroupAVX2(args *scanArgs)
func scanAVX2(args *scanArgs)
func moveAtomsAVX2(args *moveArgs)
func moveRigidAVX2(args *moveArgs)
func spreadAtomsAVX2(args *copyArgs)
func spreadRigidAVX2(args *copyArgs)
func collectAtomsAVX2(args *copyArgs)
func collectRigidAVX2(args *copyArgs)
func exportAtomsAVX2(args *copyArgs)
func exportRigidAVX2(args *copyArgs)
func addExportedAtomsAVX2(args *copyArgs)
func addExportedRigidAVX2(args *copyArgs)
func addLinesAVX2(args *lineArgs)

var avx512 = kernels{
	lanes: 16, members: groupSize,
	pairs: [shapeCount][variantCount]func(*pairArgs){
		waterShape:     {waterForcesAVX512, waterEnergiesAVX512, waterPruningAVX512},
		rigidShape:     {rigidForcesAVX512, rigidEnergiesAVX512, rigidPruningAVX512},
		atomRigidShape: {atomRigidForcesAVX512, atomRigidEnergiesAVX512, atomRigidPruningAVX512},
		atomsShape:     {atomsForcesAVX512, atomsEnergiesAVX512, atomsForcesAVX512},
		saltShape:      {saltForcesAVX512, saltEnergiesAVX512, saltForcesAVX512},
		mixtureShape:   {mixtureForcesAVX512, mixtureEnergiesAVX512, mixtureForcesAVX512},
		nobleShape:     {nobleForcesAVX512, nobleEnergiesAVX512, nobleForcesAVX512},
	},
	atoms: unitKernels{moveAtomsAVX512, spreadAtomsAVX512, collectAtomsAVX512, exportAtomsAVX512, addExportedAtomsAVX512},
	rigid: unitKernels{moveRigidAVX512, spreadRigidAVX512, collectRigidAVX512, exportRigidAVX512, addExportedRigidAVX512},
	scan:  scanAVX512, scanGroup: scanGroupAVX512, addLines: addLinesAVX512,
}

func waterForcesAVX512(args *pairArgs)
func waterEnergiesAVX512(args *pairArgs)
func waterPruningAVX512(args *pairArgs)
func rigidForcesAVX512(args *pairArgs)
func rigidEnergiesAVX512(args *pairArgs)
func rigidPruningAVX512(args *pairArgs)
func atomRigidForcesAVX512(args *pairArgs)
func atomRigidEnergiesAVX512(args *pairArgs)
func atomRigidPruningAVX512(args *pairArgs)
func atomsForcesAVX512(args *pairArgs)
func atomsEnergiesAVX512(args *pairArgs)
func saltForcesAVX512(args *pairArgs)
func saltEnergiesAVX512(args *pairArgs)
func mixtureForcesAVX512(args *pairArgs)
func mixtureEnergiesAVX512(args *pairArgs)
func nobleForcesAVX512(args *pairArgs)
func nobleEnergiesAVX512(args *pairArgs)
func scanGroupAVX512(args *scanArgs)
func scanAVX512(args *scanArgs)
func moveAtomsAVX512(args *moveArgs)
func moveRigidAVX512(args *moveArgs)
func spreadAtomsAVX512(args *copyArgs)
func spreadRigidAVX512(args *copyArgs)
func collectAtomsAVX512(args *copyArgs)
func collectRigidAVX512(args *copyArgs)
func exportAtomsAVX512(args *copyArgs)
func exportRigidAVX512(args *copyArgs)
func addExportedAtomsAVX512(args *copyArgs)
func addExportedRigidAVX512(args *copyArgs)
func addLinesAVX512(args *lineArgs)
