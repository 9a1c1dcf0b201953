package job

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/plant"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit/storetest"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

func TestAJobWhoseBlocksAreStillBusyIsLost(t *testing.T) {
	dir, pool := t.TempDir(), host.NewPool(host.Options{})
	defer pool.Close()
	machine := pool.Host(host.Target{LocalDir: dir})
	defer func() { require.NoError(t, machine.Clear(context.Background(), nil)) }()
	stale := host.Job{ID: "stale", Lease: host.Lease{ID: 1, Blocks: []int{0}}, Commands: []string{"sleep 600"}}
	require.NoError(t, machine.Claim(t.Context(), stale.Lease))
	require.NoError(t, machine.Start(t.Context(), stale))
	// As if lease 2 had claimed the block in the moment before that start.
	require.NoError(t, os.WriteFile(filepath.Join(dir, "blocks", "0"), []byte("2\n"), 0o600))

	next := host.Job{ID: "next", Lease: host.Lease{ID: 2, Blocks: []int{0}}, Commands: []string{"true"}}
	w := &watch{Activities: NewActivities(nil), job: store.Job{ID: next.ID, Status: api.JobProvisioning}, instance: store.Instance{Name: "lab-0"}, plan: &plan{job: next, config: &spec.Run{}}}
	outcome, err := w.attach(t.Context(), machine)
	require.NoError(t, err, "an error would have it tried again for ever")
	require.Equal(t, wire.Outcome{Ending: wire.Lost, Message: "An earlier job was still on its blocks of lab-0"}, outcome)
}

func TestAJobThatCannotBeFollowedOnAHostThatAnswersIsLost(t *testing.T) {
	database, pool := storetest.SQLite(t), host.NewPool(host.Options{})
	defer pool.Close()
	p := &plant.Plant{Store: database.Open(t), Hosts: pool, LocalDir: t.TempDir(), LostAfter: 2 * time.Second}
	instance := store.Instance{ID: "lab-0", Name: "lab-0", Fleet: "lab"}
	require.NoError(t, p.Store.SetTarget(&instance, host.Target{LocalDir: p.LocalDir}))
	row := store.Job{ID: "job", RunID: "run", InstanceID: instance.ID, Status: api.JobProvisioning}
	database.Seed(t, storetest.Rows{Instances: []store.Instance{instance}, Runs: []store.Run{{ID: "run"}}, Jobs: []store.Job{row}})

	unreadable := host.Archive{SHA256: strings.Repeat("a", 64), Path: ".", Open: func(context.Context) (io.ReadCloser, error) {
		return nil, errors.New("the upload is damaged")
	}}
	job := host.Job{ID: row.ID, Commands: []string{"true"}, Archives: []host.Archive{unreadable}}
	w := &watch{Activities: NewActivities(p), job: row, instance: instance, plan: &plan{job: job, config: &spec.Run{}}}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	outcome, err := w.follow(ctx)
	require.NoError(t, err, "it was tried again for ever")
	require.Equal(t, wire.Lost, outcome.Ending)
	require.Regexp(t, "could not be followed on lab-0 for 2s: .*the upload is damaged", outcome.Message)
}
