package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mpihw/mpihw/internal/words"
)

// Bounds that keep a finding to a few lines in a job of any size.
const (
	maxCauses = 4
	maxRanges = 6
	maxCause  = 400 // characters, as a driver's text may be of any length
)

// cause is what makes two occurrences of a finding the same.
type cause struct {
	id       ID
	severity Severity
	text     string
}

// occurrence is a cause and everywhere that it was met.
type occurrence struct {
	cause
	remedy   remedy
	machines []*machine
	ranks    []int // indexes
}

// remedy gives a sentence of advice and a command, either of which may be "".
// It runs once for a finding, when all its places are known.
type remedy func(c *checker, o *occurrence) (advice, command string)

// raise records a cause on a machine, for the ranks at the given indexes or,
// with none, for the machine as a whole.
func (c *checker) raise(m *machine, ranks []int, id ID, severity Severity, text string, r remedy) {
	key := cause{id, severity, text}
	o := c.byCause[key]
	if o == nil {
		o = &occurrence{cause: key, remedy: r}
		c.byCause[key], c.cases[id] = o, append(c.cases[id], o)
	}
	if len(o.machines) == 0 || o.machines[len(o.machines)-1] != m {
		o.machines = append(o.machines, m)
	}
	o.ranks = append(o.ranks, ranks...)
}

func (s Severity) gravity() int { return slices.Index([]Severity{Note, Warning, Error}, s) }

// findings folds the occurrences of each id into one finding.
func (c *checker) findings() []Finding {
	var findings []Finding
	for _, id := range IDs() {
		cases := c.cases[id]
		if len(cases) == 0 {
			continue
		}
		slices.SortStableFunc(cases, func(a, b *occurrence) int { return b.severity.gravity() - a.severity.gravity() })
		var clauses []string
		for _, o := range cases[:min(len(cases), maxCauses)] {
			clauses = append(clauses, c.where(o)+": "+shorten(o.text))
		}
		if rest := cases[len(clauses):]; len(rest) > 0 {
			clauses = append(clauses, fmt.Sprintf("%s: %s like these", c.where(join(rest)), words.Count(len(rest), "other case")))
		}
		all := join(cases)
		advice, command := cases[0].remedy(c, all)
		findings = append(findings, Finding{
			ID: id, Severity: all.severity, Fix: command,
			Message: words.Safe(strings.TrimSpace(strings.Join(clauses, "; ") + ". " + advice)),
			Nodes:   nodesOf(all), Ranks: c.ranksOf(all),
		})
	}
	slices.SortStableFunc(findings, func(a, b Finding) int { return b.Severity.gravity() - a.Severity.gravity() })
	return findings
}

// join has the first occurrence's cause and first machine, and the places of all.
func join(cases []*occurrence) *occurrence {
	all := &occurrence{cause: cases[0].cause}
	for _, o := range cases {
		all.machines, all.ranks = append(all.machines, o.machines...), append(all.ranks, o.ranks...)
	}
	return all
}

func shorten(text string) string {
	if short := fmt.Sprintf("%.*s", maxCause, text); len(short) < len(text) {
		return short + "…"
	}
	return text
}

func nodesOf(o *occurrence) []int {
	var nodes []int
	for _, m := range o.machines {
		nodes = append(nodes, m.Nodes...)
	}
	slices.Sort(nodes)
	return slices.Compact(nodes)
}

func (c *checker) ranksOf(o *occurrence) []int {
	var ranks []int
	for _, r := range o.ranks {
		ranks = append(ranks, c.job.Ranks[r].Rank)
	}
	slices.Sort(ranks)
	return slices.Compact(ranks)
}

func (c *checker) hostsOf(o *occurrence) []string {
	var hosts []string
	for _, n := range nodesOf(o) {
		hosts = append(hosts, cmp.Or(c.job.Nodes[n].Host, fmt.Sprint("node", n)))
	}
	return hosts
}

// where is such as "n[001-004] (ranks 0-15)". A machine as a whole goes with all
// its ranks, which tell it from another of the same name.
func (c *checker) where(o *occurrence) string {
	whole := *o
	if len(o.ranks) == 0 {
		whole.ranks = nil
		for _, m := range o.machines {
			whole.ranks = append(whole.ranks, m.Ranks...)
		}
	}
	ranks, noun := c.ranksOf(&whole), "ranks"
	if len(ranks) == 1 {
		noun = "rank"
	}
	return fmt.Sprintf("%s (%s %s)", shorten(words.Hosts(c.hostsOf(o), maxRanges)), noun, words.Ranges(ranks, maxRanges))
}
