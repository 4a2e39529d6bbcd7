package domain

import (
	"strings"
	"testing"

	"github.com/mpihw/mpihw/mdrunlite/internal/engine"
	"github.com/mpihw/mpihw/mdrunlite/internal/system"
)

func TestChooseGrid(t *testing.T) {
	cube := system.Box{{10, 0, 0}, {0, 10, 0}, {0, 0, 10}}
	rod := system.Box{{20, 0, 0}, {0, 2, 0}, {0, 0, 2}}
	// The dodecahedron's faces are only 3.27, 3.27 and 2.83 nm apart.
	dodecahedron := system.Box{{4, 0, 0}, {0, 4, 0}, {2, 2, 2.828}}
	for _, c := range []struct {
		box   system.Box
		ranks int
		want  Grid
		fault string
	}{
		{box: cube, ranks: 2, want: Grid{1, 1, 2}},
		{box: cube, ranks: 64, want: Grid{4, 4, 4}},
		{box: rod, ranks: 13, want: Grid{13, 1, 1}},
		{box: dodecahedron, ranks: 18, want: Grid{3, 3, 2}},
		{box: dodecahedron, ranks: 27, fault: "the next count that fits is 18"},
		{box: cube, ranks: 11, fault: "the next count that fits is 10"},
	} {
		m := &engine.Model{Physics: system.Physics{Cutoff: 1}, Box: c.box, Species: []engine.Species{{Sites: 1}}}
		got, err := ChooseGrid(m, c.ranks)
		if got != c.want || (err == nil) != (c.fault == "") || err != nil && !strings.Contains(err.Error(), c.fault) {
			t.Errorf("%d ranks in %v: got %v, %v; want %v, %q", c.ranks, c.box, got, err, c.want, c.fault)
		}
	}
}
