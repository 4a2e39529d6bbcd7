package check

import (
	"fmt"
	"math"
	"slices"

	"github.com/mpihw/mpihw/cpu"
	"github.com/mpihw/mpihw/gpu"
	"github.com/mpihw/mpihw/hwdetect/plan"
	"github.com/mpihw/mpihw/hwdetect/snapshot"
	"github.com/mpihw/mpihw/internal/words"
)

// trait is one thing in which machines can differ. Empty text is unknown. Of two
// that are equally common, the one with the greater amount is taken as normal.
type trait struct {
	text   string
	amount int
}

// memoryNoise is how much equal nodes differ in what their kernels leave.
const memoryNoise = 0.03

func (c *checker) checkFleet() {
	if len(c.machines) < 2 {
		return
	}
	c.compare("", c.gpuCount)
	c.compare("", func(m *machine) trait {
		var names []string
		for _, g := range m.usableGPUs() {
			if !g.MIG {
				names = append(names, g.Name)
			}
		}
		slices.Sort(names)
		if names = slices.Compact(names); len(names) == 0 {
			return trait{}
		}
		return trait{text: fmt.Sprintf("GPU model %q", names)}
	})
	c.compare("", func(m *machine) trait { return labelled("GPU driver ", m.driver()) })
	c.compare("", func(m *machine) trait { return labelled("CPU model ", m.node.CPU.Model) })
	c.compare("", func(m *machine) trait {
		cores, threads := len(m.node.CPU.Cores), m.node.CPU.Online.Len()
		return trait{words.Count(cores, "core") + " and " + words.Count(threads, "thread"), threads}
	})

	lowest := cpu.AVX512
	memories := make([]uint64, len(c.machines))
	for i, m := range c.machines {
		lowest, memories[i] = min(lowest, m.node.CPU.SIMD), m.node.CPU.Memory
	}
	c.compare(fmt.Sprintf(" (each rank uses its best; the job's lowest is %s)", lowest), func(m *machine) trait {
		return trait{"instruction set " + m.node.CPU.SIMD.String(), int(m.node.CPU.SIMD)}
	})
	slices.Sort(memories)
	median := memories[len(memories)/2]
	c.compare("", func(m *machine) trait {
		memory := m.node.CPU.Memory
		switch {
		case memory == 0:
			return trait{}
		case math.Abs(float64(memory)-float64(median)) <= memoryNoise*float64(median):
			memory = median
		}
		return trait{gibibytes(memory) + " of memory", int(memory >> 20)}
	})
}

func labelled(label, value string) trait {
	if value == "" {
		return trait{}
	}
	return trait{text: label + value}
}

// gpuCount counts hardware: a card that is kept from the job on purpose is still
// there, and one that its driver lost is not.
func (c *checker) gpuCount(m *machine) trait {
	if len(m.wanting) == 0 {
		return trait{}
	}
	count := 0
	for i := range m.GPUs {
		g := &m.GPUs[i]
		if slice := g.MIG && i > 0 && g.PCI != "" && m.GPUs[i-1].PCI == g.PCI; g.Kind != gpu.Software && !slice {
			count++
		}
	}
	for i := range m.Unseen {
		if g := &m.Unseen[i]; g.Status == snapshot.Hidden && g.Kind == gpu.Discrete {
			if open, masked := c.access(m, g); !open || masked {
				count++
			}
		}
	}
	return trait{words.Count(count, "GPU"), count}
}

// compare names the machines that differ from the most common trait.
func (c *checker) compare(remark string, traitOf func(*machine) trait) {
	traits := make([]trait, len(c.machines))
	count := map[string]int{}
	for i := range c.machines {
		if traits[i] = traitOf(&c.machines[i]); traits[i].text != "" {
			count[traits[i].text]++
		}
	}
	var usual trait
	for _, t := range traits {
		if n, most := count[t.text], count[usual.text]; n > most || n == most && t.amount > usual.amount {
			usual = t
		}
	}
	for i, t := range traits {
		if t.text != "" && t.text != usual.text {
			text := fmt.Sprintf("%s, against %s on %s%s", t.text, usual.text, words.Count(count[usual.text], "other node"), remark)
			c.raise(&c.machines[i], nil, OddNode, Warning, text, avoidHosts)
		}
	}
}

// slowFactor is twice, less what fixed costs and noise take off a short timing.
const slowFactor = 1.8

// timing is one GPU's first and second time on the proof's kernel. Of ranks that
// share a GPU, the quickest counts, as the others waited for it.
type timing struct {
	machine *machine
	gpu     int
	ranks   []int
	seconds [2]float64
}

// checkTimings compares each GPU with its equals: the same model, through the
// same API, shared by as many ranks.
func (c *checker) checkTimings() {
	type class struct {
		name  string
		api   gpu.API
		ranks int
	}
	var classes []class
	equals := map[class][]timing{}
	for i := range c.machines {
		for _, t := range c.timings(&c.machines[i]) {
			device := c.plan.Ranks[t.ranks[0]].Device
			k := class{device.Name, device.API, len(t.ranks)}
			if equals[k] == nil {
				classes = append(classes, k)
			}
			equals[k] = append(equals[k], t)
		}
	}
	for _, k := range classes {
		var usual [2]float64
		for round := range usual {
			var times []float64
			for _, t := range equals[k] {
				times = append(times, t.seconds[round])
			}
			slices.Sort(times)
			usual[round] = times[(len(times)-1)/2]
		}
		for _, t := range equals[k] {
			if factor := min(t.seconds[0]/usual[0], t.seconds[1]/usual[1]); factor >= slowFactor {
				g := &t.machine.GPUs[t.gpu]
				c.raise(t.machine, t.ranks, SlowRank, Warning, fmt.Sprintf("%s took %.1f times as long as its equals, in two timings", label(g), factor),
					inspect("See whether it is throttled, or another process is using it.", smi(g.Vendor)...))
			}
		}
	}
}

// timings lists the machine's real GPUs that were timed twice.
func (c *checker) timings(m *machine) []timing {
	var all []timing
	for _, r := range m.wanting {
		a, proof := &c.plan.Ranks[r], c.job.Ranks[r].Proof
		if a.Cause != plan.Chosen || a.Device.Kind == gpu.Software || proof == nil || proof.Error != "" ||
			len(proof.Seconds) < 2 || min(proof.Seconds[0], proof.Seconds[1]) <= 0 {
			continue
		}
		i := slices.IndexFunc(all, func(t timing) bool { return t.gpu == a.GPU })
		if i < 0 {
			i, all = len(all), append(all, timing{machine: m, gpu: a.GPU, seconds: [2]float64(proof.Seconds)})
		}
		t := &all[i]
		t.ranks, t.seconds = append(t.ranks, r), [2]float64{min(t.seconds[0], proof.Seconds[0]), min(t.seconds[1], proof.Seconds[1])}
	}
	return all
}
