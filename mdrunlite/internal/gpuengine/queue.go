package gpuengine

import (
	"errors"

	"github.com/mpihw/mpihw/internal/driver/cuda"
	"github.com/mpihw/mpihw/internal/driver/opencl"
	"github.com/mpihw/mpihw/mdrunlite/internal/engine"
)

// device is one in-order queue of CUDA or OpenCL, with the kernels loaded.
type device interface {
	// available returns how many more bytes the device can give, beyond held.
	available(held int) (int, error)
	// allocate gives b its b.bytes, or returns an errOutOfMemory.
	allocate(b *buffer) error
	free(b *buffer) error
	pin(points int) (pinnedPoints, error)

	// write and read start at some byte of a buffer. They wait, unless they are told
	// that the memory is pinned.
	write(to *buffer, at int, from []byte, pinned bool) error
	read(to []byte, from *buffer, at int, pinned bool) error
	zero(b *buffer) error
	// searchLanes is the number of work-items that make one list.
	searchLanes() int
	// multiprocessors is what OpenCL calls compute units.
	multiprocessors() int
	// launch passes the buffers, the numbers, and a structure of whole 8-byte words if there is one.
	launch(k kernel, groups int, buffers []*buffer, numbers []int32, structure []byte) error
	// record returns what replays the launches that work makes, and its release.
	record(work func()) (replay, release func() error, err error)

	// mark notes the end of the queue, and await waits until that is reached.
	mark() error
	await() error
	finish() error
	close() error
}

var errOutOfMemory = errors.New("out of GPU memory")

// buffer is device memory, of one API or the other.
type buffer struct {
	bytes  int
	cuda   cuda.Ptr
	openCL *opencl.Buffer
}

// address is a pointer as kernels see it. Only CUDA tells them.
type address uint64

// pinnedPoints is host memory for copies that do not wait.
type pinnedPoints struct {
	points []engine.Point
	// mapped is the same memory, where kernels can use it as it is. That spares
	// processes that share a card a turn on it for each copy.
	mapped  address
	release func() error
}

// queue keeps a device's first error and from then on does nothing, so that the
// engine can carry on with its exchanges.
type queue struct {
	device device
	err    error

	buffers []*buffer
	// recordings holds the work that has been asked for, which is recorded the second time.
	recordings map[workKey]*recording
	arguments  struct {
		buffers []*buffer
		numbers []int32
	}
}

// workKey tells apart sequences of launches on the same buffers.
type workKey struct {
	steps      int // 0 for a search
	pruneSteps int
	from       moment
}

type recording struct{ replay, release func() error }

func (q *queue) note(err error) {
	if q.err == nil {
		q.err = err
	}
}

func (q *queue) do(call func() error) {
	if q.err == nil {
		q.note(call())
	}
}

func (q *queue) held() (bytes int) {
	for _, b := range q.buffers {
		bytes += b.bytes
	}
	return bytes
}

// reserve makes a buffer hold at least some bytes. Growing loses its contents.
func (q *queue) reserve(b *buffer, bytes int) {
	if q.err != nil || b.bytes >= max(bytes, 1) {
		return
	}
	q.do(q.device.finish)
	q.forget()
	if b.bytes == 0 {
		q.buffers = append(q.buffers, b)
	} else {
		q.note(q.device.free(b))
	}
	*b = buffer{bytes: withSlack(bytes)}
	q.do(func() error { return q.device.allocate(b) })
}

// withSlack allows for counts that waver from one patch to the next.
func withSlack(bytes int) int { return (bytes + bytes/32 + 256) &^ 255 }

func (q *queue) reservePinned(p *pinnedPoints, n int) {
	if n <= cap(p.points) {
		p.points = p.points[:n]
		return
	}
	q.unpin(p)
	q.do(func() (err error) {
		*p, err = q.device.pin(n + n/16)
		if err == nil {
			p.points = p.points[:n]
		}
		return err
	})
}

func (q *queue) unpin(p *pinnedPoints) {
	if p.release != nil {
		q.note(p.release())
	}
	*p = pinnedPoints{}
}

func (q *queue) write(to *buffer, at int, from []byte, pinned bool) {
	if q.err == nil && len(from) > 0 {
		q.note(q.device.write(to, at, from, pinned))
	}
}

func (q *queue) read(to []byte, from *buffer, at int, pinned bool) {
	if q.err == nil && len(to) > 0 {
		q.note(q.device.read(to, from, at, pinned))
	}
}

// upload reserves a buffer and fills it.
func upload[T any](q *queue, to *buffer, from []T) {
	q.reserve(to, len(engine.Bytes(from)))
	q.write(to, 0, engine.Bytes(from), false)
}

// launch runs a kernel on at least the given number of work-items.
func (q *queue) launch(k kernel, items int, buffers []*buffer, numbers ...int) {
	q.launchWith(k, items, buffers, nil, numbers...)
}

func (q *queue) launchWith(k kernel, items int, buffers []*buffer, structure []byte, numbers ...int) {
	if q.err != nil || items == 0 {
		return
	}
	// Copied, as what an interface is passed would be allocated anew each time.
	a := &q.arguments
	a.buffers, a.numbers = append(a.buffers[:0], buffers...), a.numbers[:0]
	for _, n := range numbers {
		a.numbers = append(a.numbers, int32(n))
	}
	q.note(q.device.launch(k, (items+groupSize-1)/groupSize, a.buffers, a.numbers, structure))
}

// repeat queues the launches of work, which must depend on the key alone. What
// comes again is launched as one graph, at a fraction of the cost.
func (q *queue) repeat(key workKey, work func()) {
	r, seen := q.recordings[key]
	if !seen {
		q.recordings[key] = &recording{}
		work()
		return
	}
	if r.replay == nil {
		q.do(func() (err error) {
			r.replay, r.release, err = q.device.record(work)
			return err
		})
	}
	q.do(r.replay)
}

// forget drops the recordings, as their arguments no longer hold.
func (q *queue) forget() {
	for _, r := range q.recordings {
		if r.release != nil {
			q.note(r.release())
		}
	}
	clear(q.recordings)
}

func (q *queue) close() {
	q.forget()
	for _, b := range q.buffers {
		q.note(q.device.free(b))
	}
	q.note(q.device.close())
}
