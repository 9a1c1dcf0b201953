package machine

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/plant"
	"github.com/berth-run/berth/internal/sleep"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit/storetest"
	"github.com/berth-run/berth/internal/wire"
)

func TestAStageIsRepeatedIfAChangeCannotBeRead(t *testing.T) {
	database := storetest.SQLite(t)
	db := database.Open(t)
	database.Seed(t, storetest.Rows{Instances: []store.Instance{{ID: "lab-0", Fleet: "lab"}}})
	// From the next change on, the row does not decode.
	_, err := database.SQL(t).Exec(`CREATE TRIGGER spoil AFTER UPDATE OF version ON instances BEGIN UPDATE instances SET facts = '{'; END`)
	require.NoError(t, err)

	machines := Activities{Plant: &plant.Plant{Store: db}}
	_, err = machines.during(t.Context(), wire.InstanceInput{ID: "lab-0"}, func(ctx context.Context, _ store.Instance) error {
		_, err := db.SuspectInstance(t.Context(), "lab-0", "a job was lost on it")
		require.NoError(t, err)
		require.Error(t, sleep.For(ctx, time.Minute), "the stage went on, and the host would stay unreachable for good")
		return context.Cause(ctx)
	}, api.InstanceReady)
	require.ErrorContains(t, err, "facts")
}

func TestAStageNoticesAChangeThatWasNeverAnnounced(t *testing.T) {
	database := storetest.SQLite(t)
	machines := Activities{Plant: &plant.Plant{Store: database.Open(t), LostAfter: 50 * time.Millisecond}}
	database.Seed(t, storetest.Rows{Instances: []store.Instance{{ID: "lab-0", Fleet: "lab"}}})

	ctx, cancel := context.WithCancel(t.Context())
	_, err := machines.during(ctx, wire.InstanceInput{ID: "lab-0"}, func(ctx context.Context, _ store.Instance) error {
		defer cancel() // there is no broker to tell
		_, err := database.SQL(t).Exec(`UPDATE instances SET status = 'unreachable'`)
		require.NoError(t, err)
		require.Error(t, sleep.For(ctx, time.Minute), "the stage went on, and the host would stay unreachable for good")
		require.ErrorIs(t, context.Cause(ctx), errMovedOn)
		return nil
	}, api.InstanceReady)
	require.ErrorIs(t, err, context.Canceled)
}
