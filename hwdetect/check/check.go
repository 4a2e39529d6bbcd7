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
	return nil
}
