package mailbox

import (
	"errors"
	"slices"
	"time"
	"unsafe"

	"github.com/mpihw/mpihw/mdrunlite/internal/spin"
	"github.com/mpihw/mpihw/mpinode"
)

const (
	// turns is the number of boxes that a route takes in turn. Two are enough, as routes
	// go both ways: a rank that has been told of a round knows that the one before was read.
	turns = 2
	// headerBytes is a cache line at the start of each box, for its semaphore.
	headerBytes = 64
	// patience is how long a receiver watches a box. Beside a longer wait, a message costs little.
	patience = 200 * time.Microsecond
)

// route carries the messages to a peer, or those from it.
type route struct {
	messages []mpinode.Message
	boxes    [turns][]byte
	// wake is an empty message, for a receiver that has stopped watching the box.
	wake mpinode.Exchange
}

func (r *route) filled(turn int) *spin.Semaphore {
	return (*spin.Semaphore)(unsafe.Pointer(&r.boxes[turn][0]))
}

func (r *route) passWake() error { return errors.Join(r.wake.Start(), r.wake.Wait()) }

type exchange struct {
	// unboxed has the messages that take no box.
	unboxed mpinode.Exchange
	out, in []route
	turn    int
	running bool
}

// NewExchange is like a communicator's. All ranks must have finished with the last
// exchange of that tag before any starts this one.
func (s *Segment) NewExchange(tag int, sends, receives []mpinode.Message) (mpinode.Exchange, error) {
	e := &exchange{}
	own, _ := s.place(s.comm.Rank())
	sends, receives = slices.Clone(sends), slices.Clone(receives)
	for _, peer := range peersOf(slices.Concat(sends, receives)) {
		other, onNode := s.place(peer)
		out, in := routeOf(sends, peer), routeOf(receives, peer)
		if !onNode || max(out.bytes(), in.bytes()) > boxBytes {
			continue
		}
		empty := []mpinode.Message{{Peer: peer}}
		if err := errors.Join(s.open(&out, own, other, tag, empty, nil), s.open(&in, other, own, tag, nil, empty)); err != nil {
			return nil, err
		}
		e.out, e.in = append(e.out, out), append(e.in, in)
		boxed := func(m mpinode.Message) bool { return m.Peer == peer }
		sends, receives = slices.DeleteFunc(sends, boxed), slices.DeleteFunc(receives, boxed)
	}
	var err error
	e.unboxed, err = s.comm.NewExchange(tag, sends, receives)
	if err != nil {
		return nil, err
	}
	return e, nil
}

func peersOf(messages []mpinode.Message) (peers []int) {
	for _, m := range messages {
		peers = append(peers, m.Peer)
	}
	slices.Sort(peers)
	return slices.Compact(peers)
}

func routeOf(messages []mpinode.Message, peer int) (r route) {
	for _, m := range messages {
		if m.Peer == peer {
			r.messages = append(r.messages, m)
		}
	}
	return r
}

func (r *route) bytes() int {
	bytes := headerBytes
	for _, m := range r.messages {
		bytes += len(m.Data)
	}
	return bytes
}

// open gives a route its boxes between two places on the node, and its end of the wake message.
func (s *Segment) open(r *route, from, to, tag int, send, receive []mpinode.Message) (err error) {
	for turn := range r.boxes {
		r.boxes[turn], err = s.box(s.offset(from, to, tag, turn), r.bytes())
		if err != nil {
			return err
		}
	}
	r.wake, err = s.comm.NewExchange(tag, send, receive)
	return err
}

func (e *exchange) Start() (err error) {
	e.turn, e.running = (e.turn+1)%turns, true
	for i := range e.out {
		r := &e.out[i]
		room := r.boxes[e.turn][headerBytes:]
		for _, m := range r.messages {
			room = room[copy(room, m.Data):]
		}
		if r.filled(e.turn).Post() {
			err = errors.Join(err, r.passWake())
		}
	}
	return errors.Join(err, e.unboxed.Start())
}

func (e *exchange) Wait() error {
	if err := e.unboxed.Wait(); err != nil || !e.running {
		return err
	}
	e.running = false
	for i := range e.in {
		r := &e.in[i]
		if r.filled(e.turn).Wait(patience) {
			if err := r.passWake(); err != nil {
				return err
			}
		}
		left := r.boxes[e.turn][headerBytes:]
		for _, m := range r.messages {
			left = left[copy(m.Data, left):]
		}
	}
	return nil
}

// Free leaves the semaphores at zero for the next exchange.
func (e *exchange) Free() error {
	err := errors.Join(e.Wait(), e.unboxed.Free())
	for _, r := range slices.Concat(e.out, e.in) {
		err = errors.Join(err, r.wake.Free())
	}
	return err
}
