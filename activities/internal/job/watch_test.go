package job

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/wire"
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
	w := &watch{job: store.Job{ID: next.ID, Status: api.JobProvisioning}, instance: store.Instance{Name: "lab-0"}, plan: &plan{job: next}}
	outcome, err := w.attach(t.Context(), machine)
	require.NoError(t, err, "an error would have it tried again for ever")
	require.Equal(t, wire.Outcome{Ending: wire.Lost, Message: "An earlier job was still on its blocks of lab-0"}, outcome)
}
