package run

import (
	"fmt"
	"io"
	"strings"
	"time"
)

const (
	barWidth       = 30
	redrawInterval = 100 * time.Millisecond
	eraseLine      = "\r\x1b[K"
)

// Bar shows progress on a terminal. A nil Bar shows nothing.
type Bar struct {
	out          io.Writer
	width, steps int
	start, drawn time.Time
}

// NewBar draws on a terminal of some width, which is 0 if unknown.
func NewBar(out io.Writer, width, steps int) *Bar {
	return &Bar{out: out, width: width, steps: steps, start: time.Now()}
}

// Show redraws the bar after a step above zero.
func (b *Bar) Show(step int) {
	if b == nil || time.Since(b.drawn) < redrawInterval {
		return
	}
	b.drawn = time.Now()
	done := float64(step) / float64(b.steps)
	left := time.Duration(min(float64(time.Since(b.start))*(1-done)/done, 1<<62))
	text := fmt.Sprintf("[%-*s] %3.0f%%  step %d, %s left",
		barWidth, strings.Repeat("=", int(done*barWidth)), 100*done, step, left.Round(time.Second))
	// A line that wraps could not be erased.
	if b.width > 0 {
		text = text[:min(len(text), b.width-1)]
	}
	fmt.Fprint(b.out, eraseLine+text)
}

// Clear makes room for other output.
func (b *Bar) Clear() {
	if b != nil {
		fmt.Fprint(b.out, eraseLine)
		b.drawn = time.Time{}
	}
}
