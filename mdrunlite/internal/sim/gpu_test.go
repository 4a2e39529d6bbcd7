package sim

import "testing"

func allEngines(t *testing.T) []hardware { return cpuEngines() }
