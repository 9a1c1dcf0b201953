package cli

import (
	"archive/tar"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/spec"
)

func TestRunsTableCountsPointsAndShowsTheirValues(t *testing.T) {
	sweep := api.Run{Name: "lr", Status: api.RunRunning, Held: true, Sweep: &api.Sweep{Total: 60, Waiting: 50, Done: 9, Failed: 1}}
	point := api.Run{
		Name: "lr_7", Status: api.RunDone, Point: &api.Point{Params: spec.Params{"lr": "1e-4", "at": "09:00 UTC"}},
		Results: api.Results{"loss": json.RawMessage("0.10"), "note": json.RawMessage(`"\u001b[2J"`)},
	}
	require.Equal(t, `
NAME  STATUS          PRIORITY  POINTS                           PARAMETERS              RESULTS
lr    running (held)  0         9/60 done, 1 failed, 50 waiting
lr_7  done            0         -                                at='09:00 UTC' lr=1e-4  loss=0.10 note='\x1b[2J'
`, "\n"+runsTable([]api.Run{sweep, point}, false, noon).render(false))
}

func TestAResultsKeysAreTextToo(t *testing.T) {
	const key = "\x1b[2J\n"
	require.Equal(t, `
NAME  STATUS  lr    \x1b[2J\n  ok
lr_0  done    0.10  1          null
lr_1  failed  日本  -          a\rb
`, drawn(func(p *page) {
		drawResults(p, api.ResultsTable{Params: []string{"lr"}, Keys: []string{key, "ok"}, Items: []api.ResultsRow{
			{Name: "lr_0", Status: api.RunDone, Params: spec.Params{"lr": "0.10"}, Results: api.Results{key: json.RawMessage("1"), "ok": json.RawMessage("null")}},
			{Name: "lr_1", Status: api.RunFailed, Params: spec.Params{"lr": "日本"}, Results: api.Results{"ok": json.RawMessage(`"a\rb"`)}},
		}})
	}))
}

func TestAPipelineSucceedsWithoutTheRunsThatWereForAFailure(t *testing.T) {
	skipped := func(id string, on api.Dependency) api.Run {
		return api.Run{ID: id, Status: api.RunTerminated, Reason: api.ReasonDependencyFailed, DependsOn: []api.Dependency{on}}
	}
	train := api.Run{ID: "train", Status: api.RunDone}
	alert := skipped("alert", api.Dependency{RunID: "train", When: spec.WhenFailed, Status: api.RunDone})
	afterAlert := skipped("tidy", api.Dependency{RunID: "alert", When: spec.WhenDone, Status: api.RunTerminated})
	require.Zero(t, pipelineExitCode([]api.Run{train, alert, afterAlert}))
	require.Equal(t, 3, pipelineExitCode([]api.Run{train, alert, brokenGang, afterAlert}))

	lostInput := skipped("evaluate", api.Dependency{RunID: "train", When: spec.WhenDone, Status: api.RunDone, Input: true})
	require.Equal(t, 1, pipelineExitCode([]api.Run{train, lostInput}))
}

// withRuns runs a command line against a server that has some runs, and returns the changes that it asked for.
func withRuns(t *testing.T, runs []api.Run, args ...string) (code int, changes []string) {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, rest, _ := strings.Cut(r.URL.Path, "/runs/")
		if r.Method != http.MethodGet {
			changes = append(changes, rest)
		}
		name, _, _ := strings.Cut(rest, "/")
		assert.NoError(t, json.NewEncoder(w).Encode(runs[slices.IndexFunc(runs, func(run api.Run) bool { return run.ID == name })]))
	}))
	code = Run(t.Context(), args, Process{
		Stdout: io.Discard, Stderr: io.Discard, Environ: []string{"HOME=" + t.TempDir(), "BERTH_URL=" + server.URL, "BERTH_TOKEN=token"},
	})
	server.Close()
	return code, changes
}

