package inventory_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/inventory"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/wire"
)

func TestADeletedFleetIsAnnouncedWithoutItsLists(t *testing.T) {
	update, err := inventory.Fleet(store.Fleet{
		Name: "old", Version: 3, DeletedAt: store.Now(), Config: `{"type": "fleet", "nodes": {"min": 0}, "regions": ["west"]}`,
	})
	require.NoError(t, err)
	require.Equal(t, wire.FleetUpdate{Fleet: placement.Fleet{Name: "old", Version: 3}, Gone: true}, update)
}
