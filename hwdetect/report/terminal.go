package report

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/mpihw/mpihw/internal/kernelfs"
	"github.com/mpihw/mpihw/mpinode"
)

// TextOptionsFor suits the place that w leads to: a terminal gets its width, and
// colour unless NO_COLOR is set.
func TextOptionsFor(w io.Writer) TextOptions {
	width, isTerminal := Terminal(w)
	return TextOptions{Width: width, Color: isTerminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

// Terminal reports whether what is written to w ends on a terminal, and that
// one's width, or 0. Open MPI gives each rank a terminal of its own wherever
// mpirun's output goes, so there it is mpirun's output that counts.
func Terminal(w io.Writer) (width int, isTerminal bool) {
	f, isFile := w.(*os.File)
	if !isFile || !term.IsTerminal(int(f.Fd())) {
		return 0, false
	}
	descriptor := int(f.Fd())
	if mpinode.ReadLaunch(os.Environ()).Launcher == mpinode.OpenMPI {
		path := mpirunOutput()
		if !strings.HasPrefix(path, "/dev/pts/") && !strings.HasPrefix(path, "/dev/tty") {
			return 0, false
		}
		var err error
		if descriptor, err = unix.Open(path, unix.O_WRONLY|unix.O_NOCTTY|unix.O_CLOEXEC, 0); err != nil {
			return 0, true // as after su
		}
		defer unix.Close(descriptor)
	}
	width, _, _ = term.GetSize(descriptor) // 0 on an error
	return width, true
}

// mpirunOutput names the standard output of the mpirun above this process. It
// is empty if that runs on another node.
func mpirunOutput() string {
	for pid := strconv.Itoa(os.Getppid()); pid != "0" && pid != ""; {
		process := kernelfs.Dir("/proc").Sub(pid)
		if slices.Contains([]string{"orterun", "prte", "prterun"}, filepath.Base(process.Link("exe"))) {
			path, _ := os.Readlink(string(process.Sub("fd/1"))) // empty on an error
			return path
		}
		pid = kernelfs.Field(process.Text("status"), "PPid")
	}
	return ""
}
