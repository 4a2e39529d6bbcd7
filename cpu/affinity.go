package cpu

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/mpihw/mpihw/internal/kernelfs"
)

// kernelMask is wide enough for any machine; unix.CPUSet stops at 1,024 CPUs.
// Its byte order is the kernel's on little-endian machines.
type kernelMask [MaxCPUs / 8]byte

func (m *kernelMask) call(trap uintptr, thread int) error {
	if _, _, errno := unix.RawSyscall(trap, uintptr(thread), uintptr(len(m)), uintptr(unsafe.Pointer(m))); errno != 0 {
		return errno
	}
	return nil
}

// Affinity is the CPUs that the process's main thread may run on, which is the
// binding that a launcher made.
func Affinity() (Set, error) { return AffinityOf(os.Getpid()) }

// AffinityOf is the CPUs that a process or thread may run on; 0 is the calling thread.
func AffinityOf(id int) (Set, error) {
	var m kernelMask
	if err := m.call(unix.SYS_SCHED_GETAFFINITY, id); err != nil {
		return Set{}, fmt.Errorf("read the CPU mask: %w", err)
	}
	return fromBitmap(m[:]), nil
}

func bind(thread int, cpus Set) error {
	var m kernelMask
	copy(m[:], cpus.bits)
	if err := m.call(unix.SYS_SCHED_SETAFFINITY, thread); err != nil {
		return fmt.Errorf("bind to CPUs %q: %w", cpus, err)
	}
	return nil
}

// BindThread confines the calling thread to cpus. The caller must hold
// runtime.LockOSThread, and should let the goroutine end without unlocking, so
// that the bound thread ends with it.
func BindThread(cpus Set) error { return bind(0, cpus) }

// BindProcess confines every thread of the process to cpus, and so also the
// threads that they start.
func BindProcess(cpus Set) error {
	if err := bind(os.Getpid(), cpus); err != nil {
		return err
	}
	// A thread that is not bound yet may start another, so look until none is new.
	bound := map[string]bool{}
	for found := true; found; {
		found = false
		for _, name := range kernelfs.Dir("/proc/self/task").List() {
			thread, err := strconv.Atoi(name)
			if err != nil || bound[name] {
				continue
			}
			bound[name], found = true, true
			if err := bind(thread, cpus); err != nil && !errors.Is(err, unix.ESRCH) {
				return err
			}
		}
	}
	if len(bound) == 0 {
		return errors.New("bind the process: cannot list its threads in /proc/self/task")
	}
	return nil
}
