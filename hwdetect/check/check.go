// Package check is the verdict on a launch: a pure function from a snapshot and
// its plan to findings, each with its cause and a command that fixes it.
package check

import (
	"github.com/mpihw/mpihw/hwdetect/plan"
	"github.com/mpihw/mpihw/hwdetect/snapshot"
)

// Severity is a finding's verdict on the launch.
type Severity string

// The severities.
const (
	Note    Severity = "note"
	Warning Severity = "warning"
	Error   Severity = "error"
)

// Finding is one thing wrong with a launch, however many nodes have it.
type Finding struct {
	ID       ID       `json:"id"`
	Severity Severity `json:"severity"`
	// Message gives the hosts and ranks, the cause and the remedy. It is one
	// line with no control characters, whatever hosts and drivers call themselves.
	Message string `json:"message"`
	// Fix is one shell command, quoted for pasting, or "" if there is nothing to do.
	Fix string `json:"fix"`
	// Nodes indexes Job.Nodes, and Ranks holds rank numbers. Ranks is empty if
	// the finding is about whole nodes.
	Nodes []int `json:"-"`
	Ranks []int `json:"-"`
}

// Failed reports whether a check fails: on an error, or if strict on a warning too.
func Failed(findings []Finding, strict bool) bool {
	for _, f := range findings {
		if f.Severity == Error || strict && f.Severity == Warning {
			return true
		}
	}
	return false
}

// Run checks a job against the plan that plan.Make gave for it, and every node
// against the expectations. The gravest findings come first.
func Run(job *snapshot.Job, p *plan.Plan, expect ...Expectation) []Finding {
	c := newChecker(job, p)
	// Each stranded process sees a job of one rank, whose share of the node says nothing.
	stranded := c.checkLauncher()
	for i := range c.machines {
		m := &c.machines[i]
		c.checkDevices(m)
		c.checkExpectations(m, expect)
		if !stranded {
			c.checkSharing(m)
			c.checkCPUs(m)
			c.checkOmniPath(m)
		}
	}
	c.checkSplit()
	c.checkFabric()
	c.checkFleet()
	c.checkTimings()
	return c.findings()
}

type checker struct {
	job      *snapshot.Job
	plan     *plan.Plan
	machines []machine
	cases    map[ID][]*occurrence
	byCause  map[cause]*occurrence
}

// machine is a planned machine and its first node, which stands for the hardware.
type machine struct {
	*plan.Machine
	node       *snapshot.Node
	allocation allocation
	// wanting holds the indexes of the ranks that want a GPU.
	wanting []int
	// machines is the number in the job.
	machines int
}

func newChecker(job *snapshot.Job, p *plan.Plan) *checker {
	c := &checker{
		job: job, plan: p, machines: make([]machine, len(p.Machines)),
		cases: map[ID][]*occurrence{}, byCause: map[cause]*occurrence{},
	}
	for i := range p.Machines {
		m := &c.machines[i]
		*m = machine{Machine: &p.Machines[i], node: &job.Nodes[p.Machines[i].Nodes[0]], machines: len(p.Machines)}
		m.allocation = c.allocationOf(m)
		m.wanting = filter(m.Ranks, func(r int) bool { return job.Ranks[r].Request.WantsGPU() })
	}
	return c
}

// machineOf is the machine of the rank at an index of Job.Ranks.
func (c *checker) machineOf(rank int) *machine {
	return &c.machines[c.plan.MachineOf[c.job.Ranks[rank].Node]]
}

func filter(indexes []int, keep func(int) bool) []int {
	var kept []int
	for _, i := range indexes {
		if keep(i) {
			kept = append(kept, i)
		}
	}
	return kept
}
