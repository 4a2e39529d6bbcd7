package report

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/mpihw/mpihw/cpu"
	"github.com/mpihw/mpihw/hwdetect/plan"
	"github.com/mpihw/mpihw/internal/words"
)

// seat is what a rank gets, without the numbers that tell equal nodes apart.
type seat struct {
	cpus     cpu.Set
	threads  int
	gpu, nic string
	// local is "yes", "-" with no device, or else names the remote devices.
	local  string
	reason string
}

func (s *seat) remote() bool { return strings.HasSuffix(s.local, "remote") }

func newSeat(a *plan.Assignment, o TextOptions) seat {
	s := seat{cpus: a.CPUs, threads: a.Threads, gpu: "-", nic: cmp.Or(a.NIC, "-"), local: "yes"}
	if o.Pinned {
		s.cpus = cmp.Or(a.Pin, a.CPUs)
	}
	if o.Reasons {
		s.reason = a.Reason
	}
	if a.Device != nil {
		s.gpu = strconv.Itoa(a.GPU) + " (" + string(a.Backend) + " " + strconv.Itoa(a.Device.Ordinal) + ")"
	}
	switch {
	case a.GPURemote && a.NICRemote:
		s.local = "both remote"
	case a.GPURemote:
		s.local = "GPU remote"
	case a.NICRemote:
		s.local = "NIC remote"
	case a.Device == nil && a.NIC == "":
		s.local = "-"
	}
	return s
}

func (r *Report) layoutKey(ranks []int, o TextOptions) string {
	var key []byte
	for _, i := range ranks {
		s := newSeat(&r.Plan.Ranks[i], o)
		key = fmt.Appendln(key, s.cpus.Hex(), s.threads, s.gpu, s.nic, s.local, s.reason)
	}
	return string(key)
}

// row is one line of the table of ranks. Its cells are safe to print.
type row struct {
	Rank, CPUs, NUMA, Threads, GPU, NIC, Local, Reason string
	Remote                                             bool
}

// rows lists the ranks of nodes with the same layout. To come within limit rows
// it joins neighbours that differ only in their CPUs.
func (r *Report) rows(nodes []int, ranksOf [][]int, o TextOptions, limit int) []row {
	ranks, topology := ranksOf[nodes[0]], &r.Job.Nodes[nodes[0]].CPU
	var rows []row
	for first, next := 0, 0; first < len(ranks); first = next {
		s := newSeat(&r.Plan.Ranks[ranks[first]], o)
		all, shared := s.cpus, true
		for next = first + 1; next < len(ranks) && len(ranks) > limit; next++ {
			other := newSeat(&r.Plan.Ranks[ranks[next]], o)
			cpus := other.cpus
			if other.cpus = s.cpus; other != s || cpus.Len() != s.cpus.Len() {
				break
			}
			all, shared = all.Union(cpus), shared && cpus == s.cpus
		}
		// Two nodes show the pattern of the rank numbers.
		var numbers []int
		for _, node := range nodes[:min(len(nodes), 2)] {
			for _, i := range ranksOf[node][first:next] {
				numbers = append(numbers, r.Plan.Ranks[i].Rank)
			}
		}
		rank := words.Ranges(numbers, o.limit(2))
		rows = append(rows, row{
			Rank:    rank + when(len(nodes) > 2 && !strings.HasSuffix(rank, "…"), ",…"),
			CPUs:    words.Ranges(all.List(), o.limit(4)) + when(!shared, fmt.Sprintf(" (%d each)", s.cpus.Len())),
			NUMA:    cmp.Or(words.Ranges(topology.NUMAOf(all), o.limit(3)), "-"),
			Threads: strconv.Itoa(s.threads),
			GPU:     words.Safe(s.gpu), NIC: words.Safe(s.nic), Local: s.local, Reason: words.Safe(s.reason),
			Remote: s.remote(),
		})
	}
	return rows
}
