package host_test

import (
	"fmt"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/host"
)

func TestBlocksPassOnlyFromALeaseWithoutProcesses(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		older, newer := host.Lease{ID: 9, Blocks: []int{1, 11}}, host.Lease{ID: 10, Blocks: []int{2, 11}}
		job := host.Job{ID: "unclaimed", Lease: older, Commands: []string{"echo up", gate}, Env: map[string]string{"DIR": r.dir}}
		require.ErrorIs(t, r.Start(r.ctx, job), host.ErrLeaseLost)

		require.NoError(t, r.Claim(r.ctx, older))
		job.ID = "first"
		w := r.start(job).await("up")
		require.NoError(t, r.Claim(r.ctx, older))
		require.ErrorIs(t, r.Claim(r.ctx, newer), host.ErrBlocksBusy)
		require.NoError(t, r.Claim(r.ctx, host.Lease{ID: 8, Blocks: []int{2}}), "a refused claim takes nothing")
		require.NoError(t, r.Remove(r.ctx, job.ID))
		require.DirExists(t, filepath.Join(r.state, "jobs", job.ID), "a running job is not removed")
		r.open()
		w.end()

		job.ID = "retry"
		r.output(job)
		require.NoError(t, r.Claim(r.ctx, newer))
		require.NoError(t, r.Start(r.ctx, job), "repeating a start that took place")
		job.ID = "late"
		require.ErrorIs(t, r.Start(r.ctx, job), host.ErrLeaseLost)
		require.ErrorIs(t, r.Claim(r.ctx, older), host.ErrLeaseLost)
	})
}

func TestAClaimAndAStartNeverBothWin(t *testing.T) {
	t.Parallel()
	r := localRig(t)
	for round := range 20 {
		job := r.job(gate)
		claimed := make(chan error)
		go func() {
			time.Sleep(time.Duration(round) * 100 * time.Microsecond)
			claimed <- r.Claim(r.ctx, host.Lease{ID: 1000, Blocks: job.Lease.Blocks})
		}()
		startErr, claimErr := r.Start(r.ctx, job), <-claimed
		require.False(t, startErr == nil && claimErr == nil, "round %d", round)
	}
}

// After a crash, the claim of a lease that has ended can be repeated while the next lease claims the same block.
func TestALateClaimDoesNotCostANewerLeaseItsStart(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		for round := range int64(25) {
			older, newer := host.Lease{ID: 2*round + 1, Blocks: []int{0}}, host.Lease{ID: 2*round + 2, Blocks: []int{0}}
			var late sync.WaitGroup
			for range 3 {
				late.Go(func() { _ = r.Claim(r.ctx, older) }) // it may win or lose
			}
			require.NoError(t, r.Claim(r.ctx, newer))
			late.Wait()
			r.output(host.Job{ID: fmt.Sprint("newer-", round), Lease: newer, Commands: []string{"true"}})
			require.ErrorIs(t, r.Claim(r.ctx, older), host.ErrLeaseLost)
		}
	})
}
