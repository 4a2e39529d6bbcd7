package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/mpihw/mpihw/hwdetect/check"
	"github.com/mpihw/mpihw/hwdetect/report"
	"github.com/mpihw/mpihw/internal/words"
	"github.com/mpihw/mpihw/mdrunlite/internal/input"
	"github.com/mpihw/mpihw/mdrunlite/internal/run"
	"github.com/mpihw/mpihw/mdrunlite/internal/system"
)

// logbook is what rank 0 prints for people.
type logbook struct{ results, notes io.Writer }

// line prints a result under a label.
func (l logbook) line(label, format string, args ...any) {
	fmt.Fprintf(l.results, "%-10s%s\n", label, words.Safe(fmt.Sprintf(format, args...)))
}

func (l logbook) note(text string) { fmt.Fprintln(l.notes, "note:", words.Safe(text)) }

func (l logbook) header(j job, in *input.Input) {
	s := in.System
	switch {
	case len(s.LeftOut) > 0:
		l.line("Frozen", "the atoms stay frozen, as these terms are left out of the forces: %s", strings.Join(s.LeftOut, ", "))
	case j.Frozen:
		l.line("Frozen", "the atoms stay frozen, as -frozen asks")
	}
	shape := "triclinic"
	if s.Box[1][0] == 0 && s.Box[2][0] == 0 && s.Box[2][1] == 0 {
		shape = "rectangular"
	}
	l.line("System", "%s in a %s box of %.2f x %.2f x %.2f nm (%.60s)",
		words.Count(j.Atoms, "atom"), shape, s.Box[0][0], s.Box[1][1], s.Box[2][2], in.Template.Title)
	epsilon := "infinite"
	if j.Physics.EpsilonRF != 0 {
		epsilon = fmt.Sprint(j.Physics.EpsilonRF)
	}
	l.line("Run", "%s of %g ps, cut-off %g nm, epsilon-rf %s", words.Count(j.Steps, "step"), j.Dt, j.Physics.Cutoff, epsilon)
	for _, note := range in.Notes {
		l.note(note)
	}
}

// hardware says which rank got what. kernels holds each rank's CPU kernel, or "".
func (l logbook) hardware(placement *report.Report, pinned bool, kernels []string, domains string) error {
	options := report.TextOptionsFor(l.results)
	options.Reasons, options.Pinned = true, pinned
	// The reason for a fallback is in a finding, once for all the ranks that share it.
	brief := *placement.Plan
	brief.Ranks = slices.Clone(brief.Ranks)
	for i := range brief.Ranks {
		if a := &brief.Ranks[i]; a.FellBack() {
			a.Reason = fmt.Sprintf("fell back to the CPU (%s)", a.Cause)
		}
	}
	fmt.Fprintln(l.results)
	if err := report.New(placement.Job, &brief, nil).WritePlacement(l.results, options); err != nil {
		return err
	}
	fmt.Fprintln(l.results)

	// The run goes on, so what fails a check of the launch is only a note here.
	findings := slices.Clone(placement.Findings)
	for i := range findings {
		if findings[i].Severity == check.Error {
			findings[i].Severity = check.Note
		}
	}
	if err := report.WriteFindings(l.notes, findings, report.TextOptionsFor(l.notes)); err != nil {
		return err
	}

	ranksWith := map[string][]int{}
	for rank, kernel := range kernels {
		if kernel != "" {
			ranksWith[kernel] = append(ranksWith[kernel], rank)
		}
	}
	for _, kernel := range slices.Sorted(maps.Keys(ranksWith)) {
		where := "every rank"
		if ranks := ranksWith[kernel]; len(ranks) < len(kernels) {
			where = "ranks " + words.Ranges(ranks, 8)
		}
		l.line("SIMD", "%s on %s", kernel, where)
	}
	l.line("Grid", "%s", domains)
	return nil
}

func (l logbook) stepZero(e system.Energies) {
	l.line("As read", "LJ %.3f, Coulomb %.3f kJ/mol", e.LJ, e.Coulomb)
}

func (l logbook) sample(j job, s run.Sample, degreesOfFreedom int) {
	if j.Frozen {
		if s.Step == 0 {
			fmt.Fprintf(l.results, "\n%9s %14s %14s\n", "step", "LJ", "Coulomb")
		}
		fmt.Fprintf(l.results, "%9d %14.2f %14.2f\n", s.Step, s.LJ, s.Coulomb)
		return
	}
	if s.Step == 0 {
		fmt.Fprintf(l.results, "\n%9s %14s %14s %14s %14s %7s\n", "step", "LJ", "Coulomb", "kinetic", "total", "T (K)")
	}
	fmt.Fprintf(l.results, "%9d %14.2f %14.2f %14.2f %14.2f %7.1f\n",
		s.Step, s.LJ, s.Coulomb, s.Kinetic, s.Total(), system.Temperature(s.Kinetic, degreesOfFreedom))
}

func (l logbook) performance(s *summary) {
	if s.Steps == 0 {
		return
	}
	fmt.Fprintln(l.results)
	if s.Frozen {
		l.line("Speed", "%.4g ms/step", s.MsPerStep)
		return
	}
	l.line("Drift", "%.1e kJ/mol/ps per atom", s.Drift)
	l.line("Speed", "%.4g ms/step, %.1f ns/day", s.MsPerStep, s.NsPerDay)
}

func (l logbook) verdict(v run.Verdict) {
	l.line("Verify", "at step %d, forces are %.1e from the reference and water %.1e from rigid (limit %.0e)",
		v.Step, v.Forces, v.Rigidity, run.Tolerance)
}
