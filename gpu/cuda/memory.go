package cuda

import (
	"errors"
	"unsafe"

	"github.com/mpihw/mpihw/internal/dl"
)

// Ptr is an address on the device. A kernel takes it as uint64(p).
type Ptr uint64

// Alloc returns device memory, which is not cleared.
func (c *Context) Alloc(bytes int) (Ptr, error) {
	var p Ptr
	err := call(cu.alloc, uintptr(unsafe.Pointer(&p)), uintptr(max(bytes, 1)))
	return p, err
}

// Free releases memory from Alloc. It does nothing to 0.
func (p Ptr) Free() error {
	if p == 0 {
		return nil
	}
	return fast(cu.free, uintptr(p))
}

// Pinned is page-locked host memory, which copies need to be asynchronous. T
// must hold no pointers.
type Pinned[T any] struct {
	Data []T
	// Device is the same memory's address for kernels.
	Device  Ptr
	address uintptr
}

const hostAllocDeviceMap = 2

// AllocPinned returns n zeroed values of pinned memory.
func AllocPinned[T any](_ *Context, n int) (*Pinned[T], error) {
	var one T
	p := &Pinned[T]{}
	if err := call(cu.hostAlloc, uintptr(unsafe.Pointer(&p.address)), max(uintptr(n)*unsafe.Sizeof(one), 1), hostAllocDeviceMap); err != nil {
		return nil, err
	}
	if err := call(cu.hostPointer, uintptr(unsafe.Pointer(&p.Device)), p.address, 0); err != nil {
		return nil, errors.Join(err, p.Free())
	}
	p.Data = dl.Slice[T](p.address, n)
	clear(p.Data)
	return p, nil
}

// Free releases the memory. It does nothing to nil.
func (p *Pinned[T]) Free() error {
	if p == nil || p.address == 0 {
		return nil
	}
	address := p.address
	*p = Pinned[T]{}
	return fast(cu.hostFree, address)
}

// Upload copies to the device, and returns once the data is there. It does not
// wait for any Stream.
func Upload[T any](to Ptr, from []T) error {
	data := dl.Bytes(from)
	if len(data) == 0 {
		return nil
	}
	if err := call(cu.upload, uintptr(to), uintptr(unsafe.Pointer(&data[0])), uintptr(len(data))); err != nil {
		return err
	}
	return fast(cu.streamSynchronize, 0) // from pageable memory the call returns once the data is staged
}

// Download copies from the device. It does not wait for any Stream.
func Download[T any](to []T, from Ptr) error {
	data := dl.Bytes(to)
	if len(data) == 0 {
		return nil
	}
	return call(cu.download, uintptr(unsafe.Pointer(&data[0])), uintptr(from), uintptr(len(data)))
}

// UploadAsync queues a copy from part of a Pinned's Data. From other memory the
// driver reads the data before it returns, and the copy cannot be captured.
func UploadAsync[T any](s *Stream, to Ptr, from []T) error {
	if s.host = dl.Bytes(from); len(s.host) == 0 {
		return nil
	}
	return fast(cu.uploadAsync, uintptr(to), uintptr(unsafe.Pointer(&s.host[0])), uintptr(len(s.host)), s.handle)
}

// DownloadAsync queues a copy into part of a Pinned's Data. Into other memory the
// driver waits for the copy, which cannot be captured.
func DownloadAsync[T any](s *Stream, to []T, from Ptr) error {
	if s.host = dl.Bytes(to); len(s.host) == 0 {
		return nil
	}
	return fast(cu.downloadAsync, uintptr(unsafe.Pointer(&s.host[0])), uintptr(from), uintptr(len(s.host)), s.handle)
}

// Copy queues a copy within the device.
func (s *Stream) Copy(to, from Ptr, bytes int) error {
	return fast(cu.copyAsync, uintptr(to), uintptr(from), uintptr(bytes), s.handle)
}

// Memset queues setting some bytes to a value.
func (s *Stream) Memset(p Ptr, value byte, bytes int) error {
	return fast(cu.fill8, uintptr(p), uintptr(value), uintptr(bytes), s.handle)
}

// Memset32 queues setting some 32-bit words to a value.
func (s *Stream) Memset32(p Ptr, value uint32, words int) error {
	return fast(cu.fill32, uintptr(p), uintptr(value), uintptr(words), s.handle)
}
