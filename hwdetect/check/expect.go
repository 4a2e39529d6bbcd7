package check

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/mpihw/mpihw/cpu"
	"github.com/mpihw/mpihw/gpu"
	"github.com/mpihw/mpihw/hwdetect/fabric"
	"github.com/mpihw/mpihw/hwdetect/plan"
	"github.com/mpihw/mpihw/hwdetect/snapshot"
)

// Expectation is one demand on every node, such as gpus=4. ParseExpect makes them.
type Expectation struct {
	key, want string
	// test returns what the node has, and whether that will do.
	test func(s subject) (got string, ok bool)
}

func (e Expectation) String() string { return e.key + "=" + e.want }

// subject is a machine under test.
type subject struct {
	*plan.Machine
	node  *snapshot.Node
	nodes int // machines in the job
}

func (s subject) usableGPUs() []*snapshot.GPU {
	var usable []*snapshot.GPU
	for i := range s.GPUs {
		if g := &s.GPUs[i]; g.Status == gpu.Usable && g.Kind != gpu.Software {
			usable = append(usable, g)
		}
	}
	return usable
}

// network is the adapters that MPI should be using, and the kind of the first.
func (s subject) network() (adapters []int, kind fabric.Kind) {
	if adapters = s.node.Fabric.Preferred(); len(adapters) == 0 {
		return nil, "none"
	}
	return adapters, s.node.Fabric.Adapters[adapters[0]].Kind
}

var counts = map[string]func(subject) int{
	"gpus":     func(s subject) int { return len(s.usableGPUs()) },
	"packages": func(s subject) int { return len(s.node.CPU.Packages) },
	"cores":    func(s subject) int { return len(s.node.CPU.Cores) },
	"threads":  func(s subject) int { return s.node.CPU.Online.Len() },
	"numa":     func(s subject) int { return len(s.node.CPU.NUMAWithCPUs()) },
	"nics":     func(s subject) int { adapters, _ := s.network(); return len(adapters) },
	"ranks":    func(s subject) int { return len(s.Ranks) },
	"nodes":    func(s subject) int { return s.nodes },
}

// ExpectKeys lists the keys that ParseExpect takes.
func ExpectKeys() []string {
	return []string{"gpus", "packages", "cores", "threads", "numa", "nics", "ranks", "nodes", "memory", "simd", "fabric", "gpu", "driver"}
}

// ParseExpect reads a list such as "gpus=4,cores=64,memory=256G".
func ParseExpect(list string) ([]Expectation, error) {
	var all []Expectation
	for item := range strings.SplitSeq(list, ",") {
		if strings.TrimSpace(item) == "" {
			continue
		}
		key, want, _ := strings.Cut(item, "=")
		e := Expectation{key: strings.ToLower(strings.TrimSpace(key)), want: strings.TrimSpace(want)}
		var err error
		switch {
		case !slices.Contains(ExpectKeys(), e.key):
			err = fmt.Errorf("the keys are %s", strings.Join(ExpectKeys(), ", "))
		case e.want == "":
			err = fmt.Errorf("write %s=VALUE", e.key)
		case slices.ContainsFunc(all, func(o Expectation) bool { return o.key == e.key }):
			err = fmt.Errorf("%s is given twice", e.key)
		default:
			err = e.compile()
		}
		if err != nil {
			return nil, fmt.Errorf("expectation %.60q: %w", item, err)
		}
		all = append(all, e)
	}
	return all, nil
}

// memorySlack allows for what the firmware and the kernel keep of the memory installed.
const memorySlack = 0.93

var memorySize = regexp.MustCompile(`^(\d{1,9}(?:\.\d+)?) ?([mgt])(?:i?b)?$`)

func (e *Expectation) compile() error {
	want := strings.ToLower(e.want)
	switch e.key {
	case "memory":
		m := memorySize.FindStringSubmatch(want)
		if m == nil {
			return fmt.Errorf("want a size with its unit, such as %s=256G", e.key)
		}
		number, _ := strconv.ParseFloat(m[1], 64) // the pattern admits only numbers
		bytes := math.Ldexp(number, 20+10*strings.Index("mgt", m[2]))
		e.test = func(s subject) (string, bool) {
			return gibibytes(s.node.CPU.Memory), float64(s.node.CPU.Memory) >= memorySlack*bytes
		}
	case "simd":
		level, err := cpu.ParseSIMD(want)
		e.test = func(s subject) (string, bool) { return s.node.CPU.SIMD.String(), s.node.CPU.SIMD >= level }
		return err
	case "fabric":
		kind := fabric.Kind(strings.ReplaceAll(want, "-", ""))
		kinds := []fabric.Kind{fabric.InfiniBand, fabric.RoCE, fabric.IWARP, fabric.OmniPath, fabric.Slingshot, fabric.EFA, fabric.Ethernet}
		if !slices.Contains(kinds, kind) {
			return fmt.Errorf("want one of %v", kinds)
		}
		e.test = func(s subject) (string, bool) {
			_, best := s.network()
			return string(best), slices.ContainsFunc(s.node.Fabric.Adapters, func(a fabric.Adapter) bool { return a.Kind == kind && !a.Down() })
		}
	case "gpu":
		e.test = func(s subject) (string, bool) {
			got, ok := "none", false
			for _, g := range s.usableGPUs() {
				if got, ok = g.Name, strings.Contains(strings.ToLower(g.Name), want); !ok {
					break
				}
			}
			return got, ok
		}
	case "driver":
		e.test = func(s subject) (string, bool) {
			got := s.driver()
			if got == "" {
				return "none", false
			}
			return got, strings.HasPrefix(strings.ToLower(got)+".", want+".")
		}
	default:
		n, err := strconv.ParseUint(want, 10, 31)
		if err != nil {
			return fmt.Errorf("want a count, such as %s=4", e.key)
		}
		count := counts[e.key]
		e.test = func(s subject) (string, bool) { return strconv.Itoa(count(s)), count(s) == int(n) }
	}
	return nil
}

// driver is the version of the machine's GPU driver, or "".
func (s subject) driver() string {
	for i := range s.GPUs {
		if g := &s.GPUs[i]; g.Driver != "" && g.Kind != gpu.Software {
			return g.Driver
		}
	}
	return s.node.KernelDriver
}

func gibibytes(bytes uint64) string {
	return strconv.FormatFloat(math.Round(float64(bytes)/(1<<30)*10)/10, 'f', -1, 64) + " GiB"
}
