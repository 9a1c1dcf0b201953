package submission_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/submission"
	"github.com/berth-run/berth/internal/testkit/storetest"
	"github.com/berth-run/berth/spec"
)

func TestFleetsWithLongListsCannotFillTheBroker(t *testing.T) {
	db := storetest.SQLite(t).Open(t)
	apply := func(name string, size int) error {
		config := &spec.Fleet{Type: spec.TypeFleet, Name: name, Nodes: &spec.FleetNodes{}}
		config.InstanceTypes = []string{strings.Repeat("x", size)}
		if err := submission.CheckFleet(t.Context(), db, storetest.Project, config); err != nil {
			return err
		}
		_, err := db.EditFleet(t.Context(), storetest.Project, name, func(e *store.FleetEdit) error { return e.Apply(api.FleetCloud, config) })
		return err
	}
	require.NoError(t, apply("first", 770_000))
	require.NoError(t, apply("first", 1_000_000), "a fleet does not count against itself")
	require.ErrorContains(t, apply("second", 770_000), "take 770 KB")
	require.NoError(t, apply("second", 90_000))
	require.NoError(t, apply("ordinary", 10))
}
