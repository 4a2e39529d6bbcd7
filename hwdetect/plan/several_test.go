package plan_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/mpihw/mpihw/cpu"
	"github.com/mpihw/mpihw/gpu"
	"github.com/mpihw/mpihw/hwdetect/plan"
	"github.com/mpihw/mpihw/hwdetect/snapshot"
	"github.com/mpihw/mpihw/internal/testkit/synthetic"
	"github.com/mpihw/mpihw/internal/words"
)

func busy(d *gpu.Device) { d.Status = gpu.Busy }

func each(count int) func(*job) { return request(snapshot.Request{GPUsPerRank: count}) }

// linked joins GPUs two by two, in the view as NVML does; -1 is the switches.
func linked(count int, ids ...int) func(*job) {
	return func(j *job) {
		n := &j.Nodes[0]
		for pair := range slices.Chunk(ids, 2) {
			link := gpu.PeerLink{From: n.Cards[pair[0]].PCI, Kind: "nvlink", Count: count}
			if pair[1] >= 0 {
				link.To = n.Cards[pair[1]].PCI
			}
			n.Views[0].Links = append(n.Views[0].Links, link)
		}
	}
}

func TestSeveralGPUs(t *testing.T) {
	all := each(snapshot.AllGPUs)
	run(t, func(a plan.Assignment) string { return words.JoinIDs(a.GPUs) }, []testCase{
		{"in order", spec{Ranks: 2, GPUs: 4, NUMA: 1}, each(2), "0,1 2,3"},
		{"near", spec{Ranks: 2, GPUs: 4}, steps(numa(1, 0, 1, 0), each(2)), "1,3 0,2"},
		{"neighbours, for unbound ranks", spec{Ranks: 2, GPUs: 4, Unbound: true}, steps(numa(1, 0, 1, 0), each(2), func(j *job) {
			for i := range j.Nodes[0].Cards {
				j.Nodes[0].Cards[i].Ancestors = nil
			}
		}), "0,2 1,3"},
		{"shared", spec{Ranks: 4, GPUs: 4, NUMA: 1}, each(2), "0,1 0,1 2,3 2,3"},
		{"too few", spec{GPUs: 2}, each(3), "0,1"},
		{"all", spec{Ranks: 2, GPUs: 4}, all, "0,1 2,3"},
		{"all, with the odd one where it is near", spec{Ranks: 3, GPUs: 4}, steps(bound("0-3", "4-7", "8-15"), all), "0 1 2,3"},
		{"all, for more ranks", spec{Ranks: 4, GPUs: 2}, all, "0 0 1 1"},
		{"all that each sees", spec{Ranks: 2, GPUs: 4}, steps(all, func(j *job) {
			synthetic.Restrict(j, 0, 3)
			synthetic.Restrict(j, 1, 0, 1, 2)
		}), "3 0,1,2"},
		{"one API", spec{GPUs: 3}, steps(device(1, broken), alsoOpenCL(1, 0), all), "0,2"},
		{"-gputasks", spec{Ranks: 2, GPUs: 4}, request(snapshot.Request{GPUsPerRank: 2, GPUTasks: "0312"}), "0,3 1,2"},

		{"linked pairs", spec{Ranks: 2, GPUs: 4, NUMA: 1}, steps(linked(4, 0, 2, 3, 1), linked(1, 0, 1, 2, 3), each(2)), "0,2 1,3"},
		{"a linked part of the node", spec{Ranks: 2, GPUs: 4, NUMA: 1}, linked(2, 1, 3), "1 3"},
		{"through the switches", spec{Ranks: 2, GPUs: 4, NUMA: 1}, steps(linked(18, 1, -1, 2, -1, 3, -1), linked(17, 0, -1)), "1 2"},
		{"distance before links", spec{Ranks: 2, GPUs: 4}, steps(linked(4, 0, 2, 1, 3), each(2)), "0,1 2,3"},

		{"slot 0", spec{Ranks: 2, GPUs: 8, NUMA: 4, Unbound: true}, steps(tioga, slot(0, 4)), "4 5"},
		{"slot 3, bound as if alone", spec{Ranks: 2, GPUs: 8, NUMA: 4}, steps(tioga, bound("0", "1"), slot(3, 4)), "0 1"},
		{"slot 1, while job 0 holds its cards", spec{Ranks: 2, GPUs: 4, Unbound: true}, steps(device(0, busy), device(1, busy), slot(1, 2)), "2 3"},
		{"more slots than GPUs", spec{GPUs: 2}, slot(2, 4), "1"},
	})
}

func TestSlotsKeepApart(t *testing.T) {
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 3))
		jobs := 2 + r.IntN(3)
		s := spec{Ranks: 1 + r.IntN(3), GPUs: jobs + r.IntN(6), NUMA: 4, Cores: 32, Unbound: r.IntN(2) == 0}
		var cpus, gpus cpu.Set
		for index := range jobs {
			j := s.Job()
			request(snapshot.Request{GPUsPerRank: snapshot.AllGPUs, Slot: snapshot.Slot{Index: index, Count: jobs}})(j)
			p, _ := mustPlan(t, j)
			var own cpu.Set
			for _, a := range p.Ranks {
				if a.Pin.IsEmpty() {
					a.Pin = a.CPUs
				}
				if own = own.Union(cpu.NewSet(a.GPUs...)); a.Pin.Overlaps(cpus) || own.Overlaps(gpus) || len(a.GPUs) == 0 {
					t.Fatalf("seed %d: job %d has CPUs %s and GPUs %v, and others %s and %s", seed, index, a.Pin, a.GPUs, cpus, gpus)
				}
				cpus = cpus.Union(a.Pin)
			}
			gpus = gpus.Union(own)
		}
		if gpus.Len() != s.GPUs {
			t.Fatalf("seed %d: the jobs use GPUs %s of %d", seed, gpus, s.GPUs)
		}
	}
}
