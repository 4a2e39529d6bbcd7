package plan

import (
	"math"
	"slices"
)

// forbidden is the cost of a slot that a rank cannot take.
const forbidden = math.MaxInt64

// unmatched is the slot of a rank for which there is no room.
const unmatched = -1

// cost packs three criteria so that no sum of a lesser one along a chain of
// moves outweighs a step in a greater.
func cost(slowness, distance, disorder int) int64 {
	return int64(min(slowness, 15))<<48 | int64(min(max(distance, 0), 1<<14-1))<<25 | int64(min(disorder, 1<<16))
}

// disorder is how far a slot is from the one that GROMACS gives the rank: even
// blocks in order, the larger ones first. Squaring it keeps ranks in order among
// whichever slots locality leaves them.
func disorder(rank, ranks, slot, slots int) int {
	small, larger := ranks/slots, ranks%slots
	block := rank / (small + 1)
	if block >= larger {
		block = larger + (rank-larger*(small+1))/small
	}
	return (slot - block) * (slot - block)
}

// match gives each rank a slot. It places as many ranks as it can, with the
// least sum of squared loads, and at the least total cost after that. costs has
// a row for each rank and a column for each slot, and a single slot takes one rank.
//
// This is a minimum-cost flow by successive shortest paths, on a graph of the
// slots alone: an edge moves the cheapest rank from one slot to another.
func match(costs [][]int64, single []bool) []int {
	slots := len(single)
	m := matcher{
		costs: costs, single: single, n: slots + 1,
		slotOf: make([]int, 0, len(costs)),
		load:   make([]int, slots+1),
		edges:  make([]move, (slots+1)*(slots+1)),
		reach:  make([]move, slots+1),
		from:   make([]int, slots+1),
		stale:  make([]bool, slots+1),
	}
	for s := range m.n {
		m.clearEdges(s)
	}
	for rank := range costs {
		m.add(rank)
	}
	for rank, slot := range m.slotOf {
		if slot == slots {
			m.slotOf[rank] = unmatched
		}
	}
	return m.slotOf
}

// move is a rank that changes slot, and a cost.
type move struct {
	rank int
	cost int64
}

type matcher struct {
	costs  [][]int64
	single []bool
	n      int // slots, and a last one that holds the unmatched ranks
	slotOf []int
	load   []int
	edges  []move // n × n: the cheapest move from one slot to another
	reach  []move // the last move, and the whole cost, of the best chain into each slot
	from   []int  // the slot that this move leaves, or unmatched for the new rank
	stale  []bool
}

func (m *matcher) cost(rank, slot int) int64 {
	if slot == m.n-1 {
		return int64(len(m.costs) - rank) // the last ranks go without
	}
	return m.costs[rank][slot]
}

func (m *matcher) clearEdges(slot int) {
	for to := range m.n {
		m.edges[slot*m.n+to].cost = forbidden
	}
}

func (m *matcher) addEdges(rank int) {
	slot := m.slotOf[rank]
	now, edges := m.cost(rank, slot), m.edges[slot*m.n:][:m.n]
	for to := range edges {
		if c := m.cost(rank, to); c != forbidden && c-now < edges[to].cost {
			edges[to] = move{rank, c - now}
		}
	}
}

// findChains is Bellman-Ford. The placement so far is optimal, so no cycle is negative.
func (m *matcher) findChains(rank int) {
	for s := range m.n {
		m.reach[s], m.from[s] = move{rank, m.cost(rank, s)}, unmatched
		m.stale[s] = m.reach[s].cost != forbidden
	}
	for slices.Contains(m.stale, true) {
		for s := range m.n {
			if !m.stale[s] {
				continue
			}
			m.stale[s] = false
			for to, e := range m.edges[s*m.n:][:m.n] {
				if e.cost != forbidden && m.reach[s].cost+e.cost < m.reach[to].cost {
					m.reach[to], m.from[to], m.stale[to] = move{e.rank, m.reach[s].cost + e.cost}, s, true
				}
			}
		}
	}
}

func (m *matcher) add(rank int) {
	m.findChains(rank)
	end := m.n - 1
	for s, single := range m.single {
		if m.reach[s].cost == forbidden || single && m.load[s] > 0 {
			continue
		}
		if end == m.n-1 || m.load[s] < m.load[end] || m.load[s] == m.load[end] && m.reach[s].cost < m.reach[end].cost {
			end = s
		}
	}
	m.load[end]++
	m.slotOf = append(m.slotOf, unmatched)
	for s := end; s != unmatched; s = m.from[s] {
		m.slotOf[m.reach[s].rank] = s
		if s != end { // a rank left this slot, and its edges with it
			m.clearEdges(s)
			m.stale[s] = true
		}
	}
	m.addEdges(m.reach[end].rank)
	if m.from[end] != unmatched {
		for r, s := range m.slotOf {
			if m.stale[s] {
				m.addEdges(r)
			}
		}
	}
}
