// Command gen writes the AVX2 and AVX-512 kernels of package cpuengine. One
// description serves both vector widths; portable.go has the plain twin of each
// kernel, and kernels.go the arguments that they read.
package main

import (
	"fmt"
	"log"
	"os"
	"regexp"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/pass"
	"github.com/mmcloughlin/avo/printer"
)

func main() {
	for file, g := range map[string]*generator{
		"avx2_amd64.s":   {lanes: 8, suffix: "AVX2"},
		"avx512_amd64.s": {lanes: 16, suffix: "AVX512"},
	} {
		text, err := g.generate()
		if err == nil {
			err = os.WriteFile("../"+file, text, 0o644)
		}
		if err != nil {
			log.Fatalf("%s: %v", file, err)
		}
	}
}

// The allocator does not know that AVX2 has only 16 registers, and the
// assembler would quietly encode the others for AVX-512.
var upperRegister = regexp.MustCompile(`\b[XY](1[6-9]|[23][0-9])\b`)

func (g *generator) generate() ([]byte, error) {
	g.Context = build.NewContext()
	for _, shape := range pairShapes {
		g.pairKernel(shape, forcesOnly)
		g.pairKernel(shape, withEnergies)
		g.pairKernel(shape, withPruning)
	}
	for _, shape := range groupShapes {
		g.groupKernel(shape, forcesOnly)
		g.groupKernel(shape, withEnergies)
	}
	g.scan("scan", 1)
	g.scan("scanGroup", groupSize)
	g.moveRigid()
	g.moveAtoms()
	g.addLines()
	g.imageKernels("Atoms", 1, 1)
	g.imageKernels("Rigid", 3, 4)
	g.exportKernels("Atoms", 1)
	g.exportKernels("Rigid", 3)

	file, err := g.Result()
	if err != nil {
		return nil, err
	}
	file.Includes = append(file.Includes, "go_asm.h")
	if err := pass.Compile.Execute(file); err != nil {
		return nil, err
	}
	text, err := printer.NewGoAsm(printer.Config{Name: "gen"}).Print(file)
	if name := upperRegister.Find(text); !g.wide() && name != nil {
		return nil, fmt.Errorf("out of registers: %s is in use", name)
	}
	return text, err
}
