//go:build gpuhost

package validate

import (
	"flag"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// These tests check mdrunlite's engines. With other engines they need no GPU:
//
//	go test -tags gpuhost ./internal/validate -run TestMD -md.engines avx512,none,pocl
var (
	mdEngines   = flag.String("md.engines", "cuda,opencl", "mdrunlite's engines: some of cuda, opencl, pocl, avx512, avx2 and none")
	mdRanks     = flag.String("md.ranks", "1,2,3,4,8", "the numbers of ranks on which mdrunlite's forces are checked")
	mdMoving    = flag.String("md.moving-ranks", "1,4", "the numbers of ranks on which its dynamics are checked")
	mdSteps     = flag.Int("md.steps", 5000, "the steps of dynamics")
	mdInProcess = flag.Bool("md.ntmpi", false, "start mdrunlite's ranks with -ntmpi, in place of mpirun")
	mdSystems   = flag.String("md.systems", "", "the folder of known systems (default the project's own, if the test runs in the checkout, and those of $MPIHW_SHARED)")
)

const staticTolerance, driftTolerance = 2e-5, 0.005

// mdRun is a way to run mdrunlite.
type mdRun struct {
	engine string
	ranks  int
	env    []string
	// under is a program that each process runs under.
	under []string
}

type mdSummary struct {
	Passed, Frozen bool
	Atoms, Steps   int
	Initial        struct{ LJ, Coulomb float64 }
	Drift          float64
	Verify         struct{ Initial, Forces, Rigidity float64 }
	Ranks          []struct{ Backend string }
}

// eachMDRun runs a parallel subtest for each engine and each of a list of rank counts.
func eachMDRun(t *testing.T, counts string, test func(*testing.T, mdRun)) {
	for engine := range strings.SplitSeq(*mdEngines, ",") {
		for count := range strings.SplitSeq(counts, ",") {
			ranks, err := strconv.Atoi(count)
			if err != nil {
				t.Fatal(err)
			}
			t.Run(fmt.Sprint(engine, "/", ranks), func(t *testing.T) {
				t.Parallel()
				test(t, mdRun{engine: engine, ranks: ranks})
			})
		}
	}
}

// run returns the run's folder, its summary and all that it printed.
func (r mdRun) run(t *testing.T, args ...string) (dir string, s mdSummary, printed string) {
	t.Helper()
	l := launch{dir: t.TempDir(), timeout: 15 * time.Minute}
	// Launchers that start together race for a shared session folder.
	l.env = append([]string{"TMPDIR=" + l.dir, "OMPI_MCA_mpi_yield_when_idle=1"}, r.env...)
	// Other runs are beside this one, so nothing is pinned.
	args = append(args, "-threads", "1", "-pin", "off", "-json", "summary.json")
	backend := r.engine
	switch r.engine {
	case "pocl":
		backend, l.env = "opencl", append(l.env, "HWDETECT_OPENCL_CPU=1", "HWDETECT_OPENCL_PLATFORM=Portable")
		fallthrough
	case "cuda", "opencl":
		args = append(args, "-nb", "gpu", "-backend", backend)
	default:
		backend, args = "cpu", append(args, "-nb", "cpu", "-simd", r.engine)
	}
	if *mdInProcess || r.ranks == 1 {
		args = append(args, "-ntmpi", strconv.Itoa(r.ranks))
	} else {
		l.ranks = r.ranks
	}
	out := l.try(t, slices.Concat(r.under, []string{binary(t, "mdrunlite")}, args)...)
	if out.Code != 0 {
		t.Fatalf("%q: %v", args, out)
	}
	s = decode[mdSummary](t, fileText(t, l.dir, "summary.json"))
	if !s.Passed || len(s.Ranks) != r.ranks || slices.ContainsFunc(s.Ranks, func(rank struct{ Backend string }) bool { return rank.Backend != backend }) {
		t.Fatalf("want %d ranks on %s, got %+v", r.ranks, backend, s)
	}
	return l.dir, s, out.Stdout + out.Stderr
}

func fileText(t *testing.T, dir, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func within(t *testing.T, what string, value, limit float64) {
	t.Helper()
	if t.Logf("%s %.1e", what, value); !(math.Abs(value) <= limit) {
		t.Errorf("%s is beyond %g", what, limit)
	}
}

// knownSystem is a folder with GROMACS's forces and energies beside its input.
type knownSystem struct {
	dir                 string
	Cutoff, LJ, Coulomb float64
	EpsilonRF           float64 `json:"epsilon_rf"`
}

func (k knownSystem) args() []string {
	return []string{"-c", k.dir + "/conf.gro", "-p", k.dir + "/topol.top", "-cutoff", fmt.Sprint(k.Cutoff), "-epsilon-rf", fmt.Sprint(k.EpsilonRF)}
}

func knownSystems(t *testing.T) map[string]knownSystem {
	roots := []string{"mdrunlite/testdata/systems", "../../mdrunlite/testdata/systems", filepath.Join(os.Getenv("MPIHW_SHARED"), "systems")}
	if *mdSystems != "" {
		roots = []string{*mdSystems}
	}
	systems := map[string]knownSystem{}
	for _, root := range roots {
		found, _ := filepath.Glob(filepath.Join(root, "*", "expected.json"))
		for _, path := range found {
			dir, err := filepath.Abs(filepath.Dir(path))
			if err != nil {
				t.Fatal(err)
			}
			k := decode[knownSystem](t, fileText(t, dir, "expected.json"))
			k.dir = dir
			systems[filepath.Base(dir)] = k
		}
	}
	if len(systems) == 0 {
		t.Fatal("no known system is at hand; name their folder with -md.systems")
	}
	return systems
}

// forceError returns |f - ref| / |ref| for the forces.txt of two folders.
func forceError(t *testing.T, dir, referenceDir string) float64 {
	got, want := strings.Fields(fileText(t, dir, "forces.txt")), strings.Fields(fileText(t, referenceDir, "forces.txt"))
	if len(got) != len(want) {
		t.Fatalf("%d forces for %d atoms", len(got)/3, len(want)/3)
	}
	var difference, norm float64
	for i := range want {
		var f, ref float64
		if _, err := fmt.Sscan(got[i]+" "+want[i], &f, &ref); err != nil {
			t.Fatal(err)
		}
		difference, norm = difference+(f-ref)*(f-ref), norm+ref*ref
	}
	return math.Sqrt(difference / norm)
}

func TestMDForces(t *testing.T) {
	systems := knownSystems(t)
	eachMDRun(t, *mdRanks, func(t *testing.T, r mdRun) {
		t.Run("water", func(t *testing.T) {
			_, s, _ := r.run(t, "-water", "17496", "-nsteps", "0", "-verify")
			within(t, "forces", s.Verify.Initial, staticTolerance)
		})
		for name, k := range systems {
			t.Run(name, func(t *testing.T) {
				dir, s, _ := r.run(t, append(k.args(), "-nsteps", "0", "-forces", "forces.txt")...)
				within(t, "forces", forceError(t, dir, k.dir), staticTolerance)
				within(t, "LJ", (s.Initial.LJ-k.LJ)/max(math.Abs(k.LJ), 1), staticTolerance)
				within(t, "Coulomb", (s.Initial.Coulomb-k.Coulomb)/max(math.Abs(k.Coulomb), 1), staticTolerance)
			})
		}
	})
}

// checkDynamics leaves the limits of forces and rigidity to -verify.
func (r mdRun) checkDynamics(t *testing.T, steps int, input ...string) {
	dir, s, _ := r.run(t, slices.Concat(input, []string{"-nsteps", strconv.Itoa(steps), "-verify", "-o", "out.gro"})...)
	const labelWidth = 20
	places := map[string]bool{}
	for _, line := range strings.Split(fileText(t, dir, "out.gro"), "\n")[2:][:s.Atoms] {
		places[line[labelWidth:]] = true
	}
	if s.Frozen || s.Steps != steps || len(places) != s.Atoms || s.Verify.Forces == 0 {
		t.Errorf("%d distinct atoms are left of %+v", len(places), s)
	}
	t.Logf("forces %.1e, rigidity %.1e", s.Verify.Forces, s.Verify.Rigidity)
	within(t, "drift", s.Drift, driftTolerance)
}

func TestMDDynamics(t *testing.T) {
	inputs := map[string][]string{"water": {"-water", "17496"}}
	if saline, ok := knownSystems(t)["saline"]; ok {
		inputs["saline"] = saline.args()
	}
	eachMDRun(t, *mdMoving, func(t *testing.T, r mdRun) {
		for name, input := range inputs {
			t.Run(name, func(t *testing.T) { r.checkDynamics(t, *mdSteps, input...) })
		}
	})
}

func needCUDAEngine(t *testing.T) {
	if !slices.Contains(strings.Split(*mdEngines, ","), "cuda") {
		t.Skip("-md.engines leaves out cuda")
	}
}

func TestMDUnderMPS(t *testing.T) {
	needCUDAEngine(t)
	mdRun{engine: "cuda", ranks: 4, env: underMPS(t)}.checkDynamics(t, *mdSteps, "-water", "81000")
}

func TestMDSanitizer(t *testing.T) {
	needCUDAEngine(t)
	sanitizer, err := exec.LookPath("compute-sanitizer")
	if err != nil {
		sanitizer = "/usr/local/cuda/bin/compute-sanitizer"
	}
	systems, water := knownSystems(t), []string{"-water", "5184"}
	salt, ok := systems["saline"]
	if !ok {
		salt = systems["mixture"]
	}
	type sanitized struct {
		name  string
		ranks int
		input []string
	}
	cases := []sanitized{{"water", 1, water}, {"water", 2, water}, {"salt", 1, salt.args()}}
	if argon, ok := systems["argon-5832"]; ok {
		cases = append(cases, sanitized{"argon", 2, argon.args()})
	}
	for _, tool := range []string{"racecheck", "memcheck"} {
		for _, c := range cases {
			t.Run(fmt.Sprint(tool, "/", c.name, "/", c.ranks), func(t *testing.T) {
				t.Parallel()
				// The probe is a child process, and is followed too. A step under the sanitizer can look like a hang.
				r := mdRun{engine: "cuda", ranks: c.ranks, env: []string{"HWDETECT_PROBE_TIMEOUT=10m"},
					under: []string{sanitizer, "--tool", tool, "--error-exitcode", "1", "--target-processes", "all"}}
				const steps = "40" // enough to renew the pair list
				_, _, printed := r.run(t, slices.Concat(c.input, []string{"-nsteps", steps})...)
				if clean := strings.Count(printed, "SUMMARY: 0 "); clean == 0 || clean != strings.Count(printed, "SUMMARY:") {
					t.Error(printed)
				}
			})
		}
	}
}
