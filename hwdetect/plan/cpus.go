package plan

import (
	"cmp"
	"slices"

	"github.com/mpihw/mpihw/cpu"
)

// assignCPUs divides each mask among the ranks that have it, and each quota
// among the ranks that are under it.
func (p *planner) assignCPUs() {
	byMask := make(map[cpu.Set][]*Assignment, len(p.out))
	underQuota := map[string]int{}
	overlap := false
	var used cpu.Set
	for i, a := range p.out {
		if byMask[a.CPUs] == nil {
			overlap, used = overlap || used.Overlaps(a.CPUs), used.Union(a.CPUs)
		}
		byMask[a.CPUs] = append(byMask[a.CPUs], a)
		for _, q := range p.ranks[i].Limits.Quotas {
			underQuota[q.Group]++
		}
	}
	for mask, ranks := range byMask {
		p.divide(mask, ranks)
	}
	if overlap {
		p.shareContested()
	}
	for i, a := range p.out {
		for _, q := range p.ranks[i].Limits.Quotas {
			a.Share = min(a.Share, q.Whole()/underQuota[q.Group])
		}
		a.Share = max(a.Share, 1)
		a.Threads = cmp.Or(p.ranks[i].Request.Threads, a.Share)
		if a.Threads > a.Pin.Len() {
			a.Pin = cpu.Set{} // it would squeeze the threads that the user asked for
		}
	}
}

// divide gives each rank a block of the mask, near its GPU where it can.
func (p *planner) divide(mask cpu.Set, ranks []*Assignment) {
	if len(ranks) == 1 {
		ranks[0].Share = mask.Len()
		return
	}
	t := &p.node.CPU
	blocks := split(t, mask, len(ranks))
	if blocks == nil {
		return
	}
	near := make([]cpu.Set, len(ranks))
	for i, a := range ranks {
		if a.Cause == Chosen {
			near[i] = t.NUMACPUs(p.GPUs[a.GPU].NUMA)
		}
	}
	anywhere := func(cpu.Set, cpu.Set) bool { return true }
	for _, fits := range []func(block, near cpu.Set) bool{cpu.Set.SubsetOf, cpu.Set.Overlaps, anywhere} {
		for i, a := range ranks {
			if !a.Pin.IsEmpty() {
				continue
			}
			if b := slices.IndexFunc(blocks, func(b cpu.Set) bool { return fits(b, near[i]) }); b >= 0 {
				a.Pin, a.Share = blocks[b], blocks[b].Len()
				blocks = slices.Delete(blocks, b, b+1)
			}
		}
	}
}

// split cuts cpus into n blocks of neighbours, as equal as whole cores allow.
// It splits cores only if there are too few, and returns nil if there are too
// few CPUs as well.
func split(t *cpu.Topology, cpus cpu.Set, n int) []cpu.Set {
	total := cpus.Len()
	if total < n {
		return nil
	}
	units := t.CoresIn(cpus)
	if len(units) < n {
		cores := units
		units = nil
		for _, core := range cores {
			for c := range core.All() {
				units = append(units, cpu.NewSet(c))
			}
		}
	}
	blocks := make([]cpu.Set, n)
	dealt := 0
	for b := range blocks {
		take := 1
		dealt += units[0].Len()
		// A unit belongs to the block in which its middle falls.
		for len(units)-take > n-1-b && (b == n-1 || (2*dealt+units[take].Len())*n <= 2*(b+1)*total) {
			dealt += units[take].Len()
			take++
		}
		blocks[b], units = cpu.Set{}.Union(units[:take]...), units[take:]
	}
	return blocks
}

// shareContested lowers the shares of ranks whose masks overlap without being
// equal: a CPU that n ranks would run on counts as 1/n for each.
func (p *planner) shareContested() {
	claims := map[int]int{}
	for _, a := range p.out {
		for c := range cmp.Or(a.Pin, a.CPUs).All() {
			claims[c]++
		}
	}
	for _, a := range p.out {
		share := 1e-9 // so that thirds add up
		for c := range cmp.Or(a.Pin, a.CPUs).All() {
			share += 1 / float64(claims[c])
		}
		a.Share = int(share)
	}
}
