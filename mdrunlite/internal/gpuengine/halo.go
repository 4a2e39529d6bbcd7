package gpuengine

import (
	"slices"

	"github.com/mpihw/mpihw/mdrunlite/internal/engine"
	"github.com/mpihw/mpihw/mpinode"
)

// passage is one direction of the halo.
type passage struct {
	pieces []piece
	buffer buffer
	// host holds the floats of the peers that are reached through the host.
	host pinnedPoints
}

// add appends a piece of some units, unless there are none. Its floats go through
// the host, unless they are given an address.
func (p *passage) add(next piece, units int32) {
	if units == 0 {
		return
	}
	next.first = p.floats()
	next.end = next.first + 3*next.sites*units
	if next.address[0] == 0 && p.host.mapped != 0 {
		next.address = both(p.host.mapped+address(word*next.first), 0)
	}
	p.pieces = append(p.pieces, next)
}

func (p *passage) floats() int32 {
	if len(p.pieces) == 0 {
		return 0
	}
	return p.pieces[len(p.pieces)-1].end
}

// both returns the addresses of even and odd steps, which are some bytes apart.
func both(even address, apart int) [2]address { return [2]address{even, even + address(apart)} }

// halo is the exchange of positions after each step.
type halo struct {
	outgoing, incoming passage
	// positions is nil unless some peer is reached through the host.
	positions mpinode.Exchange
	// direct is nil for OpenCL.
	direct *direct
	odd    int
	// leapfrogs says that the rank takes two steps at a time; see paceAfter.
	leapfrogs bool
	// incomplete says that the remote units have no positions yet.
	incomplete bool
}

// connect sets up the exchange of the current patch, together with its peers.
func (e *gpuEngine) connect() {
	h, peers := &e.halo, e.patch.Peers
	e.disconnect()
	if len(peers) == 0 {
		return
	}
	h.incomplete = e.patch.AllResident
	// inbox has, for each peer and species, where its floats start among those received.
	inbox, sent, received := make([]offsets, len(peers)), 0, 0
	for i, s := range e.setup.used() {
		sent += e.selections[i].total * int(s.sites)
		for p, peer := range peers {
			inbox[p][i], received = int32(3*received), received+int(peer.Received[i]*s.sites)
		}
	}
	if h.direct != nil {
		e.note(h.direct.connect(peers, inbox, 3*word*received, e.err))
	}
	h.leapfrogs = e.placement.canLeapfrog(peers)
	if slices.ContainsFunc(peers, func(p engine.Peer) bool { return !p.Direct }) {
		e.reservePinned(&h.outgoing.host, sent)
		e.reservePinned(&h.incoming.host, received)
		e.reserve(&e.spare, 3*word*max(sent, received))
		e.do(func() (err error) {
			h.positions, err = e.patch.Halo.Positions(h.outgoing.host.points, h.incoming.host.points)
			return err
		})
	}
	for i := range e.setup.used() {
		e.addPieces(i, inbox)
	}
	upload(&e.queue, &h.outgoing.buffer, h.outgoing.pieces)
	upload(&e.queue, &h.incoming.buffer, h.incoming.pieces)
}

// addPieces says where a species' floats go and come from.
func (e *gpuEngine) addPieces(i int, inbox []offsets) {
	h, s, chosen, zone := &e.halo, &e.setup.species[i], e.selections[i], 0
	out := piece{sites: s.sites, firstOrigin: s.first, firstListed: int32(chosen.first)}
	in := piece{sites: s.sites, firstOrigin: s.first + s.home}
	for p, peer := range e.patch.Peers {
		in.address, out.address = [2]address{}, [2]address{}
		if peer.Direct {
			in.address = h.direct.ownInbox(inbox[p][i])
		}
		h.incoming.add(in, peer.Received[i])
		in.firstOrigin += peer.Received[i]

		for start := h.outgoing.floats(); zone < len(e.exportZones) && e.exportZones[zone].Rank == peer.Rank; zone++ {
			out.shift = float4Of(e.exportZones[zone].Shift.Vec(), 0)
			if peer.Direct {
				out.address = h.direct.inboxOf(peer.Rank, i, h.outgoing.floats()-start)
			}
			h.outgoing.add(out, chosen.counts[zone])
			out.firstListed += chosen.counts[zone]
		}
	}
}

func (e *gpuEngine) disconnect() {
	h := &e.halo
	if h.positions != nil {
		e.note(h.positions.Free())
	}
	if h.direct != nil {
		e.note(h.direct.disconnect())
	}
	h.positions, h.odd, h.outgoing.pieces, h.incoming.pieces = nil, 0, h.outgoing.pieces[:0], h.incoming.pieces[:0]
}

func (e *gpuEngine) completeHalo() {
	if e.halo.incomplete {
		e.halo.incomplete = false
		e.exchange(alone, func() {})
	}
}

