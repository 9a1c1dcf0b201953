package host

import (
	"context"
	"strconv"
	"strings"
)

// gpuProbes begin the search for a host's GPUs, of either vendor.
func gpuProbes() []probe { return []probe{listNVIDIA(""), listAMD(""), listAMDNodes} }

// findGPUs completes the search that gpuProbes began.
func (h *Host) findGPUs(ctx context.Context, heard round, f *Facts) error {
	if err := h.findNVIDIA(ctx, heard.answers, f); err != nil || len(f.GPUs) > 0 {
		return err
	}
	f.readAMD(heard.answers)
	return nil
}

// toolFailed notes why a vendor's GPUs, if the host has any, cannot be used.
func (f *Facts) toolFailed(vendor, program string, said answer) {
	if !said.absent() {
		f.lacks(program, vendor+" GPUs go unused, because "+said.failure(program))
		f.GPUToolHung = f.GPUToolHung || said.hungFor > 0
	}
}

// quantity reads the number that starts a value. "[N/A]" and its like have none.
func quantity(text string) (float64, bool) {
	first, _, _ := strings.Cut(strings.TrimSpace(text), " ")
	value, err := strconv.ParseFloat(first, 64)
	return value, err == nil
}
