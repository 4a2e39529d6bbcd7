package dl

import (
	"os"
	"strings"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

var libc = sync.OnceValue(func() (c struct{ calloc, free, exit, fflush, setenv, unsetenv, dladdr Func }) {
	c.calloc, c.free = Process.Func("calloc"), Process.Func("free")
	c.exit, c.fflush = Process.Func("exit"), Process.Func("fflush")
	c.setenv, c.unsetenv = Process.Func("setenv"), Process.Func("unsetenv")
	c.dladdr = Process.Func("dladdr")
	return c
})

// Alloc returns zeroed memory outside the Go heap, or 0 if there is none.
func Alloc(bytes int) uintptr { return libc().calloc.Fast(1, uintptr(max(bytes, 1))) }

// Free releases memory from Alloc.
func Free(address uintptr) { libc().free.Fast(address) }

// Exit ends the process through C's exit, which runs the handlers that Go's skips.
func Exit(code int) {
	libc().exit.Fast(uintptr(code))
	os.Exit(code)
}

// Flush writes out what C code has printed.
func Flush() { libc().fflush.Fast(0) }

// GoString copies a C string; a null pointer gives "".
func GoString(address uintptr) string { return unix.BytePtrToString((*byte)(Pointer(address))) }

// PathOf returns the file that holds the code or data at an address, or "".
func PathOf(address uintptr) string {
	var info struct{ file, base, symbol, address uintptr }
	if int32(libc().dladdr.Call(address, uintptr(unsafe.Pointer(&info)))) == 0 {
		return ""
	}
	return GoString(info.file)
}

// Environ returns the environment as C sees it. Unlike os.Environ it shows what
// a C host has set since the Go runtime started.
func Environ() []string {
	symbol := Process.Symbol("environ")
	if symbol == 0 {
		return os.Environ()
	}
	environ := []string{}
	for next := *(*uintptr)(Pointer(symbol)); next != 0; next += unsafe.Sizeof(next) {
		entry := *(*uintptr)(Pointer(next))
		if entry == 0 {
			break
		}
		environ = append(environ, GoString(entry))
	}
	return environ
}

// Setenv sets a variable for C code alone.
func Setenv(name, value string) {
	libc().setenv.Call(uintptr(unsafe.Pointer(CString(name))), uintptr(unsafe.Pointer(CString(value))), 1)
}

// Unsetenv removes a variable for C code alone.
func Unsetenv(name string) { libc().unsetenv.Call(uintptr(unsafe.Pointer(CString(name)))) }

// KeepEnviron returns a function that undoes later changes to C's environment.
func KeepEnviron() (restore func()) {
	before := environMap()
	return func() {
		after := environMap()
		for name := range after {
			if _, kept := before[name]; !kept {
				Unsetenv(name)
			}
		}
		for name, value := range before {
			if now, set := after[name]; !set || now != value {
				Setenv(name, value)
			}
		}
	}
}

func environMap() map[string]string {
	variables := map[string]string{}
	for _, entry := range Environ() {
		name, value, _ := strings.Cut(entry, "=")
		variables[name] = value
	}
	return variables
}
