package cuda

import (
	"fmt"
	"unsafe"

	"github.com/mpihw/mpihw/internal/dl"
)

// Code is a CUresult. The errors of this package wrap one, for errors.Is and errors.As.
type Code int32

// The codes that callers tell apart.
const (
	ErrOutOfMemory           Code = 2
	ErrStubLibrary           Code = 34
	ErrDeviceUnavailable     Code = 46
	ErrNoDevice              Code = 100
	ErrInvalidDevice         Code = 101
	ErrNoBinaryForGPU        Code = 209
	ErrECCUncorrectable      Code = 214
	ErrInvalidPTX            Code = 218
	ErrJITCompilerNotFound   Code = 221
	ErrUnsupportedPTXVersion Code = 222
	ErrIllegalAddress        Code = 700
	ErrSystemNotReady        Code = 802
	ErrSystemDriverMismatch  Code = 803
	ErrCompatNotSupported    Code = 804
	ErrMPSConnectionFailed   Code = 805
	ErrUnknown               Code = 999
)

// meanings says what the driver's own words do not, and serves where a stub has none.
var meanings = map[Code]string{
	ErrOutOfMemory:           "out of memory",
	ErrStubLibrary:           "the library is a CUDA toolkit's stub, not a driver",
	ErrDeviceUnavailable:     "the card is held by another process, or prohibited",
	ErrNoDevice:              "no device is visible",
	ErrInvalidDevice:         "invalid device",
	ErrNoBinaryForGPU:        "the module has no code for this card",
	ErrECCUncorrectable:      "uncorrectable ECC error",
	ErrInvalidPTX:            "the PTX did not compile",
	ErrJITCompilerNotFound:   "the PTX compiler, libnvidia-ptxjitcompiler, is missing",
	ErrUnsupportedPTXVersion: "the PTX is newer than the driver",
	ErrIllegalAddress:        "a kernel used an illegal address",
	ErrSystemNotReady:        "the system is not ready: Fabric Manager is not running",
	ErrSystemDriverMismatch:  "the library and the kernel module differ in version",
	ErrCompatNotSupported:    "a forward-compatibility library is in use on a card that does not support it",
	ErrMPSConnectionFailed:   "the MPS daemon is out of reach",
	ErrUnknown:               "unknown error, often because /dev/nvidia-uvm is missing",
}

func (c Code) Error() string {
	meaning := meanings[c]
	var text uintptr
	if meaning == "" && !cu.errorString.Missing() && int32(cu.errorString.Call(uintptr(c), uintptr(unsafe.Pointer(&text)))) == 0 {
		meaning = dl.GoString(text)
	}
	if meaning == "" {
		return fmt.Sprintf("error %d", c)
	}
	return fmt.Sprintf("error %d (%s)", c, meaning)
}
