package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
	"github.com/berth-run/berth/internal/testkit/berthtest"
)

func TestAJobThatEndsWhileBerthdIsDownKeepsItsEnd(t *testing.T) {
	t.Parallel()
	f := newTestFleet(t, berthtest.Start(t, berthtest.Options{}), "lab", 1).applied()
	f.occupy("brief", 1)
	f.Kill()
	f.Release("brief")
	f.Until("the host to record the end", func() bool {
		records, _ := filepath.Glob(filepath.Join(f.hosts[0].Home, ".berth/host*/records/*"))
		text, _ := os.ReadFile(records[0])
		return strings.Contains(string(text), "\nexit ")
	})
	time.Sleep(2 * time.Second) // the outage
	restarted := time.Now()
	f.Start()
	run := f.Reach("brief", api.RunDone)
	job := run.Jobs[0]
	require.Less(t, job.FinishedAt, restarted.Add(-time.Second))
	require.Equal(t, job.FinishedAt, run.FinishedAt)
	require.InDelta(t, job.FinishedAt.Sub(job.StartedAt).Seconds(), run.RanSeconds, 1e-6)
	require.InDelta(t, job.FinishedAt.Sub(job.CreatedAt).Hours(), berthtest.Get[api.Cost](f.Rig, "cost").Used.GPUHours, 1e-9)
}

func TestABackoffIsChargedButIsNotDuration(t *testing.T) {
	t.Parallel()
	f := newTestFleet(t, berthtest.Start(t, berthtest.Options{}), "lab", 1).applied()
	f.start(berthtest.Task("flaky", "false").GPUs(1).With("retry", berthtest.Config{"on_events": "error", "max_attempts": 2}))
	run := f.Reach("flaky", api.RunFailed)
	jobs := berthtest.Get[api.List[api.Job]](f.Rig, "runs/flaky/jobs").Items
	first, last := jobs[1], jobs[0]
	require.Equal(t, last.CreatedAt, first.KeptUntil)
	require.GreaterOrEqual(t, first.KeptUntil.Sub(first.KeptFrom), 500*time.Millisecond)
	require.False(t, last.KeptUntil.IsZero(), "the charge ends with the lease")
	spent := first.Spend(time.Now()).Plus(last.Spend(time.Now()))
	require.InDelta(t, spent.GPUHours, berthtest.Get[api.Cost](f.Rig, "cost").Used.GPUHours, 1e-9)
	require.InDelta(t, (first.FinishedAt.Sub(first.StartedAt) + last.FinishedAt.Sub(last.StartedAt)).Seconds(), run.RanSeconds, 1e-6)
}

// cutOff fails once it has been given so many bytes, as a reader does whose connection drops.
type cutOff struct {
	strings.Builder
	after int
}

func (c *cutOff) Write(data []byte) (int, error) {
	if c.after > 0 && c.Len() >= c.after {
		return 0, os.ErrClosed
	}
	return c.Builder.Write(data)
}

func TestAReaderThatResumesPastAGapSeesNothingTwice(t *testing.T) {
	t.Parallel()
	r := berthtest.Start(t, berthtest.Options{LocalBlocks: 1, Args: []string{"--log-limit", "1MB"}})
	const lines = 600_000
	r.Submit(berthtest.Task("noisy", fmt.Sprint("seq ", lines)))
	run := r.Reach("noisy", api.RunDone)
	whole := r.Logs("noisy")
	notice := regexp.MustCompile(`\[berth: (\d+) bytes were dropped`).FindStringSubmatch(whole)
	require.NotNil(t, notice)
	require.Equal(t, notice[1], strconv.FormatInt(run.Jobs[0].LogDropped, 10))
	require.True(t, whole == r.CLI("logs", "noisy") && whole == r.CLI("logs", "-f", "noisy"), "the CLI shows another log than the API")

	c, at, read := client.New(client.Entry{Name: r.Project, URL: r.URL, Token: r.Token}, nil), &client.LogCursor{}, &cutOff{}
	for read.after = 100_000; c.CopyLog(t.Context(), read, run.ID, at, true) != nil; read.after += 100_000 {
		require.Less(t, read.after, 2*len(whole))
	}
	require.True(t, whole == read.String(), "a reader that was cut off got %d bytes of %d", read.Len(), len(whole))

	tail := r.Send(http.MethodGet, "runs/noisy/logs?exact=true&tail=100000000", nil)
	require.True(t, strings.HasSuffix(whole, "limit]\n"+string(tail.Body)), "an exact tail is all that follows the gap")
}
