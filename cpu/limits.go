package cpu

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/mpihw/mpihw/internal/kernelfs"
)

// Limits is the share of a machine that one process may use.
type Limits struct {
	// Mask is the CPUs that the process runs on: its binding.
	Mask Set `json:"mask"`
	// Allowed is the CPUs that a binding could name: the cgroup's cpuset, or
	// all that are online. It includes Mask.
	Allowed Set `json:"allowed"`
	// Quotas holds a limit for each cgroup, from the process's own up to the
	// root, that has one.
	Quotas []Quota `json:"quotas,omitempty"`
}

// Quota is a cap on the CPU time of all the processes in a cgroup.
type Quota struct {
	// Group is the same for the processes of a machine that share the quota.
	// It is the cgroup's path and inode, since containers each call their own "/".
	Group string `json:"group"`
	// CPUs is the CPU seconds that the group may use in a second.
	CPUs float64 `json:"cpus"`
}

// Whole is the number of threads that can run without being throttled: the
// quota rounded down, but at least 1.
func (q Quota) Whole() int { return int(max(1, min(q.CPUs, MaxCPUs))) }

// ReadLimits finds this process's share of the machine that Read(root) gave.
// The mask is the main thread's, unless a relocated root has a proc/self/status
// that gives one.
func ReadLimits(root string, t *Topology) Limits {
	fs := kernelfs.Root(root)
	l := Limits{Allowed: t.Online}
	groups := cgroups(fs)
	if set := groups.cpuset().Intersect(t.Online); !set.IsEmpty() {
		l.Allowed = set
	}
	l.Quotas = groups.quotas()

	if fs != "/" {
		l.Mask, _ = ParseSet(kernelfs.Field(fs.Text("proc/self/status"), "Cpus_allowed_list"))
	}
	if l.Mask.IsEmpty() {
		l.Mask, _ = Affinity()
	}
	// The mask is empty if it was unreadable, or is of another machine than root's.
	if l.Mask = l.Mask.Intersect(l.Allowed); l.Mask.IsEmpty() {
		l.Mask = l.Allowed
	}
	return l
}

// cgroup is one of this process's cgroups, or an ancestor.
type cgroup struct {
	path string
	dir  kernelfs.Dir
}

// hierarchies gives this process's cgroup and its ancestors, innermost first,
// for the v1 controllers "cpu" and "cpuset", and under "" for v2.
type hierarchies map[string][]cgroup

func cgroups(fs kernelfs.Dir) hierarchies {
	paths := map[string]string{}
	if own := fs.Text("proc/self/cpuset"); own != "" { // older than proc/self/cgroup
		paths["cpuset"], paths[""] = own, own
	}
	for line := range strings.Lines(fs.Text("proc/self/cgroup")) {
		if f := strings.SplitN(strings.TrimSpace(line), ":", 3); len(f) == 3 {
			for controller := range strings.SplitSeq(f[1], ",") {
				paths[controller] = f[2]
			}
		}
	}
	h := hierarchies{}
	for _, m := range cgroupMounts(fs) {
		for _, controller := range m.controllers {
			own, ok := paths[controller]
			if ok && h[controller] == nil && slices.Contains([]string{"", "cpu", "cpuset"}, controller) {
				h[controller] = m.ancestry(fs, own)
			}
		}
	}
	return h
}

type mount struct {
	root        string // the cgroup that appears at the mount point
	point       string
	controllers []string
}

func (m mount) ancestry(fs kernelfs.Dir, own string) []cgroup {
	below, ok := strings.CutPrefix(own+"/", strings.TrimSuffix(m.root, "/")+"/")
	if !ok {
		return nil
	}
	var groups []cgroup
	for p := path.Clean("/" + below); ; p = path.Dir(p) {
		groups = append(groups, cgroup{path.Join(m.root, p), fs.Sub(m.point, p)})
		if p == "/" {
			return groups
		}
	}
}

// cgroupMounts parses the mount table itself: prometheus/procfs needs proc/self
// to be a link, which it is not in a captured machine, and gives up on one odd line.
func cgroupMounts(fs kernelfs.Dir) []mount {
	var mounts []mount
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\134`, `\`).Replace
	add := func(root, point, kind, options string) {
		switch kind {
		case "cgroup2":
			options = ""
		case "cpuset":
			options = "cpuset"
		case "cgroup":
		default:
			return
		}
		mounts = append(mounts, mount{unescape(root), unescape(point), strings.Split(options, ",")})
	}
	for line := range strings.Lines(fs.Text("proc/self/mountinfo")) {
		before, after, _ := strings.Cut(line, " - ")
		if a, b := strings.Fields(before), strings.Fields(after); len(a) >= 5 && len(b) >= 3 {
			add(a[3], a[4], b[0], b[2])
		}
	}
	if len(mounts) == 0 {
		for line := range strings.Lines(fs.Text("proc/mounts")) {
			if f := strings.Fields(line); len(f) >= 4 {
				add("/", f[1], f[2], f[3])
			}
		}
	}
	if len(mounts) == 0 {
		add("/", "/sys/fs/cgroup", "cgroup2", "")
		add("/", "/sys/fs/cgroup/cpu", "cgroup", "cpu")
		add("/", "/sys/fs/cgroup/cpuset", "cgroup", "cpuset")
	}
	return mounts
}

// cpuset is the innermost cpuset that can be read, or empty.
func (h hierarchies) cpuset() Set {
	for _, g := range slices.Concat(h["cpuset"], h[""]) {
		if s := readSet(g.dir, "cpuset.cpus.effective", "cpuset.effective_cpus", "cpuset.cpus", "cpus"); !s.IsEmpty() {
			return s
		}
	}
	return Set{}
}

func (h hierarchies) quotas() []Quota {
	var quotas []Quota
	add := func(g cgroup, quota, period string) {
		q, errQuota := strconv.ParseUint(quota, 10, 64) // "max" and -1 mean no limit
		p, errPeriod := strconv.ParseUint(period, 10, 64)
		if errQuota != nil || errPeriod != nil || q == 0 || p == 0 {
			return
		}
		var stat syscall.Stat_t
		_ = syscall.Stat(string(g.dir), &stat) // on an error the path alone names the group
		quotas = append(quotas, Quota{fmt.Sprintf("%s#%d", g.path, stat.Ino), float64(q) / float64(p)})
	}
	for _, g := range h["cpu"] {
		add(g, g.dir.Text("cpu.cfs_quota_us"), g.dir.Text("cpu.cfs_period_us"))
	}
	for _, g := range h[""] {
		quota, period, _ := strings.Cut(g.dir.Text("cpu.max"), " ")
		add(g, quota, period)
	}
	return quotas
}
