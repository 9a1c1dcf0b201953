package placement_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/explain"
	"github.com/berth-run/berth/internal/placement/planner"
)

func TestAPortClashIsNotCalledBusy(t *testing.T) {
	w := cluster(t, placement.Fleet{}, 8)
	w.running("listener", "a", 1, ports(8000))
	w.submit("clash", 1, ports(22, 8000))
	w.submit("large", 8, ports(8000))
	why := w.why("clash")
	require.Equal(t, planner.CodePortInUse, why.Code)
	require.Contains(t, why.Message, "another run has port 8000 there")
	require.Equal(t, keys("listener"), why.Blocking)
	require.Equal(t, planner.CodeBusy, w.why("large").Code, "a free port would not help it")
}

func TestWaitingIsAdvisedOnlyWhereItHelps(t *testing.T) {
	for name, c := range map[string]struct {
		fleet placement.Fleet
		gpus  int
		helps bool
	}{
		"busy":                {gpus: 8, helps: true},
		"over the cap so far": {fleet: placement.Fleet{MaxGPUsPerUser: 2}, gpus: 2, helps: true},
		"over the cap alone":  {fleet: placement.Fleet{MaxGPUsPerUser: 2}, gpus: 4},
		"never fits":          {gpus: 16},
	} {
		w := cluster(t, c.fleet, 8)
		w.running("other", "a", 1)
		failure := explain.Preview(&w.State, w.request("", c.gpus, noWait), nil, w.now).Failure
		if c.helps {
			require.Contains(t, failure, "retry: no-capacity", name)
		} else {
			require.Equal(t, "It would fail at once.", failure, name)
		}
		require.Empty(t, explain.Preview(&w.State, w.request("", c.gpus), nil, w.now).Failure, name)
	}
}
