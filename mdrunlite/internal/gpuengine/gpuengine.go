// Package gpuengine computes on a GPU, through CUDA or OpenCL.
package gpuengine

import (
	"errors"

	"github.com/mpihw/mpihw/gpu/opencl"
	"github.com/mpihw/mpihw/mdrunlite/internal/engine"
)

// OpenCUDA is not written yet.
func OpenCUDA(*engine.Model, int) (engine.Engine, error) { return nil, errors.ErrUnsupported }

// OpenOpenCL is not written yet.
func OpenOpenCL(*engine.Model, opencl.Device) (engine.Engine, error) {
	return nil, errors.ErrUnsupported
}
