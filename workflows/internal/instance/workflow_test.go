package instance_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/workflows/internal/instance"
	"github.com/berth-run/berth/workflows/internal/virtual"
)

type step = wire.Activity[wire.InstanceInput, wire.Stage]

// rig keeps an instance's row. Each activity takes a minute, and leaves the row at the next status that is scripted for it.
type rig struct {
	*virtual.World
	stage wire.Stage
	calls []step
	times []time.Duration
}

func newRig(t *testing.T, rented bool, script map[step][]api.InstanceStatus) *rig {
	r := &rig{World: virtual.New(t), stage: wire.Stage{Status: api.InstanceProvisioning, Rented: rented}}
	virtual.Serve(r.World, wire.LoadInstance, func(wire.InstanceInput) (wire.Stage, error) { return r.stage, nil })
	for _, name := range []step{wire.ProvisionMachine, wire.InspectHost, wire.MonitorHost, wire.ReviveHost, wire.Teardown} {
		virtual.ServeSlowly(r.World, name, func(_ wire.InstanceInput, reply func(wire.Stage)) {
			r.calls, r.times = append(r.calls, name), append(r.times, r.Now())
			if len(script[name]) > 0 {
				r.After(time.Minute, func() {
					r.stage.Status, script[name] = script[name][0], script[name][1:]
					reply(r.stage)
				})
			}
		})
	}
	return r
}

func (r *rig) removeAt(at time.Duration) {
	r.At(at, func() {
		r.stage.Status = api.InstanceTerminating
		virtual.Signal(r.World, wire.Refresh, wire.None{})
	})
}

func (r *rig) run(t *testing.T) {
	require.NoError(t, virtual.Run(r.World, wire.InstanceWorkflow, instance.Workflow, wire.InstanceInput{ID: "1"}).GetWorkflowError())
}

func TestARentedMachineIsAnsweredForUntilItIsGone(t *testing.T) {
	r := newRig(t, true, map[step][]api.InstanceStatus{
		wire.ProvisionMachine: {api.InstanceProvisioning},
		wire.InspectHost:      {api.InstanceReady},
		wire.MonitorHost:      {api.InstanceUnreachable},
		wire.ReviveHost:       {api.InstanceReady},
		wire.Teardown:         {api.InstanceTerminated},
	})
	r.At(150*time.Second, r.SuggestContinueAsNew)
	r.removeAt(time.Hour)
	r.run(t)
	require.Equal(t, []step{wire.ProvisionMachine, wire.InspectHost, wire.MonitorHost, wire.ReviveHost, wire.MonitorHost, wire.Teardown}, r.calls)
	require.Equal(t, 2, r.Executions)
}

func TestRemovalDoesNotWaitForABoot(t *testing.T) {
	r := newRig(t, true, map[step][]api.InstanceStatus{wire.Teardown: {api.InstanceTerminated}})
	r.removeAt(time.Second)
	r.run(t)
	require.Equal(t, []step{wire.ProvisionMachine, wire.Teardown}, r.calls)
	require.Equal(t, time.Second, r.times[1])
}

func TestAFailedHostIsCheckedAgainEveryTenMinutes(t *testing.T) {
	r := newRig(t, false, map[step][]api.InstanceStatus{
		wire.InspectHost: {api.InstanceFailed, api.InstanceFailed, api.InstanceReady},
		wire.Teardown:    {api.InstanceTerminated},
	})
	r.removeAt(time.Hour)
	r.run(t)
	require.Equal(t, []step{wire.InspectHost, wire.InspectHost, wire.InspectHost, wire.MonitorHost, wire.Teardown}, r.calls)
	require.Equal(t, []time.Duration{0, 11 * time.Minute, 22 * time.Minute}, r.times[:3])
}
