package cli

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
	"github.com/berth-run/berth/internal/client/pack"
)

func (a *app) metricsCommand() *cobra.Command {
	var since time.Time
	cmd := liveView(a, "metrics RUN", "Show the CPU, memory and GPU use of a run's jobs",
		func(ctx context.Context, c *client.Client, args []string) (api.List[api.Usage], error) {
			usage, err := c.Usage(ctx, args[0], since, 120)
			if err == nil && len(usage.Items) == 0 {
				err = unlessSweep(ctx, c, args[0], "metrics", nil)
			}
			return usage, err
		}, drawUsage)
	cmd.Aliases = []string{"stats"}
	cmd.ValidArgsFunction = a.completeRuns("running")
	timeFlag(cmd, &since, "since", "only readings from this time on")
	return cmd
}

// drawUsage shows each job's newest reading, with a line for each of its GPUs.
func drawUsage(p *page, usage api.List[api.Usage]) {
	t := newTable("REPLICA", "JOB", "CPU", "MEMORY", "GPU", "GPU USE", "GPU MEMORY", "READ")
	replicated := slices.ContainsFunc(usage.Items, func(job api.Usage) bool { return job.Replica > 0 })
	for _, job := range usage.Items {
		if len(job.Samples) == 0 {
			continue
		}
		last := job.Samples[len(job.Samples)-1]
		for i := range max(1, len(last.GPUs)) {
			gpu, use, memory := "", "", ""
			if i < len(last.GPUs) {
				reading := last.GPUs[i]
				gpu, use, memory = strconv.Itoa(i), onlyIf(!reading.Unmeasured, percent(reading.Percent)), pack.FormatSize(reading.MemoryBytes)
			}
			t.add(onlyIf(replicated, strconv.Itoa(job.Replica)), strconv.Itoa(job.Rank), onlyIf(i == 0, percent(last.CPUPercent)),
				onlyIf(i == 0, pack.FormatSize(last.MemoryBytes)), gpu, use, memory, onlyIf(i == 0, ago(last.Time, p.now)))
		}
	}
	p.tableOr(t, "No readings. The first comes a few seconds after a job starts.")
}

func percent(value float64) string { return fmt.Sprintf("%.0f%%", value) }
