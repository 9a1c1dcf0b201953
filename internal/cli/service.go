package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
	"github.com/berth-run/berth/spec"
)

func (a *app) scaleCommand() *cobra.Command {
	var replicas string
	cmd := view(a, "scale SERVICE REPLICAS", "Give a service another number or range of replicas",
		func(ctx context.Context, c *client.Client, args []string) (api.Run, error) {
			replicas = args[1]
			return c.Scale(ctx, args[0], replicas)
		},
		func(p *page, run api.Run) { p.linef("Asked %s for replicas: %s.", run.Name, replicas) })
	cmd.ValidArgsFunction = a.completeRuns("active")
	cmd.Example = "  berth scale chat 3\n  berth scale chat 0..4"
	return cmd
}

func (a *app) restartCommand() *cobra.Command {
	cmd := view(a, "restart SERVICE", "Replace a service's replicas one at a time",
		func(ctx context.Context, c *client.Client, args []string) (api.Run, error) {
			return c.Restart(ctx, args[0])
		},
		func(p *page, run api.Run) { p.linef("Asked %s to replace its replicas, one at a time.", run.Name) })
	cmd.ValidArgsFunction = a.completeRuns("active")
	return cmd
}

// readyOfWanted is a service's cell in a list.
func readyOfWanted(replicas *api.Replicas) string {
	if replicas == nil {
		return ""
	}
	return replicas.String()
}

func describeReplicas(replicas *api.Replicas) string {
	if replicas == nil {
		return ""
	}
	return fmt.Sprintf("%d of %d ready", replicas.Ready, replicas.Wanted) +
		onlyIf(replicas.Max > replicas.Min, fmt.Sprintf(", in the range %d..%d", replicas.Min, replicas.Max))
}

// describeScaling is a service's replicas in its plan.
func describeScaling(run spec.Run) string {
	if run.MaxReplicas() == run.ReplicaCount() {
		return fmt.Sprint(run.ReplicaCount())
	}
	return fmt.Sprintf("%d..%d, for %s %g each", run.ReplicaCount(), run.MaxReplicas(), run.Scaling.Metric, run.Scaling.Target)
}

func describeTraffic(figures api.TrafficFigures) string {
	return onlyIf(figures.Requests > 0, fmt.Sprintf("%d in the last hour; %d failed and %d were limited; median %s, 95%% within %s",
		figures.Requests, figures.Errors, figures.Limited, api.Latency(figures.MedianSeconds), api.Latency(figures.P95Seconds)))
}