// pace says how the exchange after a step meets those of the direct peers.
type pace int

const (
	// alone signals, and waits for the peers' positions of the same step.
	alone pace = iota
	// ahead also waits for those of the next step.
	ahead
	// silent follows that. The peers wait for the next signal, so it leaves its own out.
	silent
)

// paceAfter returns the pace after some of a number of steps.
//
// A turn on a card costs more than most steps do. So ranks that take turns leapfrog:
// each waits until its peers are a step ahead, and then takes two steps in one turn.
func (e *gpuEngine) paceAfter(done, steps int) pace {
	switch {
	case !e.halo.leapfrogs || done == steps:
		return alone
	case (done+e.placement.Comm.Rank())%2 == 0:
		return ahead
	}
	return silent
}

func (c *Placement) canLeapfrog(peers []engine.Peer) bool {
	return c.TakesTurns && !slices.ContainsFunc(peers, func(p engine.Peer) bool {
		return !p.Direct || !slices.Contains(c.SameDevice, p.Rank) || p.Rank%2 == c.Comm.Rank()%2
	})
}

// advanceWithHalo moves the exported units first, so that their positions travel
// while the device moves the others. A shared device has other ranks' work for
// that time, which a second launch would only hold up.
//
// The host waits for a step only if some positions go through it. Otherwise it
// cannot tell where the time goes, so the device times a few steps for all.
func (e *gpuEngine) advanceWithHalo(steps int) {
	d := e.halo.direct
	if e.paceAfter(0, steps) == ahead {
		e.note(d.awaitSignals(1, e.err))
	}
	for step := range steps {
		from, pace := e.pass(1, step == 0, step == steps-1), e.paceAfter(step+1, steps)
		if d.inUse() {
			d.timer.startStep(step, steps)
		}
		if len(e.placement.SameDevice) > 0 {
			e.launchStep(from, allMovers)
			e.exchange(pace, func() {})
		} else {
			e.launchStep(from, earlyMovers)
			e.exchange(pace, func() { e.launchStep(from, lateMovers) })
		}
	}
}

// awaitPeers leaves no wait for another rank in the queue, as the driver's own
// calls would wait for ever if that rank died.
func (e *gpuEngine) awaitPeers() {
	if d := e.halo.direct; d.inUse() && d.waiting {
		e.do(e.device.mark)
		e.awaitMark()
	}
}

// awaitMark waits until the device has reached its mark, which must come after all waits for peers.
func (e *gpuEngine) awaitMark() {
	if d := e.halo.direct; d.inUse() && d.waiting {
		e.do(d.await)
		e.do(func() error { return d.timer.charge(&e.patch.Clock) })
		d.waiting = false
	} else {
		e.do(e.device.await)
	}
}

// exchange queues sending the exports' positions, some other work, and receiving
// those of the remote units.
func (e *gpuEngine) exchange(pace pace, meanwhile func()) {
	h, x := &e.halo, &e.x[e.sides.x]
	begin := func(phase engine.Phase) {
		if h.direct.inUse() && e.err == nil {
			e.note(h.direct.timer.begin(phase))
		}
	}
	begin(engine.Exchange)
	e.launch(send, int(h.outgoing.floats()), []*buffer{&e.setupBuffer, &h.outgoing.buffer, &e.places, &e.listed, x, &e.spare},
		len(h.outgoing.pieces), h.odd)
	if h.direct.inUse() {
		e.note(h.direct.signal(pace == silent, e.err))
	}
	if h.positions != nil {
		if h.outgoing.host.mapped == 0 {
			e.read(engine.Bytes(h.outgoing.host.points), &e.spare, 0, true)
		}
		e.do(e.device.mark)
	}
	begin(engine.Forces)
	meanwhile()
	if h.positions != nil {
		e.exchangeOnHost()
	}
	begin(engine.Wait)
	if h.direct.inUse() {
		e.note(h.direct.awaitSignals(int(flag(pace == ahead)), e.err))
	}
	begin(engine.Exchange)
	e.launch(receive, int(h.incoming.floats()), []*buffer{&e.setupBuffer, &h.incoming.buffer, &e.places, &e.tags[e.sides.sorted], x, &e.spare},
		len(h.incoming.pieces), h.odd)
	begin(engine.Forces)
	h.odd = 1 - h.odd
}

func (e *gpuEngine) exchangeOnHost() {
	h, clock := &e.halo, &e.patch.Clock
	if h.direct.inUse() && e.err == nil {
		e.note(h.direct.await())
	} else {
		e.do(e.device.await)
	}
	phase := clock.Switch(engine.Exchange)
	e.note(h.positions.Start())
	clock.Switch(engine.Wait)
	e.note(h.positions.Wait())
	clock.Switch(phase)
	if h.incoming.host.mapped == 0 {
		e.write(&e.spare, 0, engine.Bytes(h.incoming.host.points), true)
	}
}
