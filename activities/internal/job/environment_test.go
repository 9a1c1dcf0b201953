package job

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/launch"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

func wholeHostPlan(config spec.Run) *plan {
	return &plan{order: wire.JobOrder{Nodes: []wire.Node{{Blocks: []int{0}}}}, config: &config}
}

func TestTorchrunIsGivenTheStopDuration(t *testing.T) {
	for want, config := range map[string]spec.Run{
		"300":     {},
		"2":       {StopDuration: new(spec.Duration(1500 * time.Millisecond))},
		"1814400": {StopDuration: new(spec.Off)},
		"7":       {Env: spec.Env{"TORCH_ELASTIC_SHUTDOWN_TIMEOUT": new("7")}},
	} {
		require.Equal(t, want, wholeHostPlan(config).environment()["TORCH_ELASTIC_SHUTDOWN_TIMEOUT"])
	}
}

func TestNestedDockerKeepsOffAWholeHostsNetwork(t *testing.T) {
	for _, nested := range []bool{false, true} {
		p := wholeHostPlan(spec.Run{Docker: nested})
		p.contain("image", nil, launch.Setup{}, spec.Resources{})
		require.Equal(t, !nested, p.job.Container.HostNetwork)
	}
}
