//go:build gpuhost

package validate

import (
	_ "embed"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/mpihw/mpihw/hwdetect/report"
	"github.com/mpihw/mpihw/internal/testkit/testenv"
)

//go:embed testdata/steps.c
var stepsSource string

// stepTimes is what testdata/steps.c prints, in seconds. All but Step are the CPU time of all ranks.
type stepTimes struct{ Step, BeforeMain, MainThreads, OtherThreads float64 }

const endless = "2000000000"

// runSteps runs that program on so many ranks, behind a wrapper. If there is a core for each, they are bound.
func runSteps(b *testing.B, ranks int, wrapper []string, steps string, seconds int) stepTimes {
	b.Helper()
	job := testenv.Job{MPI: testenv.OpenMPI(b), Ranks: ranks, Dir: b.TempDir(), Env: []string{"HWLOC_COMPONENTS=-opencl,-gl"}}
	if ranks <= runtime.NumCPU() {
		job.Flags, job.Env = []string{"--use-hwthread-cpus", "--bind-to", "hwthread"}, append(job.Env, "OMPI_MCA_mpi_yield_when_idle=0")
	}
	program := testenv.CompileC(b, job.MPI.CC, stepsSource, "-O2")
	out := job.Run(b, slices.Concat(wrapper, []string{program, steps, strconv.Itoa(seconds), "1", "8192"})...)
	if out.Code != 0 || slices.Contains(wrapper, "watch") && !verdictText.MatchString(out.Stderr) {
		b.Fatal(out)
	}
	if steps == endless {
		b.Log(out.Stderr)
	}
	return decode[stepTimes](b, regexp.MustCompile(`\{"Step.*\}`).FindString(out.Stdout))
}

func watching(t testing.TB) []string { return []string{hwdetectCommand(t), "watch", "--"} }

// cpuOfOrphans returns the CPU time of the processes that run leaves without a parent, as a watcher and its child are.
func cpuOfOrphans(b *testing.B, run func()) (seconds float64) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		b.Fatal(err)
	}
	defer func() { _ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0) }()
	run()
	for {
		var usage unix.Rusage
		_, err := unix.Wait4(-1, nil, 0, &usage)
		if errors.Is(err, unix.ECHILD) {
			return seconds
		}
		seconds += time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
	}
}

// BenchmarkWatchCost watches a rank on every CPU for a minute, and reports the watcher's CPU time, with
// all that the ranks use before main, as a share of the job's. If MPIHW_ZEROSUM names ZeroSum's
// libzerosum-mpi.so, that watches the same run, and is charged with its threads' time after MPI_Init.
func BenchmarkWatchCost(b *testing.B) {
	wrapper, zeroSum := watching(b), os.Getenv("MPIHW_ZEROSUM")
	if zeroSum != "" {
		wrapper = append(wrapper, "env", "LD_PRELOAD="+zeroSum)
	}
	var job, watcher, starts, peer float64
	for b.Loop() {
		watcher += cpuOfOrphans(b, func() {
			times := runSteps(b, runtime.NumCPU(), wrapper, endless, 60)
			job, starts, peer = job+times.MainThreads, starts+times.BeforeMain, peer+times.OtherThreads
		})
	}
	if watcher == 0 {
		b.Fatal("no watcher was found")
	}
	b.ReportMetric(100*(watcher+starts)/job, "%-of-job")
	b.ReportMetric(100*starts/job, "%-before-main")
	if zeroSum != "" {
		b.ReportMetric(100*peer/job, "%-zerosum")
		b.ReportMetric((watcher+starts)/peer, "over-zerosum")
	}
}

// BenchmarkWatchSlowdown alternates runs of a minute with and without a watcher, and compares their mean steps.
func BenchmarkWatchSlowdown(b *testing.B) {
	var plain, watched []float64
	run := func(times *[]float64, wrapper []string) {
		*times = append(*times, 1000*runSteps(b, runtime.NumCPU(), wrapper, endless, 60).Step)
	}
	sum := func(times []float64) (total float64) {
		for _, t := range times {
			total += t
		}
		return total
	}
	for b.Loop() {
		run(&plain, nil)
		run(&watched, watching(b))
		run(&watched, watching(b))
		run(&plain, nil)
	}
	b.Logf("ms a step without %.4f, and with %.4f", plain, watched)
	b.ReportMetric(sum(watched)/sum(plain), "watched-over-plain")
	b.ReportMetric(slices.Max(plain)/slices.Min(plain), "spread-of-plain")
}

