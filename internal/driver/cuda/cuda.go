// Package cuda is a thin binding of the CUDA driver API. It loads libcuda.so.1
// at run time, and needs neither cgo nor a toolkit.
//
// Open locks the calling goroutine to its thread. Memory, modules, streams and graphs
// belong to that goroutine from then on. Every call on them makes their context
// current first, as an MPI library may have left another in its place.
package cuda

import (
	"fmt"
	"sync"
	"unsafe"

	"github.com/mpihw/mpihw/gpu"
	"github.com/mpihw/mpihw/internal/dl"
)

// cu holds the driver's functions once Load has succeeded.
var cu struct {
	init, driverVersion, errorString                                  dl.Func
	deviceCount, deviceGet, deviceName, deviceMemory, deviceAttribute dl.Func
	cardUUID, deviceUUID                                              dl.Func
	retain, release, setCurrent, priorities                           dl.Func
	canAccessPeer, enablePeer, copyPeer                               dl.Func
	loadModule, unloadModule, getFunction, launch, launchWith         dl.Func
	loadLibrary, unloadLibrary, getModule                             dl.Func
	alloc, free, memoryInfo, hostAlloc, hostPointer, hostFree         dl.Func
	uploadAsync, downloadAsync, copyAsync, fill8                      dl.Func
	streamCreate, streamDestroy, streamSynchronize                    dl.Func
	eventCreate, eventDestroy, eventRecord, eventSynchronize          dl.Func
	eventQuery, eventElapsed                                          dl.Func
	exportMemory, importMemory, unmapMemory, wordOperations           dl.Func
	beginCapture, endCapture, graphDestroy                            dl.Func
	instantiate, graphLaunch, execDestroy                             dl.Func
}

func symbols() map[string]*dl.Func {
	return map[string]*dl.Func{
		"cuInit": &cu.init, "cuDriverGetVersion": &cu.driverVersion, "cuGetErrorString": &cu.errorString,
		"cuDeviceGetCount": &cu.deviceCount, "cuDeviceGet": &cu.deviceGet, "cuDeviceGetName": &cu.deviceName,
		"cuDeviceTotalMem_v2": &cu.deviceMemory, "cuDeviceGetAttribute": &cu.deviceAttribute,
		"cuDeviceGetUuid": &cu.cardUUID, "cuDeviceGetUuid_v2": &cu.deviceUUID,
		"cuDevicePrimaryCtxRetain": &cu.retain, "cuDevicePrimaryCtxRelease_v2": &cu.release,
		"cuCtxSetCurrent": &cu.setCurrent, "cuCtxGetStreamPriorityRange": &cu.priorities,
		"cuDeviceCanAccessPeer": &cu.canAccessPeer, "cuCtxEnablePeerAccess": &cu.enablePeer, "cuMemcpyPeerAsync": &cu.copyPeer,
		"cuModuleLoadDataEx": &cu.loadModule, "cuModuleUnload": &cu.unloadModule, "cuModuleGetFunction": &cu.getFunction,
		"cuLibraryLoadData": &cu.loadLibrary, "cuLibraryUnload": &cu.unloadLibrary, "cuLibraryGetModule": &cu.getModule,
		"cuLaunchKernel": &cu.launch, "cuLaunchKernelEx": &cu.launchWith,
		"cuMemAlloc_v2": &cu.alloc, "cuMemFree_v2": &cu.free, "cuMemGetInfo_v2": &cu.memoryInfo,
		"cuMemHostAlloc": &cu.hostAlloc, "cuMemHostGetDevicePointer_v2": &cu.hostPointer, "cuMemFreeHost": &cu.hostFree,
		"cuMemcpyHtoDAsync_v2": &cu.uploadAsync, "cuMemcpyDtoHAsync_v2": &cu.downloadAsync, "cuMemcpyDtoDAsync_v2": &cu.copyAsync,
		"cuMemsetD8Async": &cu.fill8,
		"cuStreamCreate":  &cu.streamCreate, "cuStreamDestroy_v2": &cu.streamDestroy,
		"cuStreamSynchronize": &cu.streamSynchronize,
		"cuEventCreate":       &cu.eventCreate, "cuEventDestroy_v2": &cu.eventDestroy,
		"cuEventRecord": &cu.eventRecord, "cuEventSynchronize": &cu.eventSynchronize,
		"cuEventQuery": &cu.eventQuery, "cuEventElapsedTime": &cu.eventElapsed,
		"cuIpcGetMemHandle": &cu.exportMemory, "cuIpcOpenMemHandle_v2": &cu.importMemory, "cuIpcCloseMemHandle": &cu.unmapMemory,
		"cuStreamBatchMemOp_v2":   &cu.wordOperations,
		"cuStreamBeginCapture_v2": &cu.beginCapture, "cuStreamEndCapture": &cu.endCapture, "cuGraphDestroy": &cu.graphDestroy,
		"cuGraphInstantiateWithFlags": &cu.instantiate, "cuGraphLaunch": &cu.graphLaunch, "cuGraphExecDestroy": &cu.execDestroy,
	}
}

var load = sync.OnceValues(func() (string, error) {
	soname := gpu.CUDA.Info().Libraries[0]
	library, err := dl.Open(soname)
	if err != nil {
		return "", err
	}
	path := soname
	for name, f := range symbols() {
		*f = library.Func(name)
		if !f.Missing() && path == soname {
			path = dl.PathOf(f.Address)
		}
	}
	if cu.release.Missing() { // before CUDA 11
		cu.release = library.Func("cuDevicePrimaryCtxRelease")
	}
	return path, nil
})

// Load opens the driver library, once, and returns its path. A function that an
// old driver lacks fails only when it is called.
func Load() (path string, err error) { return load() }

var initialise = sync.OnceValue(func() error {
	if _, err := Load(); err != nil {
		return err
	}
	defer dl.KeepSignals()()
	return call(cu.init, 0)
})

// Version returns the newest CUDA version that the driver takes, such as "13.0".
// It needs no Init.
func Version() (string, error) {
	if _, err := Load(); err != nil {
		return "", err
	}
	var version int32
	if err := call(cu.driverVersion, uintptr(unsafe.Pointer(&version))); err != nil {
		return "", err
	}
	return fmt.Sprintf("%d.%d", version/1000, version%1000/10), nil
}

//go:uintptrescapes
func call(f dl.Func, args ...uintptr) error {
	if err := f.Check(); err != nil {
		return err
	}
	return check(f, f.Call(args...))
}

// fast is call without its allocation, on the terms of dl.Func.Fast.
func fast(f dl.Func, args ...uintptr) error {
	if err := f.Check(); err != nil {
		return err
	}
	return check(f, f.Fast(args...))
}

func check(f dl.Func, result uintptr) error {
	if code := Code(result); code != 0 {
		return fmt.Errorf("%s: %w", f.Name, code)
	}
	return nil
}
