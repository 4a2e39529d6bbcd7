package report

import (
	"fmt"
	"slices"

	"github.com/mpihw/mpihw/internal/words"
)

// measurements sums up the kernels and ping-pongs that a check ran.
func (r *Report) measurements() []fact {
	var facts []fact
	var seconds []float64
	ran, failed := 0, 0
	for i := range r.Job.Ranks {
		if proof := r.Job.Ranks[i].Proof; proof != nil {
			ran++
			if proof.Error != "" {
				failed++
			} else if len(proof.Seconds) > 0 {
				seconds = append(seconds, slices.Min(proof.Seconds))
			}
		}
	}
	if ran > 0 {
		text := fmt.Sprintf("right numbers on %d of %s at once", ran-failed, words.Count(ran, "rank"))
		facts = append(facts, fact{"GPU kernel", sentence(text, spread(seconds, 1e3, "ms")), failed > 0})
	}

	for _, between := range []bool{false, true} {
		var latencies, bandwidths []float64
		for _, p := range r.Job.PingPongs {
			if apart := r.Job.Ranks[r.Job.Find(p.From)].Node != r.Job.Ranks[r.Job.Find(p.To)].Node; apart == between {
				latencies, bandwidths = append(latencies, p.Latency), append(bandwidths, p.Bandwidth)
			}
		}
		if pairs := len(latencies); pairs > 0 {
			label := "MPI in a node"
			if between {
				label = "MPI between nodes"
			}
			text := sentence(spread(latencies, 1e6, "µs"), spread(bandwidths, 1e-9, "GB/s"), words.Count(pairs, "pair"))
			facts = append(facts, fact{Label: label, Text: text})
		}
	}
	return facts
}

// spread is the median of the values that were measured, with their range.
func spread(values []float64, scale float64, unit string) string {
	values = slices.DeleteFunc(values, func(v float64) bool { return v <= 0 })
	if len(values) == 0 {
		return ""
	}
	slices.Sort(values)
	figure := func(i int) string {
		if v := values[i] * scale; v >= 100 {
			return fmt.Sprintf("%.0f", v)
		}
		return fmt.Sprintf("%.3g", values[i]*scale)
	}
	low, high := figure(0), figure(len(values)-1)
	return figure(len(values)/2) + " " + unit + when(low != high, " ("+low+" to "+high+")")
}
