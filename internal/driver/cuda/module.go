package cuda

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/mpihw/mpihw/internal/dl"
)

// Module is loaded device code.
type Module struct {
	handle, library uintptr
	context         *Context
}

const jitErrorLogBuffer, jitErrorLogBufferSize = 5, 6

// LoadPTX compiles PTX for the context's device. Its error holds the compiler's log.
func (c *Context) LoadPTX(ptx string) (Module, error) {
	log := make([]byte, 16<<10)
	var pinner runtime.Pinner
	pinner.Pin(&log[0])
	defer pinner.Unpin()
	options := [...]int32{jitErrorLogBuffer, jitErrorLogBufferSize}
	values := [...]uintptr{uintptr(unsafe.Pointer(&log[0])), uintptr(len(log))}

	m := Module{context: c}
	err := c.call(cu.loadModule, uintptr(unsafe.Pointer(&m.handle)), uintptr(unsafe.Pointer(dl.CString(ptx))),
		uintptr(len(options)), uintptr(unsafe.Pointer(&options)), uintptr(unsafe.Pointer(&values)))
	if text := strings.TrimSpace(unix.ByteSliceToString(log)); err != nil && text != "" {
		err = fmt.Errorf("%w: %s", err, text)
	}
	return m, err
}

// LoadLibrary is LoadPTX for drivers of CUDA 12, without the log. Unlike that, it lets threads compile side by side.
func (c *Context) LoadLibrary(ptx string) (Module, error) {
	m := Module{context: c}
	if err := c.call(cu.loadLibrary, uintptr(unsafe.Pointer(&m.library)), uintptr(unsafe.Pointer(dl.CString(ptx))), 0, 0, 0, 0, 0, 0); err != nil {
		return m, err
	}
	if err := c.call(cu.getModule, uintptr(unsafe.Pointer(&m.handle)), m.library); err != nil {
		return m, errors.Join(err, m.Unload())
	}
	return m, nil
}

// Unload releases the module.
func (m Module) Unload() error {
	if m.library != 0 {
		return m.context.fast(cu.unloadLibrary, m.library)
	}
	return m.context.fast(cu.unloadModule, m.handle)
}

// Function is a kernel.
type Function struct{ handle uintptr }

// Function finds a kernel by name.
func (m Module) Function(name string) (Function, error) {
	var f Function
	if err := m.context.call(cu.getFunction, uintptr(unsafe.Pointer(&f.handle)), m.handle, uintptr(unsafe.Pointer(dl.CString(name)))); err != nil {
		return f, fmt.Errorf("kernel %s: %w", name, err)
	}
	return f, nil
}
