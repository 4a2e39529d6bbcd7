package gpuengine

import (
	"fmt"
	"math"

	"github.com/mpihw/mpihw/mdrunlite/internal/engine"
)

// kernels/pack.h explains the snapshot and its packets. The spare buffer holds the
// next snapshot, or packets on their way to or from the host.

const word = 4

// packet is where some units of a species lie in a buffer.
type packet struct{ first, count, sites, arrays int }

// Values of packet.arrays.
const idsOnly, positionsOnly, withVelocities = 0, 1, 2

// haloArrays is what travels with a new halo.
func (e *gpuEngine) haloArrays() int {
	if e.patch.AllResident {
		return idsOnly
	}
	return positionsOnly
}

// at returns the byte at which the positions (0) or the velocities (1) start.
func (p packet) at(array int) int { return word * (p.first + p.count*(1+3*p.sites*array)) }

func (p packet) end() int { return p.at(p.arrays) }

func (s *species) inSnapshot() packet {
	return packet{int(s.firstInSnapshot), int(s.home), int(s.sites), withVelocities}
}

// writePacket fills the end of a packet with some units.
func (e *gpuEngine) writePacket(to *buffer, p packet, units *engine.Units) {
	e.write(to, p.at(0)-word*len(units.ID), engine.Bytes(units.ID), false)
	for array, points := range [][]engine.Point{units.X, units.V}[:p.arrays] {
		e.write(to, p.at(array+1)-3*word*len(points), engine.Bytes(points), false)
	}
}

func (e *gpuEngine) readPacket(units *engine.Units, from *buffer, p packet) {
	units.ID = engine.Resize(units.ID, p.count)
	e.read(engine.Bytes(units.ID), from, word*p.first, false)
	for array, points := range []*[]engine.Point{&units.X, &units.V}[:p.arrays] {
		*points = engine.Resize(*points, p.count*p.sites)
		e.read(engine.Bytes(*points), from, p.at(array), false)
	}
}

// pack queues writing the positions, and the velocities or the forces, to a snapshot.
func (e *gpuEngine) pack(to, second *buffer) {
	for i, s := range e.setup.used() {
		e.launch(pack, int(s.count), []*buffer{&e.setupBuffer, &e.tags[e.sides.sorted], &e.x[e.sides.x], second, to}, i)
	}
}

// Rewind finds the units in the snapshot, where the first step of each Advance puts them.
func (e *gpuEngine) Rewind() error {
	for i, s := range e.setup.used() {
		e.patch.Parts[i].Kept = 0
		e.readPacket(&e.patch.Parts[i].Home, &e.snapshot, s.inSnapshot())
	}
	return e.err
}

func (e *gpuEngine) Store(forces bool) error {
	if forces {
		e.pack(&e.spare, &e.f)
		for i, s := range e.setup.used() {
			home := &e.patch.Parts[i].Home
			home.F = engine.Resize(home.F, int(s.home*s.sites))
			e.read(engine.Bytes(home.F), &e.spare, s.inSnapshot().at(1), false)
		}
	}
	e.pack(&e.snapshot, &e.v[e.sides.sorted])
	return e.Rewind()
}

// selection is the part of the listed buffer that has one species' units.
type selection struct {
	first, total int
	// counts has an element for each zone.
	counts []int32
}

// findInZones lists the snapshot's units that are in each zone.
func (e *gpuEngine) findInZones(zones []zone) {
	upload(&e.queue, &e.zones, zones)
	groups := func(s species) int { return (int(s.home) + groupSize - 1) / groupSize }
	pass := func(second int) {
		firstTally := 0
		for _, s := range e.setup.used() {
			e.launch(findInZones, len(zones)*groups(s)*groupSize, []*buffer{&e.zones, &e.snapshot, &e.tallies, &e.listed},
				int(s.firstInSnapshot), int(s.home), int(s.sites), firstTally, second)
			firstTally += len(zones) * groups(s)
		}
	}
	tallyCount := 0
	for _, s := range e.setup.used() {
		tallyCount += len(zones) * groups(s)
	}
	tallies := make([]int32, tallyCount)
	e.reserve(&e.tallies, word*tallyCount)
	e.reserve(&e.listed, 0)
	pass(0)
	e.read(engine.Bytes(tallies), &e.tallies, 0, false)

	listed, rest := 0, tallies
	for i, s := range e.setup.used() {
		chosen := selection{first: listed, counts: make([]int32, len(zones))}
		for t, n := range rest[:len(zones)*groups(s)] {
			chosen.counts[t/groups(s)] += n
			rest[t], listed = int32(listed), listed+int(n)
		}
		chosen.total, rest = listed-chosen.first, rest[len(zones)*groups(s):]
		e.selections[i] = chosen
	}
	e.write(&e.tallies, 0, engine.Bytes(tallies), false)
	e.reserve(&e.listed, 2*word*listed)
	pass(1)
}

// gather queues copying some listed units from the snapshot to the head of a spare packet.
func (e *gpuEngine) gather(firstListed, count int, from, to packet) {
	e.launch(gather, count, []*buffer{&e.zones, &e.listed, &e.snapshot, &e.spare},
		firstListed, count, from.sites, to.arrays, from.first, from.count, to.first, to.count)
}

