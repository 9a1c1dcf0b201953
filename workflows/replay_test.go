package workflows_test

import (
	"bytes"
	"compress/gzip"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"

	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/workflows"
)

// firstRelease did not record its brokers' decisions. They are replaced from SQL, and not replayed.
const firstRelease = "v0.1.0"

func readHistory(t *testing.T, path string) *history.History {
	packed, err := os.ReadFile(path)
	require.NoError(t, err)
	text, err := gzip.NewReader(bytes.NewReader(packed))
	require.NoError(t, err)
	events, err := client.HistoryFromJSON(text, client.HistoryJSONOptions{})
	require.NoError(t, err)
	return events
}

// A failure here means that an upgrade would break workflows that are running. Guard the change with workflow.GetVersion.
func TestTheHistoriesOfEveryReleaseReplay(t *testing.T) {
	releases, err := filepath.Glob("../internal/e2e/testdata/releases/*")
	require.NoError(t, err)
	require.NotEmpty(t, releases)
	for _, release := range releases {
		paths, err := filepath.Glob(filepath.Join(release, "histories", "*.json.gz"))
		require.NoError(t, err)
		types := map[string]bool{}
		for _, path := range paths {
			events := readHistory(t, path)
			started := events.GetEvents()[0].GetWorkflowExecutionStartedEventAttributes()
			kind := started.GetWorkflowType().GetName()
			if types[kind] = true; kind == wire.BrokerWorkflow && filepath.Base(release) == firstRelease {
				require.NotContains(t, started.GetMemo().GetFields(), wire.RecordsDecisions, "this is how an upgrade knows to replace it")
				continue
			}
			t.Run(filepath.Base(release)+"/"+filepath.Base(path), func(t *testing.T) {
				replayer, err := worker.NewWorkflowReplayerWithOptions(worker.WorkflowReplayerOptions{DisableDeadlockDetection: true})
				require.NoError(t, err)
				workflows.Register(replayer)
				require.NoError(t, replayer.ReplayWorkflowHistory(log.NewStructuredLogger(slog.New(slog.DiscardHandler)), events))
			})
		}
		require.Subset(t, slices.Collect(maps.Keys(types)),
			[]string{wire.RunWorkflow, wire.BrokerWorkflow, wire.InstanceWorkflow, wire.ReapWorkflow, wire.BackendCallWorkflow}, release)
	}
}
