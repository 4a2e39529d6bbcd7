package main

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/mpihw/mpihw/hwdetect/check"
	"github.com/mpihw/mpihw/hwdetect/report"
	"github.com/mpihw/mpihw/internal/output"
	"github.com/mpihw/mpihw/mdrunlite/internal/gro"
	"github.com/mpihw/mpihw/mdrunlite/internal/run"
	"github.com/mpihw/mpihw/mdrunlite/internal/system"
)

// summary is what -json writes.
type summary struct {
	Atoms       int       `json:"atoms"`
	Steps       int       `json:"steps"`
	Frozen      bool      `json:"frozen"`
	LeftOut     []string  `json:"left_out,omitempty"`
	Interrupted bool      `json:"interrupted,omitempty"`
	Initial     potential `json:"initial"`
	// Final is nil unless the atoms moved.
	Final     *final          `json:"final,omitempty"`
	Drift     float64         `json:"drift"`
	MsPerStep float64         `json:"ms_per_step"`
	NsPerDay  float64         `json:"ns_per_day,omitempty"`
	Verify    *run.Verdict    `json:"verify,omitempty"`
	Ranks     []report.Rank   `json:"ranks"`
	Findings  []check.Finding `json:"findings"`
}

type potential struct {
	LJ      float64 `json:"lj"`
	Coulomb float64 `json:"coulomb"`
}

type final struct {
	potential
	Kinetic     float64 `json:"kinetic"`
	Temperature float64 `json:"temperature"`
}

func (s *summary) add(j job, r run.Result, degreesOfFreedom int) {
	s.Steps, s.Interrupted, s.MsPerStep = r.Last.Step, r.Interrupted, r.MsPerStep
	if !j.moves() {
		return
	}
	const secondsPerDay = 86_400
	s.Drift, s.NsPerDay = r.Drift, secondsPerDay*j.Dt/r.MsPerStep // ps/ms is ns/s
	s.Final = &final{potential(r.Last.Energies), r.Last.Kinetic, system.Temperature(r.Last.Kinetic, degreesOfFreedom)}
}

// targets holds the outputs; those that were not asked for are nil.
type targets struct{ forces, state, summary *output.Target }

func prepareTargets(c *config) (t targets, err error) {
	var taken []*output.Target
	for _, o := range []struct {
		flag, name string
		target     **output.Target
	}{{"-forces", c.forcesFile, &t.forces}, {"-o", c.stateFile, &t.state}, {"-json", c.summaryFile, &t.summary}} {
		if o.name == "" {
			continue
		}
		target, err := output.Prepare(o.name)
		switch {
		case err != nil:
			return t, err
		case slices.ContainsFunc(taken, target.Collides):
			return t, fmt.Errorf("%s %s is taken by another output", o.flag, o.name)
		// -o may replace the coordinates, which continues a run in place.
		case c.files.Topology != "" && (target.Replaces(c.files.Topology) || o.flag != "-o" && target.Replaces(c.files.Coordinates)):
			return t, fmt.Errorf("%s %s would overwrite the input", o.flag, o.name)
		}
		*o.target, taken = target, append(taken, target)
	}
	return t, nil
}

func (t targets) useStdout() bool {
	return t.forces.IsStdout() || t.state.IsStdout() || t.summary.IsStdout()
}

func (t targets) writeForces(forces []system.Vec) error {
	if t.forces == nil {
		return nil
	}
	return t.forces.Write(func(w io.Writer) error {
		for _, f := range forces {
			if _, err := fmt.Fprintf(w, "%.9g %.9g %.9g\n", f[0], f[1], f[2]); err != nil {
				return err
			}
		}
		return nil
	})
}

func (t targets) writeState(frame gro.Frame, x, v []system.Vec) error {
	frame.X, frame.V = x, v
	return t.state.Write(frame.Write)
}

func (t targets) writeSummary(s *summary) error {
	if t.summary == nil {
		return nil
	}
	return t.summary.Write(func(w io.Writer) error {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(s)
	})
}
