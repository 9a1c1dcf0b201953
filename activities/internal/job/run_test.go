package job

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/plant"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit/storetest"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

func TestARankKeepsItsEndOnceItsGangHasGivenItsLeaseBack(t *testing.T) {
	ctx, database := t.Context(), storetest.SQLite(t)
	a := NewActivities(&plant.Plant{Store: database.Open(t)})
	run, err := a.Store.CreateRun(ctx, store.Run{ID: store.NewID(), Project: storetest.Project, Name: "gang", Type: spec.TypeTask}, &spec.Run{Type: spec.TypeTask})
	require.NoError(t, err)
	database.Seed(t, storetest.Rows{Instances: []store.Instance{{ID: "lab-0", Fleet: "lab"}}})
	database.SQL(t).MustExec(`INSERT INTO leases (project, id, run_id, replica, seq, body) VALUES (?, 0, ?, 0, 1, '{}')`, run.Project, run.ID)
	order := wire.JobOrder{JobRef: wire.JobRef{RunID: run.ID, Attempt: 1}, Revision: 1, Until: wire.Ended}
	row, err := a.Store.BeginJob(ctx, run.Project, store.Job{ID: order.ID(), RunID: run.ID, Attempt: 1, Revision: 1, InstanceID: "lab-0"}, nil)
	require.NoError(t, err)
	done := wire.Outcome{Ending: wire.Exited, Ran: true, Message: "Exited with code 0"}
	_, err = a.Store.EndJob(ctx, run.Project, row, store.JobEnd{Outcome: done})
	require.NoError(t, err)
	require.NoError(t, a.Store.RecordDemands(ctx, []wire.Demand{{Key: placement.Key{Run: run.ID}, Seq: wire.LastSeq}}))

	result, err := a.Run(ctx, order)
	require.NoError(t, err)
	require.Equal(t, wire.JobResult{Reached: wire.Ended, Outcome: done}, result)

	order.Rank = 1
	result, err = a.Run(ctx, order)
	require.NoError(t, err)
	require.Equal(t, wire.Stopped, result.Outcome.Ending, "a rank that never began must not begin now")
}
