package gpuengine

import (
	"cmp"
	"encoding/binary"
	"errors"
	"runtime"
	"sync"

	"github.com/mpihw/mpihw/internal/driver/cuda"
	"github.com/mpihw/mpihw/mdrunlite/internal/engine"
)

// OpenCUDA returns an engine on a CUDA device. It belongs to the calling goroutine.
func OpenCUDA(m *engine.Model, ordinal int, placement Placement) (engine.Engine, error) {
	context, err := cuda.Open(ordinal)
	if err != nil {
		return nil, err
	}
	d := &cudaDevice{context: context, ordinal: ordinal, undo: []func() error{context.Close}}
	if err := d.load(kernelsFor(m)); err != nil {
		return nil, errors.Join(err, d.close())
	}
	e := newEngine(m, d, placement)
	e.halo.direct = &direct{device: d, placement: placement, known: map[int]*neighbour{}, timer: timer{device: d}}
	d.undo = append(d.undo, e.halo.direct.close)
	return e, nil
}

type cudaDevice struct {
	context   *cuda.Context
	ordinal   int
	stream    *cuda.Stream
	event     cuda.Event
	functions [len(kernelNames)]cuda.Function
	arguments []uint64

	multiprocessorCount int
	// undo releases what was made. Other ranks of the process may share the
	// context, so closing that is not enough.
	undo []func() error
}

// loadKernels has the driver compile a few modules side by side, unless it has them in its cache.
func (d *cudaDevice) loadKernels(own suited) error {
	groups := [][]kernel{
		{own.step}, {own.evaluate}, {own.search, exclude, send, receive},
		{pack, unpack, findInZones, gather, markExports, countBins, sumBins, fillBins, arrange},
	}
	if own.canPrune() {
		groups = append(groups, []kernel{own.prune})
	}
	modules, errs := make([]cuda.Module, len(groups)), make([]error, len(groups))
	var loading sync.WaitGroup
	for i, kernels := range groups {
		loading.Go(func() {
			runtime.LockOSThread() // for the context's sake
			defer runtime.UnlockOSThread()
			modules[i], errs[i] = d.context.LoadLibrary(ptxOf(kernels...))
		})
	}
	loading.Wait()
	for i, kernels := range groups {
		if errs[i] != nil {
			continue
		}
		d.undo = append(d.undo, modules[i].Unload)
		for _, k := range kernels {
			if errs[i] == nil {
				d.functions[k], errs[i] = modules[i].Function(kernelNames[k])
			}
		}
	}
	return cmp.Or(errs...)
}

func (d *cudaDevice) load(own suited) error {
	err := d.loadKernels(own)
	if err != nil {
		return err
	}
	d.multiprocessorCount, err = d.context.Device.Attribute(cuda.MultiprocessorCount)
	if err != nil {
		return err
	}
	d.stream, err = d.newStream()
	if err != nil {
		return err
	}
	d.event, err = d.context.NewEvent()
	if err != nil {
		return err
	}
	d.undo = append(d.undo, d.event.Destroy)
	return nil
}

func (d *cudaDevice) newStream() (*cuda.Stream, error) {
	stream, err := d.context.NewStream()
	if err == nil {
		d.undo = append(d.undo, stream.Destroy)
	}
	return stream, err
}

func (d *cudaDevice) available(int) (int, error) {
	free, _, err := d.context.MemoryInfo()
	return int(free), err
}

func (d *cudaDevice) allocate(b *buffer) (err error) {
	b.cuda, err = d.context.Alloc(b.bytes)
	if errors.Is(err, cuda.ErrOutOfMemory) {
		return errOutOfMemory
	}
	return err
}

func (d *cudaDevice) free(b *buffer) error { return d.context.Free(b.cuda) }

func (d *cudaDevice) pin(points int) (pinnedPoints, error) {
	p, err := cuda.AllocPinned[engine.Point](d.context, points)
	if err != nil {
		return pinnedPoints{}, err
	}
	return pinnedPoints{points: p.Data, mapped: address(p.Device), release: p.Free}, nil
}

// write need not wait: the driver reads memory that is not pinned at once.
func (d *cudaDevice) write(to *buffer, at int, from []byte, _ bool) error {
	return cuda.UploadAsync(d.stream, to.cuda+cuda.Ptr(at), from)
}

func (d *cudaDevice) read(to []byte, from *buffer, at int, pinned bool) error {
	if err := cuda.DownloadAsync(d.stream, to, from.cuda+cuda.Ptr(at)); err != nil || pinned {
		return err
	}
	return d.stream.Synchronize()
}

func (d *cudaDevice) zero(b *buffer) error { return d.stream.Memset(b.cuda, 0, b.bytes) }

func (d *cudaDevice) searchLanes() int { return 32 }

func (d *cudaDevice) multiprocessors() int { return d.multiprocessorCount }

func (d *cudaDevice) launch(k kernel, groups int, buffers []*buffer, numbers []int32, structure []byte) error {
	d.arguments = d.arguments[:0]
	for _, b := range buffers {
		d.arguments = append(d.arguments, uint64(b.cuda))
	}
	for _, n := range numbers {
		d.arguments = append(d.arguments, uint64(uint32(n)))
	}
	for ; len(structure) > 0; structure = structure[8:] { // the driver reads on from the first
		d.arguments = append(d.arguments, binary.NativeEndian.Uint64(structure))
	}
	if k == send || k == receive { // ranks wait for these, which would queue behind the steps of a shared card
		return d.stream.LaunchUrgently(d.functions[k], groups, groupSize, d.arguments)
	}
	return d.stream.Launch(d.functions[k], groups, groupSize, 0, d.arguments)
}

func (d *cudaDevice) record(work func()) (replay, release func() error, err error) {
	graph, err := d.stream.Capture(func() error {
		work()
		return nil
	})
	return func() error { return d.stream.LaunchGraph(graph) }, graph.Destroy, err
}

func (d *cudaDevice) mark() error { return d.stream.Record(d.event) }

func (d *cudaDevice) await() error { return d.event.Synchronize() }

func (d *cudaDevice) finish() error { return d.stream.Synchronize() }

func (d *cudaDevice) close() (err error) {
	for i := len(d.undo) - 1; i >= 0; i-- {
		err = errors.Join(err, d.undo[i]())
	}
	return err
}
