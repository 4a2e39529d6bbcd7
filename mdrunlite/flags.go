package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/mpihw/mpihw/cpu"
	"github.com/mpihw/mpihw/mdrunlite/internal/input"
	"github.com/mpihw/mpihw/mdrunlite/internal/system"
)

const usage = `mdrunlite runs short-range molecular dynamics on whatever GPUs and CPUs its ranks find.

  mdrunlite                                      a box of water, on this machine
  mpirun -n 4 mdrunlite -water 81000             a larger one, on four ranks
  mdrunlite -c conf.gro -p topol.top -o out.gro  a GROMACS system

`

const (
	// defaultWater, with defaultSteps, takes seconds on one core.
	defaultWater = 17_496
	defaultSteps = 1000
)

// otherFormats are what GROMACS users may expect of -o, as GROMACS goes by a file's ending.
var otherFormats = []string{".pdb", ".g96", ".trr", ".xtc", ".tng", ".cpt", ".tpr", ".gz"}

// job is what is simulated. Rank 0's holds for all.
type job struct {
	Steps   int
	Dt      float64
	Physics system.Physics
	Frozen  bool
	Verify  bool
	// SaveState is set by -o, and OnlyHelp by -h and -version.
	SaveState, OnlyHelp bool
	// Atoms is known once the input is read.
	Atoms int
}

func (j job) moves() bool { return j.Steps > 0 && !j.Frozen }

// wishes is what a rank asks of the hardware. Ranks may differ in it.
type wishes struct {
	nb, backend, selection string
	gpuID, gpuTasks        string
	simd, pin              string
	threads                int
}

// config is the command line.
type config struct {
	job
	wishes
	files input.Files
	// water is 0 unless -water was given.
	water                              int
	forcesFile, stateFile, summaryFile string
	ranks                              int
	// help is the text that -h or -version asked for.
	help string
}

func parseFlags(args []string) (*config, error) {
	c := &config{files: input.Files{Defines: map[string]string{}}}
	f := flag.NewFlagSet("mdrunlite", flag.ContinueOnError)
	f.SetOutput(io.Discard)

	file(f, &c.files.Coordinates, "c", "coordinates, a .gro `file`")
	file(f, &c.files.Topology, "p", "topology, a .top `file`")
	f.Func("define", "`macros` for the topology, as in an .mdp file: \"-DFLEXIBLE -DN=2\"", func(text string) error {
		for _, macro := range strings.Fields(text) {
			name, value, _ := strings.Cut(strings.TrimPrefix(macro, "-D"), "=")
			c.files.Defines[name] = value
		}
		return nil
	})
	count(f, &c.files.MaxWarnings, "maxwarn", 0, 0, 1e9, "accept `N` warnings about the input, as grompp does")
	count(f, &c.water, "water", 0, 1, system.MaxAtoms, fmt.Sprintf("a built-in box of about `N` atoms of water (%d without -c and -p)", defaultWater))

	count(f, &c.Steps, "nsteps", defaultSteps, 0, 1e12, "take `N` steps; 0 evaluates the forces once")
	f.Float64Var(&c.Dt, "dt", 0.002, "time step in `ps`")
	f.Float64Var(&c.Physics.Cutoff, "cutoff", 1, "cut-off in `nm`")
	f.Float64Var(&c.Physics.EpsilonRF, "epsilon-rf", 0, "dielectric `constant` beyond the cut-off (default 0, which is infinite)")
	f.BoolVar(&c.Frozen, "frozen", false, "evaluate the forces every step without moving the atoms")
	f.BoolVar(&c.Verify, "verify", false, "at the end, check the forces against the float64 reference, and the water's geometry")

	choice(f, &c.nb, "nb", "where pair forces run; auto falls back to the CPU, gpu makes that an error", "auto", "cpu", "gpu")
	choice(f, &c.backend, "backend", "the GPU interface (default $HWDETECT_BACKEND, else auto)", "auto", "cuda", "opencl", "cpu")
	choice(f, &c.selection, "select", "how to choose among devices (default $HWDETECT_SELECT, else rule)", "rule", "benchmark")
	choice(f, &c.simd, "simd", "the CPU kernel", "auto", "avx512", "avx2", "none")
	choice(f, &c.pin, "pin", "pin threads to CPUs; auto does so if they fill the rank's share", "auto", "on", "off")
	f.StringVar(&c.gpuID, "gpu_id", "", "the GPU `ids` that each node may use, as 01 or 0,1,12")
	f.StringVar(&c.gpuTasks, "gputasks", "", "the GPU `ids` of a node's ranks, one each, as 0011")
	count(f, &c.ranks, "ntmpi", 0, 0, 1e6, "run `N` ranks inside this process, with no MPI library")
	count(f, &c.threads, "threads", 0, 0, cpu.MaxCPUs, "`N` threads a rank (default $OMP_NUM_THREADS, else its share of the CPUs)")

	file(f, &c.forcesFile, "forces", "write the forces of step 0 to this `file`, one atom a line")
	file(f, &c.stateFile, "o", "write the final state to this .gro `file`")
	file(f, &c.summaryFile, "json", "write a summary to this `file`; - is standard output")
	showVersion := f.Bool("version", false, "print the version")

	switch err := f.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		var text strings.Builder
		f.SetOutput(&text)
		f.PrintDefaults()
		return &config{help: usage + text.String()}, nil
	case err != nil:
		return c, fmt.Errorf("%w; mdrunlite -h lists the flags", err)
	case *showVersion:
		return &config{help: "mdrunlite " + cmp.Or(version, moduleVersion()) + "\n"}, nil
	case f.NArg() > 0:
		return c, fmt.Errorf("unexpected argument %q; mdrunlite -h lists the flags", f.Arg(0))
	}
	c.SaveState = c.stateFile != ""
	return c, c.check()
}

