package check

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/mpihw/mpihw/cpu"
	"github.com/mpihw/mpihw/hwdetect/snapshot"
	"github.com/mpihw/mpihw/internal/words"
)

// allocation is the part of a machine that the job was given, in hardware threads.
type allocation struct {
	size int
	// bound is the union of the ranks' masks. busy counts it with every thread
	// of each core that it touches, as one rank a core leaves no core idle.
	bound          cpu.Set
	busy           int
	threadsPerCore int
	// quota is the lowest cgroup quota, or nil.
	quota *cpu.Quota
}

func (c *checker) allocationOf(m *machine) allocation {
	t := &m.node.CPU
	a := allocation{threadsPerCore: 1}
	var allowed cpu.Set
	for _, r := range m.Ranks {
		limits := &c.job.Ranks[r].Limits
		a.bound = a.bound.Union(limits.Mask)
		if !limits.Allowed.SubsetOf(allowed) {
			allowed = allowed.Union(limits.Allowed)
		}
		for i, q := range limits.Quotas {
			if a.quota == nil || q.CPUs < a.quota.CPUs {
				a.quota = &limits.Quotas[i]
			}
		}
	}
	// Whoever confined the launcher, or a program that has none, meant to.
	if c.job.Launch.Launcher == snapshot.NoLauncher {
		allowed = a.bound
	} else if m.node.LauncherCPUs.Overlaps(allowed) {
		allowed = allowed.Intersect(m.node.LauncherCPUs)
	}
	allowed = allowed.Union(a.bound)

	a.size, a.busy = allowed.Len(), a.bound.Len()
	// Without cgroups only Slurm knows the job's part of a shared node. With them,
	// a step that lacks --cpus-per-task is confined to less than the job has.
	if slurm := slurmCPUs(m.node.Env["SLURM_JOB_CPUS_PER_NODE"]); slurm > 0 && (slurm < a.size || c.job.Launch.Launcher == snapshot.Srun) {
		if slurm > a.size {
			allowed = t.Online // Slurm counts the threads that the step was kept from, too
		}
		a.size = min(slurm, t.Online.Len())
	}
	for _, core := range t.Cores {
		if core.Len() == 1 || !core.Overlaps(allowed) {
			continue
		}
		mine := core.Intersect(allowed)
		a.threadsPerCore = max(a.threadsPerCore, mine.Len())
		if core.Overlaps(a.bound) && !mine.SubsetOf(a.bound) {
			a.busy += mine.Minus(a.bound).Len()
		}
	}
	return a
}

// slurmCPUs is the least count in a list such as "72(x2),36", or 0.
func slurmCPUs(list string) int {
	least := 0
	for item := range strings.SplitSeq(list, ",") {
		count, _, _ := strings.Cut(item, "(")
		if n, err := strconv.Atoi(count); err == nil && n > 0 && (least == 0 || n < least) {
			least = n
		}
	}
	return least
}

// hasRoom reports whether the allocation could run as many threads again as n.
func (a *allocation) hasRoom(n int) bool {
	return a.busy+n <= a.size && (a.quota == nil || a.bound.Len()+n <= a.quota.Whole())
}

var rebind = again("Bind each rank to its own block of cores.", func(l launchLine) launchLine { return l })

func (c *checker) checkCPUs(m *machine) {
	a := &m.allocation
	crowded := c.crowdedRanks(m)
	switch {
	case len(crowded) > 0:
		var taken, shared cpu.Set
		for _, r := range crowded {
			mask := c.plan.Ranks[r].CPUs
			taken, shared = taken.Union(mask), shared.Union(taken.Intersect(mask))
		}
		c.raise(m, crowded, CPUOverlap, Warning, fmt.Sprintf("%d ranks are bound to the same CPUs (%s) while %d of the job's %d are free",
			len(crowded), shared, a.size-a.busy, a.size), rebind)
	case a.hasRoom(a.busy):
		c.raise(m, m.Ranks, CPUIdle, Warning, fmt.Sprintf("the binding uses %d of the job's %d CPUs, and the rest idle", a.bound.Len(), a.size), rebind)
	}
	c.checkThreads(m, len(crowded) > 0)

	if q := a.quota; q != nil && q.CPUs < float64(a.bound.Len()) {
		share := cpu.MaxCPUs
		for _, r := range m.Ranks {
			share = min(share, c.plan.Ranks[r].Share)
		}
		c.raise(m, m.Ranks, CPUQuota, Note,
			fmt.Sprintf("a cgroup quota allows %.4g CPUs of the %d in the mask, which is %s a rank", q.CPUs, a.bound.Len(), words.Count(share, "thread")),
			settingAgain("More threads would be throttled: hold them to that, or raise the quota.", fmt.Sprint("OMP_NUM_THREADS=", share)))
	}
}

