// A program that starts MPI through a binding of its own, here plain cgo, hands
// its communicator to hwdetect. For MPICH, change ompi to mpich.
package main

// #cgo pkg-config: ompi
// #include <mpi.h>
// static int world(void) { return MPI_Comm_c2f(MPI_COMM_WORLD); }
import "C"

import (
	"fmt"
	"log"
	"runtime"

	"github.com/mpihw/mpihw/hwdetect"
	"github.com/mpihw/mpihw/mpinode/launch"
	"github.com/mpihw/mpihw/mpinode/mpi"
)

func main() {
	runtime.LockOSThread() // MPI belongs to the thread that starts it
	C.MPI_Init(nil, nil)

	comm, err := mpi.Adopt(int(C.world())) // or mpi.AdoptWorld(), if the binding hides its handles
	if err != nil {
		log.Fatal(err)
	}
	hw, err := hwdetect.Detect(comm, hwdetect.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("rank %d: local rank %d, CUDA ordinal %d, %d threads (%s)\n",
		comm.Rank(), hw.LocalRank, hw.CUDAOrdinal(), hw.Threads, hw.Reason)
	if err := comm.Free(); err != nil {
		log.Fatal(err)
	}

	C.MPI_Finalize()
	launch.Exit(0)
}