// download reads some listed units of a species.
func (e *gpuEngine) download(units *engine.Units, s *species, firstListed, count, arrays int) {
	p := packet{count: count, sites: int(s.sites), arrays: arrays}
	e.reserve(&e.spare, p.end())
	e.gather(firstListed, count, s.inSnapshot(), p)
	e.readPacket(units, &e.spare, p)
}

func (e *gpuEngine) Evict(own engine.Region) error {
	e.pack(&e.snapshot, &e.v[e.sides.sorted])
	inside := newZone(e.model, engine.Zone{Region: own})
	outside := inside
	outside.outer = 1
	e.findInZones([]zone{inside, outside})
	for i, s := range e.setup.used() {
		part, chosen := &e.patch.Parts[i], e.selections[i]
		part.Kept = int(chosen.counts[0])
		e.download(&part.Home, &s, chosen.first+part.Kept, int(chosen.counts[1]), withVelocities)
	}
	return e.err
}

func (e *gpuEngine) Export(p *engine.Patch, zones []engine.Zone) []engine.Exports {
	e.patch, e.exportZones = p, zones
	before := e.setup.species
	e.layOut(false)
	for i, s := range e.setup.used() {
		e.gather(e.selections[i].first, p.Parts[i].Kept, before[i].inSnapshot(), s.inSnapshot())
		e.writePacket(&e.spare, s.inSnapshot(), &p.Parts[i].Home)
	}
	e.snapshot, e.spare = e.spare, e.snapshot

	converted := make([]zone, len(zones))
	for i, z := range zones {
		converted[i] = newZone(e.model, z)
	}
	e.findInZones(converted)
	e.exports = engine.Resize(e.exports, len(p.Parts))
	for i, s := range e.setup.used() {
		e.exports[i].Counts, e.exports[i].X = e.selections[i].counts, e.exports[i].X[:0]
		e.download(&e.exports[i].Units, &s, e.selections[i].first, e.selections[i].total, e.haloArrays())
	}
	return e.exports
}

// layOut gives the patch's units their slots and their place in the snapshot, and
// makes room for them.
func (e *gpuEngine) layOut(withRemote bool) {
	slots, words := 0, 0
	for i, part := range e.patch.Parts {
		s, count := &e.setup.species[i], part.Kept+len(part.Home.ID)
		s.first, s.home, s.firstInSnapshot = int32(slots), int32(count), int32(words)
		if withRemote {
			count += len(part.Remote.ID)
		}
		s.count, slots, words = int32(count), slots+count, s.inSnapshot().end()/word
	}
	if slots >= maxSlots { // which also keeps the index of each float within an int32
		e.note(fmt.Errorf("a GPU rank takes fewer than %d molecules and atoms: use more ranks", maxSlots))
	}
	e.setup.slots, e.setup.capacity = int32(slots), max(e.setup.capacity, e.kernels.members*likelyCapacity(e.model))
	e.groups = e.setup.assignGroups(e.kernels, e.device, func(species int) int { return e.selections[species].total })
	e.setup.binSets = 1
	if len(e.exportZones) > 0 || e.setup.movers < e.setup.slots {
		e.setup.binSets = 3
	}
	e.reserveMemory()
}

func (e *gpuEngine) Load(p *engine.Patch) error {
	e.sides, e.hostStatus[0], e.statusIsCurrent = sides{}, status{}, true
	e.forget()
	e.layOut(true)
	e.uploadSetup()
	upload(&e.queue, &e.status, e.hostStatus[:])
	e.do(func() error { return e.device.zero(&e.counts) })
	unpackTo := func(firstSlot, role int, from *buffer, units packet) {
		e.launch(unpack, units.count, []*buffer{&e.setupBuffer, &e.blocks, from, &e.x[0], &e.v[0], &e.tags[0], &e.places},
			len(e.model.Blocks), units.first, units.count, units.sites, units.arrays, firstSlot, role)
	}
	for i, s := range e.setup.used() {
		unpackTo(int(s.first), interior, &e.snapshot, s.inSnapshot())
		chosen := e.selections[i]
		e.launch(markExports, chosen.total, []*buffer{&e.listed, &e.tags[0]}, chosen.first, chosen.total, int(s.first))

		remote := packet{count: int(s.count - s.home), sites: int(s.sites), arrays: e.haloArrays()}
		e.reserve(&e.spare, remote.end())
		e.writePacket(&e.spare, remote, &p.Parts[i].Remote)
		unpackTo(int(s.first+s.home), 0, &e.spare, remote)
	}
	e.connect()
	return e.err
}

// newZone counts the bounds from the origin, where a float32 is as fine as the positions.
func newZone(m *engine.Model, z engine.Zone) zone {
	converted, origin := zone{shift: float4Of(z.Shift.Vec(), 0)}, m.OriginInCell()
	for k, normal := range m.Reciprocal() {
		converted.normals[k] = float4Of(normal, 0)
		converted.lo[k] = float32(max(z.Lo[k]-origin[k], -math.MaxFloat32))
		converted.hi[k] = float32(min(z.Hi[k]-origin[k], math.MaxFloat32))
	}
	return converted
}
