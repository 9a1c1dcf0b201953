package submission_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/submission"
	"github.com/berth-run/berth/internal/testkit/storetest"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

func TestARetryAvoidsItsHostUnlessThatCopiesALargeShape(t *testing.T) {
	db := storetest.SQLite(t).Open(t)
	avoided := func(name string, size int) string {
		config := &spec.Run{Type: spec.TypeTask, Name: name}
		config.InstanceTypes = []string{strings.Repeat("x", size)}
		_, err := db.CreateRun(t.Context(), store.Run{ID: name, Project: storetest.Project, Name: name, Type: spec.TypeTask}, config)
		require.NoError(t, err)
		request := &placement.Request{}
		report := wire.RunReport{RunID: name, Demands: []wire.Demand{{Request: request}}, Shapes: map[int]int{0: 1}, Avoid: map[int]string{0: "suspect"}}
		require.NoError(t, submission.AddShapes(t.Context(), db, report))
		return request.Shape.Avoid
	}
	require.Equal(t, "suspect", avoided("ordinary", 10))
	require.Empty(t, avoided("large", 770_000))
}
