package reference

import (
	"iter"
	"math"

	"github.com/mpihw/mpihw/mdrunlite/internal/system"
)

type atom struct {
	x system.Vec
	*system.Atom
	// molecule is the index of the first atom of this one's molecule.
	index, molecule int
}

type cellIndex [3]int

// grid cuts the box, along its own vectors, into cells. Only those that hold
// atoms are stored, so empty space costs nothing.
type grid struct {
	box system.Box
	// size counts the cells along each vector, and reach those that a cut-off spans.
	size, reach [3]int
	cells       map[cellIndex][]atom
	occupied    []cellIndex
}

func newGrid(s *system.System, cutoff float64) *grid {
	g := &grid{box: s.Box, cells: map[cellIndex][]atom{}}
	// The scalar product with reciprocal[d] counts box vectors d.
	var reciprocal [3]system.Vec
	for d := range 3 {
		normal := s.Box[(d+1)%3].Cross(s.Box[(d+2)%3])
		reciprocal[d] = normal.Scale(1 / normal.Dot(s.Box[d]))
		height := 1 / reciprocal[d].Norm()
		g.size[d] = max(1, int(height/cutoff))
		g.reach[d] = int(math.Ceil(cutoff * float64(g.size[d]) / height))
	}
	for first, m := range s.Molecules() {
		for i := range m.Atoms {
			a := atom{x: s.X[first+i], Atom: &m.Atoms[i], index: first + i, molecule: first}
			var at cellIndex
			for d := range 3 {
				along := s.X[a.index].Dot(reciprocal[d])
				whole := math.Floor(along)
				a.x = a.x.Sub(s.Box[d].Scale(whole))
				at[d] = min(int((along-whole)*float64(g.size[d])), g.size[d]-1)
			}
			if g.cells[at] == nil {
				g.occupied = append(g.occupied, at)
			}
			g.cells[at] = append(g.cells[at], a)
		}
	}
	return g
}

// around yields each cell within reach of home, and the shift that puts its
// atoms beside home. In a small box a cell comes once for each of its images.
func (g *grid) around(home cellIndex) iter.Seq2[[]atom, system.Vec] {
	return func(yield func([]atom, system.Vec) bool) {
		for x := -g.reach[0]; x <= g.reach[0]; x++ {
			for y := -g.reach[1]; y <= g.reach[1]; y++ {
				for z := -g.reach[2]; z <= g.reach[2]; z++ {
					var at cellIndex
					var shift system.Vec
					for d, offset := range [3]int{x, y, z} {
						n := g.size[d]
						at[d] = ((home[d]+offset)%n + n) % n
						shift = shift.Add(g.box[d].Scale(float64((home[d] + offset - at[d]) / n)))
					}
					if !yield(g.cells[at], shift) {
						return
					}
				}
			}
		}
	}
}