func TestWaitingForAPipelineEndsAsApplyingItDoes(t *testing.T) {
	runs := []api.Run{
		{ID: "train", Status: api.RunDone},
		{ID: "alert", Status: api.RunTerminated, Reason: api.ReasonDependencyFailed, DependsOn: []api.Dependency{{RunID: "train", When: spec.WhenFailed, Status: api.RunDone}}},
		{ID: "tidy", Status: api.RunTerminated, Reason: api.ReasonDependencyFailed, DependsOn: []api.Dependency{{RunID: "alert", When: spec.WhenDone, Status: api.RunTerminated}}},
	}
	for i := range runs {
		runs[i].SubmittedAt = noon.Add(time.Duration(i))
	}
	for names, want := range map[string]int{"train alert tidy": 0, "tidy alert train": 0, "alert": 1, "train tidy": 1} {
		code, _ := withRuns(t, runs, strings.Fields("wait "+names)...)
		assert.Equal(t, want, code, names)
	}
}

func TestNamedRunsAreStoppedSoThatNoneOfThemStarts(t *testing.T) {
	runs := []api.Run{
		{ID: "prep", Status: api.RunPending}, {ID: "train", Status: api.RunPending}, {ID: "busy", Status: api.RunRunning},
		{ID: "sweep", Status: api.RunRunning, Sweep: &api.Sweep{Waiting: 1}},
	}
	for i := range runs {
		runs[i].SubmittedAt = noon.Add(time.Duration(i))
	}
	code, changes := withRuns(t, runs, "stop", "-y", "busy", "sweep", "prep", "train")
	require.Zero(t, code)
	require.Equal(t, []string{"train/stop", "prep/stop", "sweep/stop", "busy/stop"}, changes)
}

func TestADownloadThatIsNotWholeFails(t *testing.T) {
	for name, c := range map[string]struct {
		outputsError string
		// finish writes what follows the first of two files.
		finish func(*tar.Writer)
		want   string
		kept   []string
	}{
		"cut inside a file": {finish: func(w *tar.Writer) {
			_ = w.WriteHeader(&tar.Header{Name: "model", Size: 1 << 20})
			_, _ = w.Write(make([]byte, 64<<10))
			panic(http.ErrAbortHandler)
		}, want: `with 1 of 2 files written: "model": the stream was cut off`, kept: []string{"log"}},
		"closed early": {finish: func(*tar.Writer) {}, want: "with 1 of 2 files written", kept: []string{"log"}},
		"not all collected": {
			outputsError: "the host was lost", finish: func(w *tar.Writer) { _ = w.WriteHeader(&tar.Header{Name: "model"}) },
			want: "not all of train's outputs were collected: the host was lost", kept: []string{"log", "model"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				switch {
				case r.FormValue("format") == "tar":
					archive := tar.NewWriter(w)
					assert.NoError(t, archive.WriteHeader(&tar.Header{Name: "log"}))
					c.finish(archive)
					assert.NoError(t, archive.Close())
				case strings.HasSuffix(r.URL.Path, "/outputs"):
					assert.NoError(t, json.NewEncoder(w).Encode(api.List[api.Output]{Items: []api.Output{{Path: "log"}, {Path: "model"}}}))
				default:
					assert.NoError(t, json.NewEncoder(w).Encode(api.Run{ID: "1", Name: "train", Status: api.RunDone, OutputsError: c.outputsError}))
				}
			}))
			defer server.Close()
			var stdout, stderr strings.Builder
			dir := t.TempDir()
			code := Run(t.Context(), []string{"download", "train", "-o", dir}, Process{
				Stdout: &stdout, Stderr: &stderr, Environ: []string{"HOME=" + t.TempDir(), "BERTH_URL=" + server.URL, "BERTH_TOKEN=token"},
			})
			require.Contains(t, stderr.String(), c.want)
			require.Equal(t, exitFailure, code)
			entries, err := os.ReadDir(dir)
			require.NoError(t, err)
			var kept []string
			for _, entry := range entries {
				kept = append(kept, entry.Name())
			}
			require.Equal(t, c.kept, kept)
		})
	}
}
