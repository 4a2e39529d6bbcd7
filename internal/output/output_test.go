package output

import (
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func prepared(t *testing.T, name string) *Target {
	t.Helper()
	target, err := Prepare(name)
	if err != nil {
		t.Fatal(err)
	}
	return target
}

func text(s string, result error) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, s)
		return errors.Join(err, result)
	}
}

func TestFileIsReplacedWholeOrNotAtAll(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := errors.Join(os.WriteFile("out", []byte("old"), 0o600), os.Symlink("out", "link")); err != nil {
		t.Fatal(err)
	}
	expect := func(want string) {
		t.Helper()
		got, _ := os.ReadFile("out")
		entries, _ := os.ReadDir(".")
		info, _ := os.Stat("out")
		if string(got) != want || len(entries) != 2 || info.Mode() != 0o600 {
			t.Errorf("content %.10q, mode %v, folder %v; want %q", got, info.Mode(), entries, want)
		}
	}
	target := prepared(t, "link")
	expect("old")
	if err := target.Write(text(strings.Repeat("half", 1e5), io.ErrShortWrite)); !errors.Is(err, io.ErrShortWrite) {
		t.Errorf("got %v", err)
	}
	expect("old")
	if err := target.Write(text("new", nil)); err != nil {
		t.Error(err)
	}
	expect("new")
	if !target.Replaces("./out") || !target.Collides(prepared(t, "out")) || target.Collides(prepared(t, "other")) {
		t.Error("the link and its file are not told to be the same")
	}
}

func TestPrepareRefuses(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, want := range map[string]error{"absent/out": unix.ENOENT, "absent/": unix.ENOENT, ".": unix.EISDIR} {
		if _, err := Prepare(name); !errors.Is(err, want) || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got %v, want %v", name, err, want)
		}
	}
}

func TestPipeIsWrittenInPlace(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := unix.Mkfifo("pipe", 0o600); err != nil {
		t.Fatal(err)
	}
	reader, err := os.OpenFile("pipe", os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	if err := prepared(t, "pipe").Write(text("hello", nil)); err != nil {
		t.Fatal(err)
	}
	if got, err := io.ReadAll(reader); string(got) != "hello" {
		t.Errorf("got %q, %v", got, err)
	}
}
