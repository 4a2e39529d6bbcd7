package opencl

import (
	"errors"
	"fmt"
	"slices"
	"time"
	"unsafe"

	"github.com/mpihw/mpihw/internal/dl"
	"github.com/mpihw/mpihw/internal/turn"
)

// Context is an OpenCL context on one device. Close releases whatever was created
// from it and has not been released yet.
type Context struct {
	Device  Device
	cl      *api
	handle  uintptr
	objects []*object
	status  Code // where calls that return a handle put their error
}

// object is a handle that a context keeps track of.
type object struct {
	context *Context
	handle  uintptr
	release dl.Func
	// before, if set, runs ahead of release.
	before func() error
}

// Release frees the object. Doing so again does nothing.
func (o *object) Release() (err error) {
	if o.handle == 0 {
		return nil
	}
	if o.before != nil {
		err = o.before()
	}
	handle := o.handle
	o.handle = 0
	o.context.objects = slices.DeleteFunc(o.context.objects, func(other *object) bool { return other == o })
	return errors.Join(err, fast(o.release, handle))
}

const contextPlatform = 0x1084

// Open creates a context on the device.
func (d Device) Open() (*Context, error) {
	if d.ID == 0 {
		return nil, errors.New("no OpenCL device to open")
	}
	defer dl.KeepSignals()()
	c := &Context{Device: d, cl: d.Platform.cl}
	properties := [...]uintptr{contextPlatform, d.Platform.ID, 0}
	var err error
	c.handle, err = c.create(c.cl.createContext, uintptr(unsafe.Pointer(&properties)), 1, uintptr(unsafe.Pointer(&c.Device.ID)), 0, 0, uintptr(unsafe.Pointer(&c.status)))
	if err != nil {
		return nil, err
	}
	return c, nil
}

// create calls a function that returns a handle, and whose last argument is &c.status.
//
//go:uintptrescapes
func (c *Context) create(f dl.Func, args ...uintptr) (uintptr, error) {
	if err := f.Check(); err != nil {
		return 0, err
	}
	c.status = 0
	handle := f.Call(args...)
	return handle, check(f, c.status)
}

func (c *Context) track(handle uintptr, release dl.Func) *object {
	o := &object{context: c, handle: handle, release: release}
	c.objects = append(c.objects, o)
	return o
}

// Close releases the context's objects, the newest first, and then the context.
func (c *Context) Close() (err error) {
	if c.handle == 0 {
		return nil
	}
	for len(c.objects) > 0 {
		err = errors.Join(err, c.objects[len(c.objects)-1].Release())
	}
	handle := c.handle
	c.handle = 0
	return errors.Join(err, fast(c.cl.releaseContext, handle))
}

// Program is compiled OpenCL C.
type Program struct{ *object }

const (
	programBuildLog = 0x1183
	buildPatience   = time.Minute
)

// Build compiles a program. Its error holds the compiler's log.
//
// Drivers cache programs on disk, and PoCL's cache can fail processes that fill it
// at once. So on one machine they take turns, and all but the first find the cache
// warm; a build that fails, perhaps through another machine's, is tried once more.
func (c *Context) Build(source, options string) (Program, error) {
	defer turn.Take(c.Device.Platform.Library+options+source, buildPatience)()
	defer dl.KeepSignals()()
	program, err := c.build(source, options)
	if errors.Is(err, ErrBuildProgramFailure) {
		return c.build(source, options)
	}
	return program, err
}

func (c *Context) build(source, options string) (Program, error) {
	sources := [...]*byte{dl.CString(source)}
	handle, err := c.create(c.cl.createProgram, c.handle, 1, uintptr(unsafe.Pointer(&sources)), 0, uintptr(unsafe.Pointer(&c.status)))
	if err != nil {
		return Program{}, err
	}
	p := Program{c.track(handle, c.cl.releaseProgram)}
	if err := call(c.cl.build, handle, 1, uintptr(unsafe.Pointer(&c.Device.ID)), uintptr(unsafe.Pointer(dl.CString(options))), 0, 0); err != nil {
		if log := p.log(); log != "" {
			err = fmt.Errorf("%w: %s", err, log)
		}
		return Program{}, errors.Join(err, p.Release())
	}
	return p, nil
}

// log returns what the compiler had to say.
func (p Program) log() string {
	return text(info(p.context.cl.buildInfo, p.handle, p.context.Device.ID, programBuildLog))
}

// Kernel is a kernel and its arguments, which stay set from launch to launch.
// Setting them does not allocate.
type Kernel struct {
	*object
	value uint64 // on the heap, where the driver can read it
}

// Kernel finds a kernel by name. Each call returns one with arguments of its own.
func (p Program) Kernel(name string) (*Kernel, error) {
	c := p.context
	handle, err := c.create(c.cl.createKernel, p.handle, uintptr(unsafe.Pointer(dl.CString(name))), uintptr(unsafe.Pointer(&c.status)))
	if err != nil {
		return nil, fmt.Errorf("kernel %s: %w", name, err)
	}
	return &Kernel{object: c.track(handle, c.cl.releaseKernel)}, nil
}

func (k *Kernel) set(index int, value uint64, size uintptr) error {
	k.value = value
	return fast(k.context.cl.setArg, k.handle, uintptr(index), size, uintptr(unsafe.Pointer(&k.value)))
}

// SetBuffer sets a pointer argument. A nil buffer is a null pointer.
func (k *Kernel) SetBuffer(index int, b *Buffer) error {
	if b == nil {
		return k.set(index, 0, 8)
	}
	return k.set(index, uint64(b.handle), 8)
}

// SetStruct sets a structure that is passed by value. It must lie on the heap.
func (k *Kernel) SetStruct(index int, value []byte) error {
	return fast(k.context.cl.setArg, k.handle, uintptr(index), uintptr(len(value)), uintptr(unsafe.Pointer(&value[0])))
}

// Set32 sets an int or a uint, or a float given as math.Float32bits.
func (k *Kernel) Set32(index int, bits uint32) error { return k.set(index, uint64(bits), 4) }
