package mpi

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/prometheus/procfs"

	"github.com/mpihw/mpihw/internal/dl"
	"github.com/mpihw/mpihw/internal/environ"
	"github.com/mpihw/mpihw/mpinode"
)

// LibraryVariable names the MPI library to load, where the automatic choice is wrong.
const LibraryVariable = "HWDETECT_MPI_LIB"

// ErrNoLibrary means that no MPI library could be loaded or found in the process.
var ErrNoLibrary = errors.New("no MPI library")

// family is a set of MPIs that can join the same launchers.
type family struct {
	sonames []string
	daemons []string // the launcher's processes, one of which is an ancestor of each rank
}

var (
	openMPI = family{
		sonames: []string{"libmpi.so.40", "libmpi_ibm.so.3"},
		daemons: []string{"orterun", "orted", "prte", "prted", "prterun"},
	}
	mpich = family{
		sonames: []string{"libmpi.so.12", "libmpich.so.12", "libmpi_cray.so.12", "libmpi_abi.so.1"},
		daemons: []string{"hydra_pmi_proxy"},
	}
)

// Expected reports whether the environment calls for an MPI library: a launcher
// offers to connect the ranks, or the user has named one.
func Expected(variables []string) bool { return len(candidates(variables, nil)) > 0 }

// candidates lists the libraries to try, best first. The wrong family can abort
// inside MPI_Init, and Open MPI 4 and 5 share a soname but cannot join each
// other's launchers, so the launcher's own installation comes first.
func candidates(env environ.List, ancestors []string) []string {
	if name := env.Get(LibraryVariable); name != "" {
		return []string{name}
	}
	pmi, pmix := env.Has("PMI_RANK", "PMI_FD", "PMI_PORT", "PALS_RANKID"), env.Has("PMIX_RANK")
	switch launcher := mpinode.ReadLaunch(env).Launcher; {
	case launcher == mpinode.OpenMPI:
		return openMPI.near(ancestors, env.Get("OMPI_LIBDIR_LOC"))
	case launcher == mpinode.Hydra, pmi && !pmix:
		return mpich.near(ancestors, "")
	case pmix:
		return slices.Concat(openMPI.sonames, mpich.sonames)
	}
	return nil
}

// near lists the family's libraries in a folder and beside its launcher, and
// then as the dynamic loader finds them.
func (f family) near(ancestors []string, folder string) []string {
	var folders, paths []string
	if folder != "" {
		folders = append(folders, folder)
	}
	if i := slices.IndexFunc(ancestors, func(path string) bool { return slices.Contains(f.daemons, filepath.Base(path)) }); i >= 0 {
		multiarch := map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH] + "-linux-gnu"
		for _, lib := range []string{"lib", "lib64", "lib/release", "lib/" + multiarch} {
			folders = append(folders, filepath.Join(filepath.Dir(ancestors[i]), "..", lib))
		}
	}
	for _, folder := range folders {
		for _, soname := range f.sonames {
			if _, err := os.Stat(filepath.Join(folder, soname)); err == nil {
				paths = append(paths, filepath.Join(folder, soname))
			}
		}
	}
	return append(paths, f.sonames...)
}

// ancestors returns the executables of this process's parent, its parent, and so on.
func ancestors() (paths []string) {
	for pid := os.Getppid(); pid > 0; {
		process, err := procfs.NewProc(pid)
		if err != nil {
			break
		}
		if path, err := process.Executable(); err == nil {
			paths = append(paths, path)
		}
		stat, err := process.Stat()
		if err != nil {
			break
		}
		pid = stat.PPID
	}
	return paths
}

func load(env environ.List) (*library, error) {
	names := candidates(env, ancestors())
	if len(names) == 0 {
		names = slices.Concat(openMPI.sonames, mpich.sonames)
	}
	var first error
	for _, name := range names {
		handle, err := dl.OpenGlobal(name)
		if err == nil {
			var lib *library
			if lib, err = bind(handle); err == nil {
				return lib, nil
			}
			err = fmt.Errorf("%s: %w", name, err)
		}
		if first == nil {
			first = err
		}
	}
	return nil, fmt.Errorf("%w could be loaded (tried %s): %w; load the launcher's MPI module, or set %s to its library's path",
		ErrNoLibrary, strings.Join(names, ", "), first, LibraryVariable)
}

// findLoaded returns the MPI that a host program has loaded. Python loads it
// privately, where only its name finds it.
func findLoaded(env environ.List) (*library, error) {
	if lib, err := bind(dl.Process); err == nil {
		return lib, nil
	}
	for _, name := range slices.Concat(strings.Fields(env.Get(LibraryVariable)), openMPI.sonames, mpich.sonames) {
		if handle, err := dl.Loaded(name); err == nil && handle != 0 {
			return bind(handle)
		}
	}
	return nil, fmt.Errorf("%w is loaded in this process", ErrNoLibrary)
}
