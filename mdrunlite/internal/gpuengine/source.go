package gpuengine

import (
	"embed"
	"slices"
	"strings"
)

//go:generate kernels/make-ptx

var (
	//go:embed kernels/*.h
	headers embed.FS
	//go:embed kernels/kernels.cu
	includes string
	//go:embed kernels/kernels.ptx
	ptx string
)

// source returns the files that kernels.cu includes, as one text.
func source() (string, error) {
	var text strings.Builder
	for line := range strings.Lines(includes) {
		header, err := headers.ReadFile("kernels/" + strings.Split(line, `"`)[1])
		if err != nil {
			return "", err
		}
		text.Write(header)
	}
	return text.String(), nil
}

// ptxOf returns a module with only some of the kernels. The driver compiles all
// that it is given, and most of the code is for other systems.
func ptxOf(kernels ...kernel) string {
	const start = ".visible .entry "
	parts := strings.Split(ptx, start)
	module := parts[0]
	for _, entry := range parts[1:] {
		if slices.ContainsFunc(kernels, func(k kernel) bool { return strings.HasPrefix(entry, kernelNames[k]+"(") }) {
			module += start + entry
		}
	}
	return module
}

// kernel is an index into kernelNames.
type kernel int

const (
	pack kernel = iota
	unpack
	findInZones
	gather
	markExports
	send
	receive
	countBins
	sumBins
	fillBins
	arrange
	search
	searchBundles
	exclude
	stepSimpleRigid
	pruneSimpleRigid
	stepSimpleBundles
	stepTwoGases
	stepThreeGases
	stepNeutralBundles
	stepSalt
	stepGeneralBundles
	stepGeneralAtoms
	stepSimpleSolution
	pruneSimpleSolution
	stepTwinSolution
	pruneTwinSolution
	stepMixture
	evaluateBundles
	evaluate
)

var kernelNames = [...]string{
	pack: "pack", unpack: "unpack", findInZones: "find_in_zones", gather: "gather", markExports: "mark_exports", send: "send", receive: "receive",
	countBins: "count_bins", sumBins: "sum_bins", fillBins: "fill_bins", arrange: "arrange",
	search: "search", searchBundles: "search_bundles", exclude: "exclude",
	stepSimpleRigid: "step_simple_rigid", pruneSimpleRigid: "prune_simple_rigid",
	stepSimpleBundles: "step_simple_bundles", stepTwoGases: "step_two_gases", stepThreeGases: "step_three_gases",
	stepNeutralBundles: "step_neutral_bundles", stepSalt: "step_salt", stepGeneralBundles: "step_general_bundles",
	stepGeneralAtoms: "step_general_atoms", stepSimpleSolution: "step_simple_solution", pruneSimpleSolution: "prune_simple_solution",
	stepTwinSolution: "step_twin_solution", pruneTwinSolution: "prune_twin_solution", stepMixture: "step_mixture",
	evaluateBundles: "evaluate_bundles", evaluate: "evaluate",
}