// BenchmarkWatchMemory reports the most that hwdetect's processes hold together while 128 ranks run.
func BenchmarkWatchMemory(b *testing.B) {
	const ranks = 128
	hwdetect, err := filepath.EvalSymlinks(hwdetectCommand(b))
	if err != nil {
		b.Fatal(err)
	}
	program := testenv.CompileC(b, testenv.OpenMPI(b).CC, stepsSource, "-O2")
	ended, peak := make(chan struct{}), make(chan int, 1)
	go func() {
		most := 0
		for {
			select {
			case <-ended:
				peak <- most
				return
			case <-time.After(time.Second / 2):
			}
			if resident := residentBytes(); len(resident[program]) == ranks {
				sum := 0
				for _, bytes := range resident[hwdetect] {
					sum += bytes
				}
				most = max(most, sum)
			}
		}
	}()
	for b.Loop() {
		runSteps(b, ranks, watching(b), endless, 8)
	}
	close(ended)
	b.ReportMetric(float64(<-peak)/1e6, "MB")
}

// residentBytes lists those of each process, by its executable.
func residentBytes() map[string][]int {
	resident := map[string][]int{}
	all, _ := procfs.AllProcs()
	for _, p := range all {
		executable, _ := p.Executable()
		if stat, err := p.Stat(); err == nil {
			resident[executable] = append(resident[executable], stat.ResidentMemory())
		}
	}
	return resident
}

// mpiPShare is a line of the first table in mpiP's report: a rank, its time, its time in MPI and the percentage.
var mpiPShare = regexp.MustCompile(`(?m)^ +\d+ +\S+ +\S+ +(\d+\.\d+)$`)

// TestWatchAgreesWithMpiP has both measure the same runs. MPIHW_MPIP is a folder with a
// libmpiP.so for each MPI, in openmpi and mpich. It needs two idle cores and no GPU.
func TestWatchAgreesWithMpiP(t *testing.T) {
	builds, watch := testenv.Prefix(t, "MPIHW_MPIP"), []string{hwdetectCommand(t), "watch", "--save", "job.json", "--"}
	if os.Geteuid() == 0 { // as for any other user, the time in the kernel is then hidden
		watch = append([]string{"setpriv", "--bounding-set=-sys_admin,-perfmon"}, watch...)
	}
	for _, mpi := range []testenv.MPI{testenv.OpenMPI(t), testenv.MPICH(t)} {
		program := testenv.CompileC(t, mpi.CC, stepsSource, "-O2")
		for name, shape := range map[string][]string{"uneven": {"3", "8"}, "large messages": {"1", "8000000"}} {
			t.Run(mpi.Name+"/"+name, func(t *testing.T) {
				job := testenv.Job{MPI: mpi, Ranks: 2, Dir: t.TempDir(), Env: []string{"MPIP=-k 0", "LOGNAME=test", "OMPI_MCA_mpi_yield_when_idle=0"}}
				out := job.Run(t, slices.Concat(watch, []string{"env", "LD_PRELOAD=" + filepath.Join(builds, mpi.Name, "libmpiP.so"), program, endless, "15"}, shape)...)
				table, _, _ := strings.Cut(launch{dir: job.Dir}.run(t, "sh", "-c", "cat *.mpiP"), "\n   *")
				theirs := mpiPShare.FindAllStringSubmatch(table, -1)
				ours := decode[report.Document](t, launch{dir: job.Dir}.run(t, hwdetectCommand(t), "check", "--replay", "job.json", "--json")).Ranks
				if out.Code != 0 || len(theirs) != len(ours) || ours[0].Used.MPI == nil {
					t.Fatal(out, table)
				}
				for i, rank := range ours {
					want, _ := strconv.ParseFloat(theirs[i][1], 64)
					text := fmt.Sprintf("rank %d: %.1f %% in MPI, and %.1f %% by mpiP", i, 100**rank.Used.MPI, want)
					if math.Abs(100**rank.Used.MPI-want) > 3 {
						t.Error(text)
					} else {
						t.Log(text)
					}
				}
			})
		}
	}
}