// crowdedRanks lists those that share CPUs and so get less than an even share,
// while other cores are free.
func (c *checker) crowdedRanks(m *machine) []int {
	a := &m.allocation
	total, oneMask := 0, true
	for _, r := range m.Ranks {
		total += c.plan.Ranks[r].CPUs.Len()
		oneMask = oneMask && c.plan.Ranks[r].CPUs == a.bound
	}
	// Ranks that all have one mask, with room for each, are unbound within it.
	if total == a.bound.Len() || !a.hasRoom(1) || oneMask && len(m.Ranks) <= a.bound.Len() {
		return nil
	}
	claims := map[int]int{}
	for _, r := range m.Ranks {
		for id := range c.plan.Ranks[r].CPUs.All() {
			claims[id]++
		}
	}
	even := float64(max(1, a.size/len(m.Ranks)))
	contested := func(r int) bool {
		return slices.ContainsFunc(c.plan.Ranks[r].CPUs.List(), func(id int) bool { return claims[id] > 1 })
	}
	sharing := filter(m.Ranks, contested)
	for _, r := range sharing {
		share := 1e-9 // so that thirds add up
		for id := range c.plan.Ranks[r].CPUs.All() {
			share += 1 / float64(claims[id])
		}
		if share < even {
			return sharing
		}
	}
	return nil
}

// checkThreads compares the threads with the CPUs of the machine, of the quota,
// and of each mask unless an overlap already explains that.
func (c *checker) checkThreads(m *machine, overlap bool) {
	a := &m.allocation
	threads, most := 0, 0
	byMask := map[cpu.Set]int{}
	for _, r := range m.Ranks {
		n := max(1, c.job.Ranks[r].Request.Threads)
		threads, most = threads+n, max(most, n)
		byMask[c.plan.Ranks[r].CPUs] += n
	}
	ranks, cpus := m.Ranks, max(a.size, a.bound.Len())
	if a.quota != nil && most > 1 {
		if under := filter(ranks, func(r int) bool { return slices.Contains(c.job.Ranks[r].Limits.Quotas, *a.quota) }); len(under) == len(ranks) {
			cpus = min(cpus, a.quota.Whole())
		}
	}
	if threads > cpus {
		c.raise(m, ranks, CPUOversubscribed, Warning,
			fmt.Sprintf("%s with %s in all run on %s", words.Count(len(ranks), "rank"), words.Count(threads, "thread"), words.Count(cpus, "CPU")),
			func(c *checker, _ *occurrence) (string, string) {
				line := c.relaunch()
				if len(ranks) > cpus {
					line = c.relaunchWith(max(1, cpus/a.threadsPerCore))
				}
				return "Start fewer ranks or threads.", line.setting(fmt.Sprint("OMP_NUM_THREADS=", max(1, min(line.cpus, cpus/len(ranks))))).String()
			})
		return
	}
	squeezed := filter(ranks, func(r int) bool { mask := c.plan.Ranks[r].CPUs; return byMask[mask] > mask.Len() })
	if len(squeezed) > 0 && !overlap {
		mask := c.plan.Ranks[squeezed[0]].CPUs
		c.raise(m, squeezed, CPUOversubscribed, Warning,
			fmt.Sprintf("%s are bound to %s", words.Count(byMask[mask], "thread"), words.Count(mask.Len(), "CPU")), rebind)
	}
}
