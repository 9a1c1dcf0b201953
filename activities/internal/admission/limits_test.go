package admission

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/plant"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit/storetest"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

func TestAnAmendmentStaysWithinItsOwnersLimits(t *testing.T) {
	db, ctx, limit := storetest.SQLite(t).Open(t), t.Context(), spec.Duration(time.Hour)
	require.NoError(t, db.SetPolicy(ctx, storetest.Project, spec.Policy{MaxPriority: new(50), MaxDuration: &limit}))
	config := &spec.Run{Type: spec.TypeTask, Name: "train", Commands: []string{"train"}, MaxDuration: new(limit / 2)}
	run, err := db.CreateRun(ctx, store.Run{ID: "1", Project: storetest.Project, Name: "train", Type: spec.TypeTask, User: "user-1"}, config)
	require.NoError(t, err)
	hook := func(changes string) wire.Amended {
		amendment := wire.Amendment{RevisionRef: wire.RevisionRef{RunID: run.ID, Revision: 1}}
		require.NoError(t, json.Unmarshal([]byte(changes), &amendment.Keys))
		amended, err := Activities{&plant.Plant{Store: db}}.Amend(ctx, amendment)
		require.NoError(t, err)
		return amended
	}
	require.Contains(t, hook(`{"priority": 51}`).Invalid, "max_priority")
	require.Contains(t, hook(`{"max_duration": "off"}`).Invalid, "max_duration of project main")
	require.Contains(t, hook(`{"stop_duration": "off"}`).Invalid, "max_duration of project main")
	require.Equal(t, limit, hook(`{"max_duration": null}`).Terms.MaxDuration)
	require.Equal(t, 40, hook(`{"priority": 40}`).Priority.Value)

	_, err = db.SetPriorityAsAdmin(ctx, run.ID, 10, store.AdminUser)
	require.NoError(t, err)
	require.Equal(t, 10, hook(`{"priority": 40}`).Priority.Value)
}