// check words each range so that NaN falls outside it.
func (c *config) check() error {
	hasFiles := c.files.Coordinates != ""
	switch {
	case hasFiles != (c.files.Topology != ""):
		return errors.New("-c and -p go together")
	case hasFiles && c.water != 0:
		return errors.New("give either -water, or -c and -p")
	case !hasFiles && len(c.files.Defines) > 0:
		return errors.New("-define needs a topology: give -c and -p")
	case slices.Contains(otherFormats, strings.ToLower(filepath.Ext(c.stateFile))):
		return fmt.Errorf("-o %s: only the final state is written, as a .gro file", c.stateFile)
	case !(c.Dt >= 1e-9 && c.Dt <= 10):
		return fmt.Errorf("-dt %g is not between 1e-9 and 10 ps", c.Dt)
	case !(c.Physics.Cutoff >= 0.01 && c.Physics.Cutoff <= 1000):
		return fmt.Errorf("-cutoff %g is not between 0.01 and 1000 nm", c.Physics.Cutoff)
	case !(c.Physics.EpsilonRF == 0 || c.Physics.EpsilonRF >= 1 && c.Physics.EpsilonRF <= 1e30):
		return fmt.Errorf("-epsilon-rf %g must be 0, for infinite, or a number from 1 up", c.Physics.EpsilonRF)
	case c.gpuID != "" && c.gpuTasks != "":
		return errors.New("give either -gpu_id or -gputasks")
	case c.nb == "gpu" && c.backend == "cpu", c.nb == "cpu" && (c.backend == "cuda" || c.backend == "opencl"):
		return fmt.Errorf("-nb %s contradicts -backend %s", c.nb, c.backend)
	}
	return nil
}

// count defines a flag for a whole number. Unlike flag.Int, it takes 0100 for a hundred.
func count(f *flag.FlagSet, target *int, name string, initial, lowest, highest int, help string) {
	if *target = initial; initial != 0 {
		help += fmt.Sprintf(" (default %d)", initial)
	}
	f.Func(name, help, func(text string) error {
		n, err := strconv.Atoi(text)
		if err != nil || n < lowest || n > highest {
			return fmt.Errorf("want a whole number from %d to %d", lowest, highest)
		}
		*target = n
		return nil
	})
}

// file defines a flag for a file's name. An empty one comes from a shell variable
// that is not set, and must not pass for a flag that was left out.
func file(f *flag.FlagSet, target *string, name, help string) {
	f.Func(name, help, func(text string) error {
		if *target = text; text == "" {
			return errors.New("want the name of a file")
		}
		return nil
	})
}

// choice defines a flag that takes one of some words, and is "" if not given.
func choice(f *flag.FlagSet, target *string, name, help string, words ...string) {
	f.Func(name, "a `word` of "+strings.Join(words, ", ")+": "+help, func(text string) error {
		if *target = strings.ToLower(text); !slices.Contains(words, *target) {
			return fmt.Errorf("want one of %s", strings.Join(words, ", "))
		}
		return nil
	})
}
