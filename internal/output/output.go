// Package output writes result files so that a failure never leaves half of one.
package output

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"
)

// Target is a place that results can be written to.
type Target struct {
	name string
	// path is absolute, with symbolic links resolved.
	path string
	// stream is set for standard output and standard error.
	stream *os.File
	// special is set for a pipe or a device, which renaming would destroy.
	special bool
}

// Prepare checks that name can be written, and changes nothing. "-" is standard output.
func Prepare(name string) (*Target, error) {
	t := &Target{name: name}
	return t, t.explain(t.prepare())
}

func (t *Target) prepare() (err error) {
	if t.name == "-" {
		t.stream = os.Stdout
		return nil
	}
	info, err := os.Stat(t.name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		dir, file := filepath.Split(t.name)
		if dir, err = resolve(dir + "."); err != nil {
			return err
		}
		t.path = filepath.Join(dir, file)
	case err != nil:
		return err
	case info.IsDir():
		return unix.EISDIR
	default:
		for _, stream := range []*os.File{os.Stdout, os.Stderr} {
			// /dev/stdout, say. Renaming would cut the stream off from its file.
			if open, err := stream.Stat(); err == nil && os.SameFile(info, open) && t.name != os.DevNull {
				t.stream = stream
				return nil
			}
		}
		if t.special = !info.Mode().IsRegular(); t.special {
			return unix.Access(t.name, unix.W_OK)
		}
		if t.path, err = resolve(t.name); err != nil {
			return err
		}
		if err := unix.Access(t.path, unix.W_OK); err != nil {
			return err
		}
	}
	trial, err := t.pending()
	if err != nil {
		return err
	}
	return trial.Cleanup()
}

func resolve(path string) (string, error) {
	path, err := filepath.EvalSymlinks(path)
	if err != nil || filepath.IsAbs(path) {
		return path, err
	}
	// Unlike os.Getwd, this names the working folder without symbolic links.
	dir, err := unix.Getwd()
	return filepath.Join(dir, path), err
}

func (t *Target) pending() (*renameio.PendingFile, error) {
	return renameio.NewPendingFile(t.path, renameio.WithTempDir(filepath.Dir(t.path)),
		renameio.WithPermissions(0o666), renameio.WithExistingPermissions())
}

// explain names the user's file in place of a temporary one.
func (t *Target) explain(err error) error {
	if err == nil {
		return nil
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return fmt.Errorf("cannot write %s: %w", t.name, err)
}

// IsStdout reports whether t, which may be nil, is standard output.
func (t *Target) IsStdout() bool { return t != nil && t.stream == os.Stdout }

// Collides reports whether writing one target would spoil the other.
func (t *Target) Collides(other *Target) bool {
	return !t.special && t.path == other.path && t.stream == other.stream
}

// Replaces reports whether writing t would replace an existing file.
func (t *Target) Replaces(file string) bool {
	path, err := resolve(file)
	return err == nil && path == t.path
}

// Write gives the target what content writes. A file keeps its old content
// unless all goes well.
func (t *Target) Write(content func(io.Writer) error) error {
	return t.explain(t.write(content))
}

func (t *Target) write(content func(io.Writer) error) error {
	buffered := func(file io.Writer) error {
		w := bufio.NewWriterSize(file, 1<<16)
		if err := content(w); err != nil {
			return err
		}
		return w.Flush()
	}
	switch {
	case t.stream != nil:
		return buffered(t.stream)
	case t.special:
		file, err := os.OpenFile(t.name, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(buffered(file), file.Close())
	}
	file, err := t.pending()
	if err != nil {
		return err
	}
	if err := buffered(file); err != nil {
		return errors.Join(err, file.Cleanup())
	}
	return errors.Join(file.CloseAtomicallyReplace(), file.Cleanup())
}
