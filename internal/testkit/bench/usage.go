package main

import (
	"fmt"
	"time"

	"github.com/prometheus/procfs"
)

// usage is what a process has used, not counting its children.
type usage struct {
	cpu            time.Duration
	resident, peak uint64
}

func usageOf(pid int) (usage, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return usage{}, fmt.Errorf("measuring a process needs Linux: %w", err)
	}
	stat, err := process.Stat()
	if err != nil {
		return usage{}, err
	}
	status, err := process.NewStatus()
	return usage{cpu: time.Duration(stat.CPUTime() * float64(time.Second)), resident: status.VmRSS, peak: status.VmHWM}, err
}

// reportRest lets berthd settle, and then watches it for half a minute.
func (t *trial) reportRest(when string) error {
	const settle, watch = 20 * time.Second, 30 * time.Second
	time.Sleep(settle)
	before, err := usageOf(t.Server.PID())
	if err != nil {
		return err
	}
	time.Sleep(watch)
	after, err := usageOf(t.Server.PID())
	report("berthd "+when, "%.1f%% of a core, %d MB (peak %d MB)", 100*(after.cpu-before.cpu).Seconds()/watch.Seconds(), after.resident>>20, after.peak>>20)
	return err
}
