// Package domain divides the box among the ranks, moves units to the rank that
// owns their place, and works out the halos.
package domain

import (
	"fmt"
	"math"

	"github.com/mpihw/mpihw/mdrunlite/internal/engine"
	"github.com/mpihw/mpihw/mdrunlite/internal/system"
)

// Grid is the number of equal domains along each box vector.
type Grid [3]int

// ChooseGrid returns the grid with the least halo whose domains are no thinner
// than the reach of a unit.
func ChooseGrid(m *engine.Model, ranks int) (Grid, error) {
	heights, reach := m.Heights(), m.MaxReach()
	var limit Grid
	for d, h := range heights {
		limit[d] = max(1, int(min(h/reach, float64(ranks))))
	}
	if grid, ok := bestGrid(heights, reach, limit, ranks); ok {
		return grid, nil
	}
	fewer := ranks - 1
	for ; ; fewer-- {
		if _, ok := bestGrid(heights, reach, limit, fewer); ok {
			break
		}
	}
	return Grid{}, fmt.Errorf("%d ranks are more than the box allows: a domain must be %.2f nm thick, and no grid of %d fits within %d x %d x %d; the next count that fits is %d",
		ranks, reach, ranks, limit[0], limit[1], limit[2], fewer)
}

func bestGrid(heights system.Vec, reach float64, limit Grid, ranks int) (best Grid, ok bool) {
	least := math.Inf(1)
	// Of equal grids, the one that divides z most wins: a GPU sorts by z first,
	// and so finds home and remote units apart.
	for nx := 1; nx <= limit[0]; nx++ {
		for ny := 1; ny <= limit[1]; ny++ {
			grid := Grid{nx, ny, ranks / (nx * ny)}
			if nx*ny*grid[2] != ranks || grid[2] > limit[2] {
				continue
			}
			volume := 1.0
			for d, n := range grid {
				if n > 1 {
					volume *= 1 + 2*reach*float64(n)/heights[d]
				}
			}
			if volume < least*(1-1e-9) {
				best, least, ok = grid, volume, true
			}
		}
	}
	return best, ok
}

// cell is the place of a domain in the grid, or the offset between two places.
type cell [3]int

func (g Grid) cellOf(rank int) cell {
	return cell{rank / (g[1] * g[2]), rank / g[2] % g[1], rank % g[2]}
}

// rankAt returns the rank at a place that may lie in another image of the box.
func (g Grid) rankAt(c cell) int {
	rank := 0
	for d, n := range g {
		rank = rank*n + (c[d]%n+n)%n
	}
	return rank
}

func (c cell) minus(o cell) cell { return cell{c[0] - o[0], c[1] - o[1], c[2] - o[2]} }

// isUpper holds for exactly one of two opposite offsets.
func (c cell) isUpper() bool {
	for _, v := range c {
		if v != 0 {
			return v > 0
		}
	}
	return false
}

// offsets lists the offsets up to span in each dimension, the last one fastest.
func offsets(span cell) []cell {
	var all []cell
	for x := -span[0]; x <= span[0]; x++ {
		for y := -span[1]; y <= span[1]; y++ {
			for z := -span[2]; z <= span[2]; z++ {
				all = append(all, cell{x, y, z})
			}
		}
	}
	return all
}

func floor(v float64) int { return int(math.Floor(v)) }
