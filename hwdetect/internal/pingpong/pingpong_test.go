package pingpong_test

import (
	"fmt"
	"testing"

	"github.com/mpihw/mpihw/hwdetect/internal/pingpong"
	"github.com/mpihw/mpihw/internal/synthetic"
	"github.com/mpihw/mpihw/mpinode"
	"github.com/mpihw/mpihw/mpinode/inproc"
)

func TestPairs(t *testing.T) {
	for spec, want := range map[synthetic.Spec]string{
		{Nodes: 1, Ranks: 1}: "",
		{Nodes: 2, Ranks: 3}: "0-2 0-3 3-5 ",
		{Nodes: 3, Ranks: 1}: "0-1 1-2 ",
		{Nodes: 4, Ranks: 1}: "0-1 0-3 1-2 2-3 ",
	} {
		job, got := spec.Job(), ""
		err := inproc.Run(len(job.Ranks), func(world mpinode.Comm) error {
			timings, err := pingpong.Measure(world, job, func(peer int) { t.Errorf("rank %d stalled", peer) })
			for _, p := range timings {
				if got += fmt.Sprintf("%d-%d ", p.From, p.To); p.Latency <= 0 || p.Bandwidth <= 0 {
					t.Errorf("not measured: %+v", p)
				}
			}
			return err
		})
		if err != nil || got != want {
			t.Errorf("%+v: got %q and %v, want %q", spec, got, err, want)
		}
	}
}
