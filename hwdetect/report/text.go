package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/mpihw/mpihw/hwdetect/check"
	"github.com/mpihw/mpihw/internal/words"
)

// ScreenLines is the most lines that WriteText writes, unless it is asked for All.
const ScreenLines = 40

// The parts' shares of the screen.
const (
	hardwareLines = 12
	deviceLines   = 6 // of one kind of node
	tableLines    = 20
	minTableLines = 10
	// screenColumns is the width that long lines are taken to wrap at, if it is unknown.
	screenColumns = 120
)

// TextOptions adjust the text. The zero value is plain, and fits one screen.
type TextOptions struct {
	// Color adds ANSI colours.
	Color bool
	// Width is the column at which messages wrap, or 0 to leave each on a line.
	Width int
	// All lists every node, rank and finding, however long that gets.
	All bool
	// AllFlag is the option with which the user can ask for All, if there is one.
	AllFlag string
	// Reasons adds to each rank why it has its back end.
	Reasons bool
	// Pinned shows the CPUs that each rank has once it binds to its Pin.
	Pinned bool
}

// limit is n, or 0 for none.
func (o TextOptions) limit(n int) int {
	if o.All {
		return 0
	}
	return n
}

// style is an ANSI rendition.
type style string

const (
	plain  style = ""
	bold   style = "1"
	dim    style = "2"
	red    style = "1;31"
	green  style = "1;32"
	yellow style = "1;33"
	cyan   style = "36"
)

