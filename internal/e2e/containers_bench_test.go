package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/sleep"
	"github.com/berth-run/berth/internal/testkit/berthtest"
	"github.com/berth-run/berth/internal/testkit/dockertest"
	"github.com/berth-run/berth/internal/testkit/sshtest"
)

// BenchmarkContainerHandOff passes one block down a chain of container jobs, whose images are on the host or take 10 s to pull.
func BenchmarkContainerHandOff(b *testing.B) {
	const pull = 10 * time.Second
	for _, c := range []struct {
		name             string
		handOffs         int
		jobLasts, toPull time.Duration
		args             []string
	}{
		{name: "warm", handOffs: 9, jobLasts: 3 * time.Second},
		{name: "pulled-ahead", handOffs: 9, jobLasts: pull + 2*time.Second, toPull: pull},
		{name: "no-prefetch", handOffs: 3, jobLasts: time.Second, toPull: pull, args: []string{"--no-prefetch"}},
	} {
		b.Run(c.name, func(b *testing.B) {
			docker, registry := dockertest.Start(b, dockertest.Config{}), dockertest.StartRegistry(b, "", "")
			r := berthtest.Start(b, berthtest.Options{Args: c.args})
			r.Apply(berthtest.SSHFleet("lab", sshtest.Start(b, sshtest.Config{Env: []string{docker.Env}})).With("blocks", 1))
			const stamp = "read now _ </proc/uptime; echo stamp $now"
			for i := range c.handOffs + 1 {
				name, image := fmt.Sprint("job-", i), dockertest.Image
				if i > 0 && c.toPull > 0 {
					image = registry.Push(name+":1", name, func(request *http.Request) { _ = sleep.For(request.Context(), c.toPull) })
				}
				r.Submit(berthtest.Task(name, stamp, fmt.Sprint("sleep ", c.jobLasts.Seconds()), stamp).With("image", image).Queued())
			}
			time.Sleep(time.Duration(c.handOffs+1) * c.jobLasts) // asking would compete with what is measured
			var gaps []float64
			for i, lastEnd := 0, 0.0; i <= c.handOffs; i++ {
				var start, end float64
				_, stamps, _ := strings.Cut(r.Logs(r.Reach(fmt.Sprint("job-", i), api.RunDone).ID), "stamp")
				_, err := fmt.Sscanf(stamps, " %f\nstamp %f", &start, &end)
				require.NoError(b, err)
				if i > 0 {
					gaps = append(gaps, 1000*(start-lastEnd))
				}
				lastEnd = end
			}
			slices.Sort(gaps)
			b.ReportMetric(gaps[len(gaps)/2], "median-ms")
			b.ReportMetric(gaps[len(gaps)-1], "worst-ms")
		})
	}
}
