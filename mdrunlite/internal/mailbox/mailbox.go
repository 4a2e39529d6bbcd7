// Package mailbox carries repeated exchanges between the processes of a node through
// memory that they share.
//
// MPI moves a large message only once both ends are in a call to it, which ties each
// rank to its slowest neighbour. Here the sender leaves the data in a box and goes on.
// A receiver that has to wait for long does so in MPI, for an empty message. MPI may need
// the call to finish what the sender is waiting for.
package mailbox

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/mpihw/mpihw/mpinode"
)

const (
	// Tags is the number of exchanges that can be open at once, with tags that differ modulo it.
	Tags = 2
	// boxBytes is the room from one rank to another. The file is sparse, so only
	// what is used takes memory. Larger loads go through MPI.
	boxBytes = 1 << 26
)

// Segment is the shared memory that holds the boxes of one node.
type Segment struct {
	comm mpinode.Comm
	file *os.File
	// ranks lists those of the node, in rising order.
	ranks []int
	// mapped holds the boxes that have been used, by their offset in the file.
	mapped map[int64][]byte
}

// address is where a node's first rank holds the file open.
type address struct{ Path, Name string }

// Open is collective. It returns nil on a node whose ranks cannot share a file, as
// when each is in a container of its own.
func Open(comm mpinode.Comm) (*Segment, error) {
	node, err := comm.SplitNode()
	if err != nil {
		return nil, err
	}
	s := &Segment{comm: comm, mapped: map[int64][]byte{}}
	shared, err := s.openFile(node)
	err = errors.Join(err, node.Free())
	if err != nil || !shared {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Segment) openFile(node mpinode.Comm) (shared bool, err error) {
	s.ranks, err = mpinode.AllgatherValues(node, s.comm.Rank())
	if err != nil || node.Size() == 1 {
		return false, err
	}
	var at address
	var failure error
	if node.Rank() == 0 {
		at, failure = s.create()
	}
	at, err = mpinode.BroadcastValue(node, at, 0)
	if err != nil {
		return false, err
	}
	if node.Rank() != 0 {
		failure = s.join(at)
	}
	return mpinode.Agree(node, failure) == nil, nil
}

// create makes a file with no name in any folder, which so vanishes with the job.
func (s *Segment) create() (address, error) {
	name := "mdrunlite-" + rand.Text()
	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC)
	if err != nil {
		return address{}, err
	}
	s.file = os.NewFile(uintptr(fd), name)
	return address{fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), fd), name}, s.file.Truncate(s.offset(len(s.ranks), 0, 0, 0))
}

func (s *Segment) join(at address) error {
	// In another PID namespace, the path may lead to another process's file.
	target, err := os.Readlink(at.Path)
	if err != nil || !strings.Contains(target, at.Name) {
		return errors.New("the first rank's file is out of sight")
	}
	s.file, err = os.OpenFile(at.Path, os.O_RDWR, 0)
	return err
}

// offset places a box, by the ranks' places on the node.
func (s *Segment) offset(from, to, tag, turn int) int64 {
	return int64(((from*len(s.ranks)+to)*Tags+tag%Tags)*turns+turn) * boxBytes
}

// box returns the start of the box at an offset. Earlier views of it may become invalid.
func (s *Segment) box(offset int64, bytes int) ([]byte, error) {
	if old := s.mapped[offset]; len(old) < bytes {
		grown, err := unix.Mmap(int(s.file.Fd()), offset, min(2*bytes, boxBytes), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
		if err != nil {
			return nil, fmt.Errorf("mapping memory for the halo: %w", err)
		}
		unmap(old)
		s.mapped[offset] = grown
	}
	return s.mapped[offset][:bytes], nil
}

func unmap(box []byte) {
	if box != nil {
		_ = unix.Munmap(box) // fails only for what was never mapped
	}
}

// place returns a rank's place on the node.
func (s *Segment) place(rank int) (place int, onNode bool) { return slices.BinarySearch(s.ranks, rank) }

// Close is local. All exchanges must have been freed. The segment may be nil.
func (s *Segment) Close() {
	if s == nil {
		return
	}
	for _, box := range s.mapped {
		unmap(box)
	}
	clear(s.mapped)
	_ = s.file.Close() // it holds nothing to keep, and may be nil
}
