package check_test

import (
	"strings"
	"testing"

	"github.com/mpihw/mpihw/gpu"
	"github.com/mpihw/mpihw/hwdetect/snapshot"
	"github.com/mpihw/mpihw/internal/launcher"
	"github.com/mpihw/mpihw/mpinode"
)

func execWith(flags ...string) func(*job) {
	return func(j *job) { j.Launch.Exec = append([]string{"exec"}, flags...) }
}

func typed(command string) func(*job) { return startedAs(strings.Fields(command)...) }

var (
	tooManyThreads = request(snapshot.Request{Threads: 32})
	onlyCardFails  = card(0, gpu.KernelFailed, 0)
	crossedByIDs   = request(snapshot.Request{GPUTasks: "0213"})
)

// A fix changes a setting wherever that came from.
var _ = addRows([]row{
	{"mdrunlite's -nt", twoRanks, steps(tooManyThreads, typed("mdrunlite -nt 64 -nsteps 5")),
		"warning cpu-oversubscribed", "", "OMP_NUM_THREADS=8 mdrunlite -nsteps 5"},
	{"a program's own flags stay", twoRanks, steps(tooManyThreads, typed("./app -nt 64")), "warning cpu-oversubscribed", "", "./app -nt 64"},
	{"-nb gpu cannot go with the CPU", spec{GPUs: 1}, steps(onlyCardFails, typed("mdrunlite -nb gpu -v")),
		"error gpu-kernel-failed", "", "HWDETECT_BACKEND=cpu mdrunlite -v"},
	{"exec's flags", spec{GPUs: 1}, steps(onlyCardFails, execWith("--backend=cuda", "--require-gpu", "--keep-peers")),
		"error gpu-kernel-failed", "", "HWDETECT_BACKEND=cpu hwdetect exec --keep-peers -- ./app"},
	{"a plain program ignores our variables", fourGPUs, steps(crossedByIDs, typed("hwdetect report")),
		"warning gpu-remote", "", "HWDETECT_GPUTASKS=0,1,2,3 hwdetect exec -- hwdetect report"},
	{"one that links the library does not", fourGPUs, steps(crossedByIDs, typed("hwdetect check -- ./app"), func(j *job) { j.Launch.Program.UsesLibrary = true }),
		"warning gpu-remote", "", "HWDETECT_GPUTASKS=0,1,2,3 hwdetect check -- ./app"},
	{"a setting in the program's code", spec{Ranks: 2, GPUs: 2, NUMA: 1}, request(snapshot.Request{GPUID: "0", InCode: "GPUID"}),
		"note gpu-idle", "sets the option GPUID in its code|leave it unset", ""},
	{"a mask that Flux sets", spec{GPUs: 1, Launcher: launcher.Flux}, masked("-1"), "note gpu-masked", "Flux sets it", "flux run -N 1 --tasks-per-node=1 --gpus-per-node=1 ./app"},
	{"a scheduler finds another node", spec{Nodes: 2, GPUs: 1, Launcher: launcher.Srun}, func(j *job) {
		j.Launch.Request = mpinode.LaunchRequest{Allocates: true}
		j.Launch.Request.Add("", "--partition=gpu")
		j.Nodes[1].Views[0].Devices[0].Verdict = status(gpu.KernelFailed, 0)
	}, "error gpu-kernel-failed", "", "srun -n 2 --ntasks-per-node=1 --cpu-bind=none --exclude=n002 --partition=gpu ./app"},
})

func TestAProgramIsNotToldToSetWhatItSets(t *testing.T) {
	for threads, told := range map[int]bool{1: false, 2: true} {
		r := row{spec: spec{Ranks: 4, GPUs: 1, Cores: 2}, change: request(snapshot.Request{Threads: threads, InCode: "Threads"})}
		if message := findings(t, r.job())[0].Message; strings.Contains(message, "make it 1") != told {
			t.Errorf("with %d threads: %s", threads, message)
		}
	}
}
