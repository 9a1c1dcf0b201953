// Package instance is the workflow of one machine. The machine's row says what stage it is at, and
// the workflow runs that stage's activity, so one started afresh carries on where another stopped.
package instance

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/workflows/internal/call"
)

const (
	historyLimit = 500
	// recheck is how often a host that failed its check is looked at again.
	recheck = 10 * time.Minute
	// monitorTimeout is the heartbeat timeout of a ready host's activity. Every host has one, and they all beat together
	// after a restart, so with a short one a busy moment would have all of them repeated.
	monitorTimeout = 2 * time.Minute
)

type step = wire.Activity[wire.InstanceInput, wire.Stage]

type instance struct {
	*call.Loop
	in    wire.InstanceInput
	stage wire.Stage
	// last is the activity that is running or ran last, and abandon is set while it runs.
	last    step
	abandon workflow.CancelFunc
	failure error
}

// Workflow answers for a machine until it is terminated. If it is cancelled or terminated first, the inspection starts another.
func Workflow(ctx workflow.Context, in wire.InstanceInput) error {
	i := &instance{in: in}
	i.Loop = call.NewLoop(ctx, func() { i.failure = ctx.Err() })
	call.On(i.Loop, wire.Refresh, i.reload)
	call.On(i.Loop, wire.Reattach, i.reload)

	for i.start(wire.LoadInstance); ; {
		i.Wait()
		switch {
		case i.failure != nil:
			return i.failure
		case i.abandon != nil:
		case i.stage.Status == api.InstanceTerminated:
			return nil
		case i.Full(historyLimit):
			return workflow.NewContinueAsNewError(ctx, wire.InstanceWorkflow, in)
		default:
			i.next()
		}
	}
}

// reload drops the running activity. One that lingers is harmless: each write is conditional on the row.
func (i *instance) reload(wire.None) {
	if i.abandon != nil {
		i.abandon()
	}
	i.start(wire.LoadInstance)
}

func (i *instance) next() {
	switch status := i.stage.Status; {
	case status == api.InstanceProvisioning && i.stage.Rented && i.last != wire.ProvisionMachine:
		i.start(wire.ProvisionMachine)
	case status == api.InstanceReady:
		i.start(wire.MonitorHost)
	case status == api.InstanceUnreachable:
		i.start(wire.ReviveHost)
	case status == api.InstanceTerminating:
		i.start(wire.Teardown)
	case status == api.InstanceFailed && i.last != "":
		i.last = ""
		i.Alarm(i.Now().Add(recheck), "check the host again")
	default:
		i.start(wire.InspectHost)
	}
}

func (i *instance) start(name step) {
	i.Alarm(time.Time{}, "")
	options := call.Long(string(i.stage.Status))
	switch name {
	case wire.LoadInstance:
		options = call.Brief("")
	case wire.MonitorHost:
		options.HeartbeatTimeout = monitorTimeout
	case wire.Teardown: // a provider that refuses is asked again for ever, but gently
		options.RetryPolicy.MaximumInterval = time.Minute
	}
	i.last = name
	i.abandon = call.Start(i.Loop, options, name, i.in, func(stage wire.Stage, err error) {
		i.abandon, i.stage, i.failure = nil, stage, err
		workflow.SetCurrentDetails(i.Ctx, "**"+string(stage.Status)+"**")
	})
}
