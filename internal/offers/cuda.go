package offers

import (
	"strconv"
	"strings"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/gpu"
	"github.com/berth-run/berth/spec"
)

const (
	// oldestCUDA is the default floor: what is built for CUDA 12 needs a driver of that major version.
	oldestCUDA = 12.0
	// currentCUDA is that of the default image for nvcc, which refuses to start on an older driver.
	currentCUDA = 12.8
)

// statedCUDA is zero where nobody has set min_cuda.
func (req *requirement) statedCUDA() float64 {
	return max(req.policies[0].MinCUDA, req.policies[1].MinCUDA, req.policies[2].MinCUDA)
}

func (req *requirement) usesNVCC() bool {
	return req.shape.Runtime.NVCC && req.shape.Runtime.Image == ""
}

// settleCUDA chooses among hosts that differ: the oldest that min_cuda allows, or else as near to current as there is.
func (req *requirement) settleCUDA(o backend.Offer) string {
	wanted := cudaVersion(req.statedCUDA())
	if req.statedCUDA() == 0 {
		if wanted = cudaVersion(currentCUDA); gpu.CompareVersions(o.MaxCUDA, wanted) < 0 {
			wanted = o.MaxCUDA
		}
	}
	if gpu.CompareVersions(o.CUDA, wanted) < 0 && gpu.CompareVersions(o.MaxCUDA, wanted) >= 0 {
		return wanted
	}
	return o.CUDA
}

// meetsCUDA holds only a marketplace to a min_cuda for which it gives no figure.
func (req *requirement) meetsCUDA(o backend.Offer) bool {
	floor := req.statedCUDA()
	switch {
	case floor > 0:
		if o.CUDA == "" {
			return !o.Marketplace
		}
	case o.CUDA == "" || o.GPUVendor != string(spec.VendorNVIDIA):
		return true
	case req.usesNVCC():
		floor = currentCUDA
	default:
		floor = oldestCUDA
	}
	return gpu.CompareVersions(o.CUDA, cudaVersion(floor)) >= 0
}

func cudaVersion(number float64) string {
	version := strconv.FormatFloat(number, 'f', -1, 64)
	if !strings.Contains(version, ".") {
		version += ".0"
	}
	return version
}
