package gpuengine

import (
	"errors"
	"sync"

	"github.com/mpihw/mpihw/internal/driver/opencl"
	"github.com/mpihw/mpihw/mdrunlite/internal/engine"
)

// OpenOpenCL returns an engine on an OpenCL device, in a context of its own.
func OpenOpenCL(m *engine.Model, device opencl.Device, placement Placement) (engine.Engine, error) {
	context, err := device.Open()
	if err != nil {
		return nil, err
	}
	d := &openCLDevice{context: context, isCPU: device.Number(opencl.DeviceType)&opencl.TypeCPU != 0}
	if err := d.load(); err != nil {
		return nil, errors.Join(err, d.close())
	}
	return newEngine(m, d, placement), nil
}

type openCLDevice struct {
	context *opencl.Context
	queue   *opencl.Queue
	kernels [len(kernelNames)]*opencl.Kernel
	marker  opencl.Marker
	isCPU   bool
}

func (d *openCLDevice) load() error {
	text, err := source()
	if err != nil {
		return err
	}
	program, err := d.context.Build(text, "-cl-std=CL1.2 -cl-denorms-are-zero -w")
	if err != nil {
		return err
	}
	for k, name := range kernelNames {
		d.kernels[k], err = program.Kernel(name)
		if err != nil {
			return err
		}
	}
	d.queue, err = d.context.NewQueue()
	return err
}

// available cannot know what other processes hold: OpenCL does not say.
func (d *openCLDevice) available(held int) (int, error) {
	return int(d.context.Device.Number(opencl.GlobalMemSize)) - held, nil
}

func (d *openCLDevice) allocate(b *buffer) (err error) {
	b.openCL, err = d.context.NewBuffer(b.bytes)
	if err == nil {
		// Drivers put off finding the memory until its first use.
		err = d.zero(b)
		if err == nil {
			err = d.finish()
		}
	}
	if errors.Is(err, opencl.ErrAllocationFailure) || errors.Is(err, opencl.ErrInvalidBufferSize) {
		return errOutOfMemory
	}
	return err
}

func (d *openCLDevice) free(b *buffer) error {
	if b.openCL == nil {
		return nil
	}
	return b.openCL.Release()
}

func (d *openCLDevice) pin(points int) (pinnedPoints, error) {
	p, err := opencl.AllocPinned[engine.Point](d.queue, points)
	if err != nil {
		return pinnedPoints{}, err
	}
	return pinnedPoints{points: p.Data, release: p.Release}, nil
}

func (d *openCLDevice) write(to *buffer, at int, from []byte, pinned bool) error {
	if pinned {
		return opencl.WriteAsync(d.queue, to.openCL, at, from)
	}
	return opencl.Write(d.queue, to.openCL, at, from)
}

func (d *openCLDevice) read(to []byte, from *buffer, at int, pinned bool) error {
	if pinned {
		return opencl.ReadAsync(d.queue, to, from.openCL, at)
	}
	return opencl.Read(d.queue, to, from.openCL, at)
}

func (d *openCLDevice) zero(b *buffer) error { return d.queue.Fill(b.openCL, 0, 0, b.bytes) }

func (d *openCLDevice) searchLanes() int { return lanes }

func (d *openCLDevice) multiprocessors() int {
	return int(d.context.Device.Number(opencl.MaxComputeUnits))
}

func (d *openCLDevice) launch(k kernel, groups int, buffers []*buffer, numbers []int32, structure []byte) error {
	for i, b := range buffers {
		if err := d.kernels[k].SetBuffer(i, b.openCL); err != nil {
			return err
		}
	}
	for i, n := range numbers {
		if err := d.kernels[k].Set32(len(buffers)+i, uint32(n)); err != nil {
			return err
		}
	}
	if structure != nil {
		if err := d.kernels[k].SetStruct(len(buffers)+len(numbers), structure); err != nil {
			return err
		}
	}
	if !d.isCPU {
		return d.queue.Launch(d.kernels[k], groups*groupSize, groupSize)
	}
	oneAtATime.Lock()
	defer oneAtATime.Unlock()
	return errors.Join(d.queue.Launch(d.kernels[k], groups*groupSize, groupSize), d.queue.Finish())
}

// oneAtATime is for the ranks of a process on a CPU device, where one launch fills all cores anyway.
// Before version 7, PoCL aborts if a kernel runs in two sizes at once.
var oneAtATime sync.Mutex

// record keeps the work itself, as OpenCL 1.2 has no graphs.
func (d *openCLDevice) record(work func()) (replay, release func() error, err error) {
	return func() error {
		work()
		return d.queue.Flush()
	}, nil, nil
}

func (d *openCLDevice) mark() (err error) {
	d.marker, err = d.queue.Mark()
	return err
}

func (d *openCLDevice) await() error { return errors.Join(d.queue.Flush(), d.queue.Await(d.marker)) }

func (d *openCLDevice) finish() error { return d.queue.Finish() }

func (d *openCLDevice) close() error { return d.context.Close() }
