package cpuengine

import "github.com/mpihw/mpihw/mdrunlite/internal/engine"

// Other ranks and the patch hold a point for each site, where the engine has slots.
// These loops run at every step, so a molecule's sites are written out.

// pack fills points from the quads of consecutive units.
func (s *species) pack(points []engine.Point, quads []quad) {
	if s.Sites == 1 {
		for i := range quads[:len(points)] {
			quads[i].get(&points[i])
		}
		return
	}
	for ; len(points) >= 3; points, quads = points[3:], quads[rigidSlots:] {
		q := (*[rigidSlots]quad)(quads)
		q[0].get(&points[0])
		q[1].get(&points[1])
		q[2].get(&points[2])
	}
}

// unpack undoes pack.
func (s *species) unpack(quads []quad, points []engine.Point) {
	if s.Sites == 1 {
		for i := range quads[:len(points)] {
			quads[i].set(&points[i])
		}
		return
	}
	for ; len(points) >= 3; points, quads = points[3:], quads[rigidSlots:] {
		q := (*[rigidSlots]quad)(quads)
		q[0].set(&points[0])
		q[1].set(&points[1])
		q[2].set(&points[2])
	}
}