func (o TextOptions) paint(s style, text string) string {
	if !o.Color || s == plain {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
}

// clip keeps a name of absurd length from filling the screen.
func (o TextOptions) clip(text string, width int) string {
	if o.All || utf8.RuneCountInString(text) <= width {
		return text
	}
	return string([]rune(text)[:width-1]) + "…"
}

// WriteText writes the nodes, the ranks, the findings and any verdict.
func (r *Report) WriteText(w io.Writer, o TextOptions) error {
	top := slices.Concat([]string{o.paint(bold, o.clip(r.title(), screenColumns))}, r.hardwareLines(o))
	var measured, commands, verdict []string
	for _, f := range r.measurements() {
		measured = append(measured, o.factLine(f, len("MPI between nodes")))
	}
	for _, c := range r.commands() {
		commands = append(commands, o.paint(dim, "# "+c.Label), c.Text)
	}
	switch {
	case r.Passed != nil && *r.Passed:
		verdict = []string{o.paint(green, "PASS") + ": " + tally(r.Findings)}
	case r.Passed != nil:
		verdict = []string{o.paint(red, "FAIL") + ": " + tally(r.Findings)}
	case len(r.Findings) == 0 && len(r.Commands) == 0:
		verdict = []string{"No findings."}
	}
	// The findings come before the table's last rows.
	room := ScreenLines - len(join(top, measured, commands, verdict)) - 2
	findings, height := findingLines(r.Findings, o, room-minTableLines)
	table := r.tableLines(o, min(room-height, tableLines))
	return writeLines(w, join(top, table, measured, findings, commands, verdict))
}

// WritePlacement writes the nodes and the ranks alone.
func (r *Report) WritePlacement(w io.Writer, o TextOptions) error {
	return writeLines(w, join(r.hardwareLines(o), r.tableLines(o, tableLines)))
}

// WriteFindings writes findings alone, each with its fix.
func WriteFindings(w io.Writer, findings []check.Finding, o TextOptions) error {
	lines, _ := findingLines(findings, o, ScreenLines)
	return writeLines(w, lines)
}

// join puts a blank line between the sections that have any.
func join(sections ...[]string) []string {
	var lines []string
	for _, section := range sections {
		if len(lines) > 0 && len(section) > 0 {
			lines = append(lines, "")
		}
		lines = append(lines, section...)
	}
	return lines
}

func writeLines(w io.Writer, lines []string) error {
	if len(lines) == 0 {
		return nil
	}
	_, err := io.WriteString(w, strings.Join(lines, "\n")+"\n")
	return err
}

func (o TextOptions) factLine(f fact, labelWidth int) string {
	text := o.clip(f.Text, screenColumns-labelWidth-4)
	if f.Fault {
		text = o.paint(red, text)
	}
	return "  " + o.paint(dim, fmt.Sprintf("%-*s", labelWidth, f.Label)) + "  " + text
}

// more stands for what did not fit.
func (o TextOptions) more(what string) string {
	return o.paint(dim, "… "+what+when(o.AllFlag != "", " (see "+o.AllFlag+")"))
}

func (r *Report) hardwareLines(o TextOptions) []string {
	kinds := r.fold(func(node int) string { return hardwareKey(r.hardware(node)) })
	var lines []string
	var usual []fact
	for k, nodes := range kinds {
		facts := r.hardware(nodes[0])
		heading := r.hosts(nodes, o.limit(6))
		if k == 0 {
			usual = facts
		} else if !o.All {
			heading += ", as above but for"
			facts = differences(facts, usual)
		}
		block := []string{o.paint(bold, o.clip(heading, screenColumns))}
		for i, f := range facts {
			if left := len(facts) - i; i == deviceLines && left > 1 && !o.All {
				block = append(block, "  "+o.more(fmt.Sprint(left, " more kinds of device")))
				break
			}
			block = append(block, o.factLine(f, len("CPU")))
		}
		if len(lines)+len(block) >= hardwareLines && !o.All {
			return append(lines, o.more(words.Count(len(kinds)-k, "more kind")+" of node: "+o.clip(r.hosts(slices.Concat(kinds[k:]...), 6), screenColumns/2)))
		}
		lines = append(lines, block...)
	}
	return lines
}

// differences keeps the facts of each label whose facts are not the usual ones.
func differences(facts, usual []fact) []fact {
	labelled := func(facts []fact, label string) []fact {
		return slices.DeleteFunc(slices.Clone(facts), func(f fact) bool { return f.Label != label })
	}
	return slices.DeleteFunc(slices.Clone(facts), func(f fact) bool {
		return slices.Equal(labelled(facts, f.Label), labelled(usual, f.Label))
	})
}

// tableLines lists each layout of ranks once, in at most room lines.
func (r *Report) tableLines(o TextOptions, room int) []string {
	ranksOf := r.ranksByNode()
	several := len(ranksOf) > 1
	var layouts [][]int
	if o.All || len(ranksOf)+len(r.Plan.Ranks) < min(room, minTableLines+1) {
		for node := range ranksOf {
			layouts = append(layouts, []int{node})
		}
	} else {
		layouts = r.fold(func(node int) string { return r.layoutKey(ranksOf[node], o) })
	}
	shown := len(layouts)
	each := len(r.Plan.Ranks) // rows for a layout
	if !o.All {
		const fewestLines = 4 // a heading, two rows and an ellipsis
		room--                // the header
		if len(ranksOf)+len(r.Plan.Ranks) > room && len(layouts)*fewestLines > room {
			room--
			shown = max(room/fewestLines, 1)
		}
		if len(ranksOf)+len(r.Plan.Ranks) > room {
			each = max(room/shown-1, 2)
		}
	}

	t := textTable{options: o}
	t.add(row{"rank", "CPUs", "NUMA", "threads", "GPU", "NIC", "local", when(o.Reasons, "why"), false}, dim)
	for _, nodes := range layouts[:shown] {
		if several {
			t.note(o.paint(bold, o.clip("on "+r.hosts(nodes, 6), screenColumns)))
		}
		rows := r.rows(nodes, ranksOf, o, each)
		for i, row := range rows {
			if i == each-1 && len(rows) > each {
				t.note("  " + o.more(words.Count(len(rows)-i, "more row")))
				break
			}
			t.add(row, plain)
		}
	}
	if rest := layouts[shown:]; len(rest) > 0 {
		t.note(o.more(words.Count(len(rest), "more layout") + " on " + o.clip(r.hosts(slices.Concat(rest...), 6), screenColumns/2)))
	}
	return t.lines()
}

// textTable aligns rows, which notes may interrupt.
type textTable struct {
	options TextOptions
	entries []tableEntry
	widths  [8]int
}

type tableEntry struct {
	cells []string
	style style
	note  string
}

func (t *textTable) note(text string) { t.entries = append(t.entries, tableEntry{note: text}) }

func (t *textTable) add(r row, s style) {
	cells := []string{r.Rank, r.CPUs, r.NUMA, r.Threads, r.GPU, t.options.clip(r.NIC, 20), r.Local, t.options.clip(r.Reason, screenColumns)}
	for i, cell := range cells {
		t.widths[i] = max(t.widths[i], utf8.RuneCountInString(cell))
	}
	if r.Remote {
		s = yellow
	}
	t.entries = append(t.entries, tableEntry{cells: cells, style: s})
}

func (t *textTable) lines() []string {
	lines := make([]string, len(t.entries))
	for i, entry := range t.entries {
		line := ""
		for column, cell := range entry.cells {
			line += fmt.Sprintf("  %-*s", t.widths[column], cell)
		}
		lines[i] = cmp.Or(entry.note, t.options.paint(entry.style, strings.TrimRight(line, " ")))
	}
	return lines
}

// findingLines gives the gravest findings in full, as far as room allows, and the
// ids of the rest. It also returns their height on the screen.
func findingLines(findings []check.Finding, o TextOptions, room int) (lines []string, height int) {
	styles := map[check.Severity]style{check.Error: red, check.Warning: yellow, check.Note: cyan}
	columns := cmp.Or(o.Width, screenColumns)
	for i, f := range findings {
		label := fmt.Sprintf("%s %s:", f.Severity, f.ID)
		block := wrap(label+" "+o.clip(f.Message, 6*screenColumns), o.Width)
		if f.Fix != "" {
			block = append(block, "  fix: "+f.Fix) // on one line, to be pasted
		}
		needed := 0
		for _, line := range block {
			needed += 1 + (utf8.RuneCountInString(line)-1)/columns
		}
		if last := i == len(findings)-1; !o.All && i > 0 && (height+needed > room || height+needed == room && !last) {
			ids := make([]string, 0, len(findings))
			for _, f := range findings[i:] {
				ids = append(ids, string(f.ID))
			}
			return append(lines, o.more("and "+tally(findings[i:])+": "+strings.Join(slices.Compact(ids), ", "))), height + 1
		}
		block[0] = strings.Replace(block[0], label, o.paint(styles[f.Severity], label), 1)
		lines, height = append(lines, block...), height+needed
	}
	return lines, height
}

// wrap breaks text at spaces, and indents all lines but the first.
func wrap(text string, width int) []string {
	const narrowest = 40
	if width < narrowest {
		return []string{text}
	}
	var lines []string
	for word := range strings.SplitSeq(text, " ") {
		switch last := len(lines) - 1; {
		case last < 0:
			lines = []string{word}
		case utf8.RuneCountInString(lines[last]+word) < width:
			lines[last] += " " + word
		default:
			lines = append(lines, "  "+word)
		}
	}
	return lines
}
