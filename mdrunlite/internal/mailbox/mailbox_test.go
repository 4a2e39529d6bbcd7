package mailbox

import (
	"bytes"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/mpihw/mpihw/internal/inproc"
	"github.com/mpihw/mpihw/mpinode"
)

// load is what one rank sends another. Some routes are empty one way, and all grow.
func load(from, to, size, round int) []byte {
	return bytes.Repeat([]byte{byte(from), byte(to), byte(round)}, (from+2*to)%3*size)
}

func TestRanksOnTwoNodesGetEachRoundsData(t *testing.T) {
	const ranks = 5
	err := inproc.Options{Node: func(rank int) int { return rank % 2 }}.Run(ranks, func(comm mpinode.Comm) error {
		segment, err := Open(comm)
		if segment == nil {
			return fmt.Errorf("no segment: %w", err)
		}
		defer segment.Close()
		for _, size := range []int{10, 5000} {
			if err := errors.Join(exchangeRounds(comm, segment, size), comm.Barrier()); err != nil {
				return err
			}
		}
		if len(segment.mapped) == 0 {
			return errors.New("no box was used")
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func exchangeRounds(comm mpinode.Comm, segment *Segment, size int) error {
	own := comm.Rank()
	var sends, receives []mpinode.Message
	for piece := range 2 * comm.Size() {
		peer := piece % comm.Size()
		sends = append(sends, mpinode.Message{Peer: peer, Data: load(own, peer, size, 0)})
		receives = append(receives, mpinode.Message{Peer: peer, Data: load(peer, own, size, 0)})
	}
	e, err := segment.NewExchange(3, sends, receives)
	if err != nil {
		return err
	}
	for round := range 50 {
		for i, m := range sends {
			copy(m.Data, load(own, m.Peer, size, round+i/comm.Size()))
		}
		if round%10 == own { // the others give up watching its boxes, some just as it comes
			time.Sleep(patience * time.Duration(round/10))
		}
		if err := errors.Join(e.Start(), e.Wait()); err != nil {
			return err
		}
		for i, m := range receives {
			if !bytes.Equal(m.Data, load(m.Peer, own, size, round+i/comm.Size())) {
				return fmt.Errorf("round %d: rank %d got the wrong data from rank %d", round, own, m.Peer)
			}
		}
	}
	return errors.Join(e.Start(), e.Free()) // the next exchange must not take this round for its first
}

func TestWaitEndsWhenThePeerLeaves(t *testing.T) {
	err := inproc.Options{}.Run(2, func(comm mpinode.Comm) error {
		segment, err := Open(comm)
		if segment == nil {
			return fmt.Errorf("no segment: %w", err)
		}
		defer segment.Close()
		if comm.Rank() == 1 {
			return nil
		}
		e, err := segment.NewExchange(0, nil, []mpinode.Message{{Peer: 1, Data: make([]byte, 8)}})
		if err != nil {
			return err
		}
		return errors.Join(e.Start(), e.Wait())
	})
	if !errors.Is(err, inproc.ErrRankLeft) {
		t.Errorf("got %v", err)
	}
}

func TestAnotherProcessesFileIsLeftAlone(t *testing.T) {
	first, other := &Segment{ranks: []int{0, 1}}, &Segment{}
	at, err := first.create()
	if err != nil {
		t.Fatal(err)
	}
	defer first.Close()
	at.Name += "-of-another-job"
	if err := other.join(at); err == nil || other.file != nil {
		t.Errorf("joined a file of another name: %v", err)
	}
}
