// Package mpinode is the small part of MPI that hardware detection and a halo
// exchange need, behind one interface. Package mpi implements it on a real MPI
// library and package inproc on goroutines; package launch chooses between them.
package mpinode

// Comm is a group of ranks. Every method but Rank, Size, Launch and NewExchange
// is collective: all ranks call it, in the same order. A Comm belongs to one
// goroutine.
type Comm interface {
	Rank() int
	Size() int
	// Launch says how this process was started, and on which MPI.
	Launch() Launch

	// Split groups the ranks that pass the same colour, which is not negative,
	// and keeps their order.
	Split(color int) (Comm, error)
	// SplitNode groups the ranks that share memory, and keeps their order.
	SplitNode() (Comm, error)

	Barrier() error
	// Broadcast returns root's data on every rank.
	Broadcast(data []byte, root int) ([]byte, error)
	// Gather returns every rank's data on root, and nil elsewhere.
	Gather(data []byte, root int) ([][]byte, error)
	// Scatter returns to each rank its own element of root's parts.
	Scatter(parts [][]byte, root int) ([]byte, error)
	// Allgather returns every rank's data on every rank.
	Allgather(data []byte) ([][]byte, error)
	// Sum replaces each value by its sum over the ranks.
	Sum(values []float64) error

	// NewExchange prepares point-to-point transfers. Each send must meet a
	// receive of the same tag and length on its peer, which may be this rank.
	// Messages between two ranks match in order, and may be empty.
	NewExchange(tag int, sends, receives []Message) (Exchange, error)

	// Free releases a communicator that Split or SplitNode returned.
	Free() error
}

// Message is a buffer and the rank at the other end.
type Message struct {
	Peer int
	Data []byte
}

// Exchange is a set of transfers that can run many times without allocating.
// Its buffers must be left alone between Start and Wait.
type Exchange interface {
	Start() error
	Wait() error
	// Free releases the exchange and its hold on the buffers.
	Free() error
}
