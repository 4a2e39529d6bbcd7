// Each rank takes its device from hwdetect and computes on it with gorgonia.org/cu.
// That package needs CUDA 12's headers to build, and a working driver to start.
package main

import (
	"fmt"
	"log"
	"unsafe"

	"gorgonia.org/cu"

	"github.com/mpihw/mpihw/hwdetect"
	"github.com/mpihw/mpihw/mpinode"
	"github.com/mpihw/mpihw/mpinode/launch"
)

const ptx = `.version 6.0
.target sm_50
.address_size 64
.visible .entry add_indexes(.param .u64 sum) {
	.reg .u64 %address;
	.reg .u32 %index;
	ld.param.u64 %address, [sum];
	cvta.to.global.u64 %address, %address;
	mov.u32 %index, %tid.x;
	red.global.add.u32 [%address], %index;
	ret;
}`

func main() {
	check(launch.Run(launch.Options{}, run))
	launch.Exit(0)
}

// run is locked to its thread, as a CUDA context needs.
func run(world mpinode.Comm) error {
	hw, err := hwdetect.Detect(world, hwdetect.Options{Backend: hwdetect.CUDA, RequireGPU: true})
	if err != nil {
		return err
	}
	context := must(must(cu.GetDevice(hw.CUDAOrdinal())).MakeContext(cu.SchedAuto))
	kernel := must(must(cu.LoadData(ptx)).Function("add_indexes"))

	var sum uint32
	total := must(cu.MemAlloc(4))
	check(cu.MemcpyHtoD(total, unsafe.Pointer(&sum), 4))
	check(kernel.Launch(1, 1, 1, 256, 1, 1, 0, cu.Stream{}, []unsafe.Pointer{unsafe.Pointer(&total)}))
	check(cu.MemcpyDtoH(unsafe.Pointer(&sum), total, 4))

	used := must(must(cu.CurrentDevice()).UUID())
	fmt.Printf("rank %d: given %s, ran on GPU-%s, sum %d\n", world.Rank(), hw.UUID(), used, sum)
	return context.Destroy()
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Print(err)
		launch.Exit(1)
	}
}
