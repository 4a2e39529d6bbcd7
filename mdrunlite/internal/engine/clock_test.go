package engine

import "testing"

func BenchmarkSwitch(b *testing.B) {
	var c Clock
	for c.Start(); b.Loop(); {
		c.Switch(Wait)
	}
}
