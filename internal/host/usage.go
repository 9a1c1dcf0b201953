package host

import (
	"context"
	"fmt"
	"strings"
	"time"
)

// Usage is a sample of what a job uses.
type Usage struct {
	// CPUTime counts from the job's start. Outside a container it can fall, when a process ends that
	// no other waits for.
	CPUTime     time.Duration
	MemoryBytes int64
	GPUs        []GPUUsage // in the order of Job.GPUs
}

// GPUUsage is a sample of one leased GPU.
type GPUUsage struct {
	ID string
	// Known is false where the device gives no utilisation, as with MIG.
	Known       bool
	Utilization float64 // percent
	MemoryBytes int64
}

// Usage samples a running job.
func (h *Host) Usage(ctx context.Context, jobID string) (Usage, error) {
	if err := checkIDs(jobID); err != nil {
		return Usage{}, err
	}
	got, err := h.call(ctx, "(usage "+jobID+"); :")
	if err != nil {
		return Usage{}, err
	}
	if _, absent := got.first("absent"); absent {
		return Usage{}, fmt.Errorf("%w: %s", ErrNotRunning, jobID)
	}
	return readUsage(got), nil
}

func readUsage(got reply) Usage {
	count := func(event string) int64 {
		text, _ := got.first(event)
		return number(text)
	}
	u := Usage{
		CPUTime:     time.Duration(count("microseconds"))*time.Microsecond + time.Duration(count("nanoseconds")),
		MemoryBytes: max(0, count("bytes")-count("cached")),
	}
	for _, line := range got.all("ps") { // macOS: "minutes:seconds KiB"
		clock, kib, _ := strings.Cut(line, " ")
		spent, _ := time.ParseDuration(strings.Replace(clock, ":", "m", 1) + "s") // a process that has gone counts as 0
		u.CPUTime, u.MemoryBytes = u.CPUTime+spent, u.MemoryBytes+number(kib)<<10
	}
	samples := gpuSamples(got)
	for _, line := range got.all("gpu") {
		fields := append(strings.Fields(line), "", "", "")
		sample := samples[number(fields[1])]
		if strings.HasPrefix(fields[2], "MIG-") { // the figures are the whole device's
			sample = GPUUsage{}
		}
		sample.ID = fields[2]
		u.GPUs = append(u.GPUs, sample)
	}
	return u
}

// gpuSamples is by the device's index.
func gpuSamples(got reply) map[int64]GPUUsage {
	samples := map[int64]GPUUsage{}
	for _, row := range csvRows(got.all(string(NVIDIA)), 3) {
		percent, known := quantity(row[1])
		mib, _ := quantity(row[2])
		samples[number(row[0])] = GPUUsage{Known: known, Utilization: percent, MemoryBytes: int64(mib) << 20}
	}
	devices, _ := amdDevices(got.all(string(AMD))) // without them every sample is unknown
	for _, device := range devices {
		activity := device.Usage.Activity
		samples[int64(device.GPU)] = GPUUsage{Known: activity.known, Utilization: activity.value, MemoryBytes: int64(device.Memory.Used.value) << 20}
	}
	return samples
}
