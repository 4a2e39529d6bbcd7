package domain

import (
	"math"
	"slices"

	"github.com/mpihw/mpihw/mdrunlite/internal/engine"
	"github.com/mpihw/mpihw/mdrunlite/internal/system"
	"github.com/mpihw/mpihw/mpinode"
)

// link is a domain, possibly this one, that sees this domain at some offset.
type link struct {
	rank   int
	wanted bool
	units  []int32
}

// halo implements engine.Halo.
type halo struct {
	comm  mpinode.Comm
	model *engine.Model
	peers []int
	// sent and received count units by peer and species.
	sent, received [][]int32

	// Kept for their memory alone.
	links    []link
	outgoing [][]engine.Units
}

// BuildHalo finds the images, exports and remote units that lie within width of
// each domain. traits has an element for each rank.
func (d *Domain) BuildHalo(width float64, traits []engine.Traits) error {
	patch, h := &d.Patch, &d.halo
	patch.ReturnForces = !slices.ContainsFunc(traits, func(t engine.Traits) bool { return !t.ReturnsForces })

	var depth system.Vec // of the halo, in domains
	var span cell
	for k, height := range d.model.Heights() {
		n := float64(d.grid[k])
		depth[k] = width * n / height
		span[k] = floor(depth[k]) + 1
		patch.Lo[k], patch.Hi[k] = (float64(d.cell[k])-depth[k])/n, (float64(d.cell[k]+1)+depth[k])/n
	}
	d.link(span, traits)

	h.comm, h.model, h.peers = d.comm, d.model, d.ranksWithin(span)
	if len(h.outgoing) != len(h.peers) {
		h.outgoing = d.parcels(len(h.peers))
	}
	h.sent = make([][]int32, len(h.peers))
	remote := make([]*engine.Units, len(patch.Parts))
	for s := range patch.Parts {
		part, sites := &patch.Parts[s], d.model.Species[s].Sites
		d.selectUnits(part.Home.X, sites, depth, span)
		part.Images = h.appendCopies(part.Images[:0], d.comm.Rank())
		part.Exports = part.Exports[:0]
		for p, peer := range h.peers {
			first := len(part.Exports)
			part.Exports = h.appendCopies(part.Exports, peer)
			h.sent[p] = append(h.sent[p], int32(len(part.Exports)-first))
			pack(&h.outgoing[p][s], &part.Home, sites, part.Exports[first:], patch.Shifts)
		}
		part.Remote.ID, part.Remote.X = part.Remote.ID[:0], part.Remote.X[:0]
		remote[s] = &part.Remote
	}
	if d.comm.Size() > 1 {
		patch.Halo = h
	}
	var err error
	h.received, err = d.transfer(h.peers, h.outgoing, remote, positionsOnly)
	return err
}

// link sets up a link and a shift for each offset within span.
func (d *Domain) link(span cell, traits []engine.Traits) {
	all := offsets(span)
	d.halo.links, d.Patch.Shifts = engine.Resize(d.halo.links, len(all)), engine.Resize(d.Patch.Shifts, len(all))
	for i, offset := range all {
		rank := d.grid.rankAt(d.cell.minus(offset))
		seenAt := d.grid.cellOf(rank)
		var boxes system.Vec
		wrapsUndivided := false
		for k, n := range d.grid {
			boxes[k] = float64((seenAt[k] + offset[k] - d.cell[k]) / n)
			wrapsUndivided = wrapsUndivided || n == 1 && offset[k] != 0
		}
		l := &d.halo.links[i]
		l.rank, d.Patch.Shifts[i] = rank, engine.PointOf(d.model.Lattice(boxes))
		switch {
		case traits[rank].Periodic:
			l.wanted = offset != cell{} && !wrapsUndivided
		case rank == d.comm.Rank() || d.Patch.ReturnForces:
			l.wanted = offset.isUpper()
		default:
			l.wanted = true
		}
	}
}

// selectUnits fills each wanted link with the units that its domain needs.
func (d *Domain) selectUnits(x []engine.Point, sites int, depth system.Vec, span cell) {
	links := d.halo.links
	for i := range links {
		links[i].units = links[i].units[:0]
	}
	for u := 0; u*sites < len(x); u++ {
		// A domain that sees this one at offset o sees the unit at t + o, and
		// needs it between -depth and 1 + depth.
		var lo, hi cell
		for k, n := range d.grid {
			t := d.fraction(&x[u*sites], k)*float64(n) - float64(d.cell[k])
			lo[k] = max(int(math.Ceil(-depth[k]-t)), -span[k]) + span[k]
			hi[k] = min(floor(1+depth[k]-t), span[k]) + span[k]
		}
		for i := lo[0]; i <= hi[0]; i++ {
			for j := lo[1]; j <= hi[1]; j++ {
				for k := lo[2]; k <= hi[2]; k++ {
					if l := &links[(i*(2*span[1]+1)+j)*(2*span[2]+1)+k]; l.wanted {
						l.units = append(l.units, int32(u))
					}
				}
			}
		}
	}
}

func (h *halo) appendCopies(copies []engine.Copy, rank int) []engine.Copy {
	for i, l := range h.links {
		if l.rank == rank {
			for _, u := range l.units {
				copies = append(copies, engine.Copy{Unit: u, Shift: int32(i)})
			}
		}
	}
	return copies
}

func pack(to, home *engine.Units, sites int, copies []engine.Copy, shifts []engine.Point) {
	to.ID, to.X = engine.Resize(to.ID, len(copies)), engine.Resize(to.X, len(copies)*sites)
	for i, c := range copies {
		to.ID[i] = home.ID[c.Unit]
		for k := range sites {
			to.X[i*sites+k] = home.X[int(c.Unit)*sites+k].Add(shifts[c.Shift])
		}
	}
}

func (h *halo) Positions(exports, remote []engine.Point) (mpinode.Exchange, error) {
	return h.comm.NewExchange(tagPositions, h.messages(exports, h.sent), h.messages(remote, h.received))
}

func (h *halo) Forces(exports, remote []engine.Point) (mpinode.Exchange, error) {
	return h.comm.NewExchange(tagForces, h.messages(remote, h.received), h.messages(exports, h.sent))
}

// messages cuts a buffer into one piece for each species and peer.
func (h *halo) messages(buffer []engine.Point, counts [][]int32) []mpinode.Message {
	var messages []mpinode.Message
	for s, species := range h.model.Species {
		for p, peer := range h.peers {
			n := int(counts[p][s]) * species.Sites
			messages = addMessage(messages, peer, engine.Bytes(buffer[:n]))
			buffer = buffer[n:]
		}
	}
	return messages
}
