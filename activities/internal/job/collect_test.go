package job

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/artifact"
	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/plant"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit"
	"github.com/berth-run/berth/internal/testkit/sshtest"
	"github.com/berth-run/berth/internal/testkit/storetest"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

func TestWhichFilesTheNextJobCouldOverwrite(t *testing.T) {
	config := &spec.Run{Outputs: []string{"out/"}, Checkpoint: &spec.Checkpoint{Path: "state/ckpt"}}
	for volume, want := range map[string]bool{"/work": true, "/work/out/logs": true, "/work/state/": true, "/work/output": false, "/root/.cache": false} {
		config.Volumes = []spec.Volume{{Path: volume}}
		require.Equal(t, want, sharesFiles(config, "/work"), volume)
	}
	require.False(t, sharesFiles(config, ""))
	config.WorkingDir, config.Volumes = "/work", nil
	require.True(t, sharesFiles(config, ""))
	require.False(t, sharesFiles(config, "/work"), "a container's working_dir is its own")
}

func TestACollectionIsTriedAgainUntilItMakesNoProgress(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		// fault is what the host's tar does first, and runs is the job's command.
		fault, runs string
		ending      wire.Ending
		last        bool
		patience    time.Duration
		failure     string
	}{
		"killed once":    {fault: `mkdir "$HOME/once" && kill -9 $$`, patience: time.Hour},
		"always killed":  {fault: "kill -9 $$", patience: 2 * time.Second, failure: "no progress for 2s"},
		"hung":           {fault: "sleep 600", patience: 2 * time.Second, failure: "no progress for 2s"},
		"unreadable":     {fault: "echo Permission denied >&2; exit 2", patience: time.Hour, failure: "could not read every file: Permission denied"},
		"lost, and last": {fault: `mkdir "$HOME/once" && kill -9 $$`, runs: "sleep 600", ending: wire.Lost, last: true, patience: time.Hour},
		"lost, retried":  {fault: "kill -9 $$", ending: wire.Lost, patience: time.Hour, failure: "Not all outputs were kept"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, database, server := t.Context(), storetest.SQLite(t), sshtest.Start(t, sshtest.Config{})
			require.NoError(t, server.Install("tar", fmt.Sprintf(`%s; exec %s "$@"`, c.fault, testkit.Need(t, "tar", "tar"))))
			a := NewActivities(&plant.Plant{Store: database.Open(t), Hosts: host.NewPool(host.Options{})})
			defer a.Hosts.Close()
			var err error
			a.patience = c.patience
			a.Artifacts, err = artifact.Open(ctx, a.Store, artifact.Config{URL: t.TempDir(), Limit: artifact.DefaultLimit})
			require.NoError(t, err)

			run, err := a.Store.CreateRun(ctx, store.Run{ID: store.NewID(), Project: storetest.Project, Name: "train", Type: spec.TypeTask},
				&spec.Run{Type: spec.TypeTask, Outputs: []string{"model"}})
			require.NoError(t, err)
			instance := store.Instance{ID: "lab-0", Fleet: "lab"}
			require.NoError(t, a.Store.SetTarget(&instance, server.Target()))
			database.Seed(t, storetest.Rows{Instances: []store.Instance{instance}})
			database.SQL(t).MustExec(`INSERT INTO leases (project, id, run_id, replica, seq, body) VALUES (?, 0, ?, 0, 1, '{}')`, run.Project, run.ID)
			row, err := a.Store.BeginJob(ctx, run.Project, store.Job{ID: "job", RunID: run.ID, Attempt: 1, Revision: 1, InstanceID: instance.ID, Uncollected: true}, nil)
			require.NoError(t, err)
			_, err = a.Store.EndJob(ctx, run.Project, row, store.JobEnd{Outcome: wire.Outcome{Ending: c.ending, Ran: true, Uncollected: true}})
			require.NoError(t, err)
			require.NoError(t, a.Hosts.Host(server.Target()).Start(ctx, host.Job{ID: row.ID, Commands: []string{"echo weights >model; true >~/written", c.runs}}))
			require.Eventually(t, func() bool {
				written, _ := filepath.Glob(server.Home + "/written")
				return len(written) > 0
			}, time.Minute, 10*time.Millisecond)

			_, err = a.Collect(ctx, wire.CollectOrder{RunID: run.ID, Attempt: 1, Last: c.last})
			require.NoError(t, err)
			run, err = a.Store.Run(ctx, run.ID)
			require.NoError(t, err)
			require.Contains(t, run.OutputsError, c.failure)
			if c.failure == "" {
				outputs, err := a.Artifacts.Outputs(ctx, run)
				require.NoError(t, err)
				require.Equal(t, []api.Output{{Path: "model", Size: 8}}, outputs, run.OutputsError)
			}
		})
	}
}
