package e2e

import (
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/cloud"
	"github.com/berth-run/berth/internal/testkit/berthtest"
	"github.com/berth-run/berth/internal/testkit/cloudtest"
)

func TestFaultsLeakNoMachine(t *testing.T) {
	t.Parallel()
	hidden, slow := cloudtest.Options{HiddenFor: 500 * time.Millisecond}, cloudtest.Options{BootTime: time.Hour}
	many := slow
	for number := range 6 {
		many.Offers = append(many.Offers, cloudtest.Offer{Number: number + 1, GPUs: 1, Price: 1})
	}
	playRentScenarios(t, map[string]rentScenario{
		"lost-reply":      {cloud.RunPod, hidden, aLostReplyMakesOneMachine},
		"stop-booting":    {cloud.Lambda, slow, aStopDeletesABootingMachine},
		"stop-unanswered": {cloud.VastAI, hidden, aStopDeletesAndBillsAnUnansweredCreate},
		"refused-delete":  {provider: cloud.RunPod, play: aRefusedDeleteStaysVisible},
		"terminated":      {cloud.Lambda, slow, aTerminatedWorkflowIsReplaced},
		"failed-boots":    {cloud.VastAI, many, aRunWithoutRetryPaysForFewFailedBoots},
	}, "--sweep-interval", "2s")
}

func (p tenant) awaitMachine() cloudtest.Machine {
	p.t.Helper()
	var machines []cloudtest.Machine
	p.Until("a machine", func() bool { machines = p.cloud.Machines(); return len(machines) > 0 })
	return machines[0]
}

func aLostReplyMakesOneMachine(_ *testing.T, p tenant) {
	p.cloud.Fail(cloudtest.Create, cloudtest.LoseReply)
	p.applyFleet(cloudFleet("0..3"))
	p.Submit(berthtest.Task("task", "true").GPUs(1))
	p.Reach("task", api.RunDone)
	p.awaitReturned(1)
}

func aStopDeletesABootingMachine(_ *testing.T, p tenant) {
	p.applyFleet(cloudFleet("0..1").With("idle_duration", "3d"))
	p.Submit(p.hold("task"))
	p.awaitMachine()
	p.stop(p.own("task"))
	p.awaitReturned(1)
}

func aStopDeletesAndBillsAnUnansweredCreate(t *testing.T, p tenant) {
	p.cloud.Fail(cloudtest.Create, cloudtest.Stall)
	p.applyFleet(cloudFleet("0..1"))
	p.Submit(p.hold("task"))
	p.awaitMachine()
	p.stop(p.own("task"))
	p.awaitReturned(1)
	cost := p.cost(api.CostByFleet)
	require.Zero(t, cost.Used)
	require.GreaterOrEqual(t, cost.Idle.GPUHours, (500 * time.Millisecond).Hours(), "it was billed while it was hidden")
}

func aRefusedDeleteStaysVisible(t *testing.T, p tenant) {
	p.cloud.FailAlways(cloudtest.Delete, cloudtest.ServerError)
	p.applyFleet(cloudFleet("0..1"))
	p.Submit(berthtest.Task("task", "true").GPUs(1))
	instance := p.awaitInstance(api.InstanceTerminating, "may still be billed")
	require.NotContains(t, instance.Message, cloudtest.Secret)
	require.Len(t, p.cloud.Machines(), 1)
	before := p.cost(api.CostByFleet).Idle.Dollars
	require.Greater(t, p.cost(api.CostByFleet).Idle.Dollars, before, "the meter still runs")
	p.cloud.Heal()
	p.awaitReturned(1)
}

func aTerminatedWorkflowIsReplaced(t *testing.T, p tenant) {
	p.cloud.FailAlways(cloudtest.Delete, cloudtest.ServerError)
	p.applyFleet(cloudFleet("0..1"))
	p.Submit(p.hold("task"))
	p.awaitMachine()
	p.stop(p.own("task"))
	instance := p.awaitInstance(api.InstanceTerminating, "may still be billed")
	require.NoError(t, p.Temporal().TerminateWorkflow(t.Context(), instance.WorkflowID, "", "by hand"))
	p.cloud.Heal()
	p.awaitReturned(1)
}

func aRunWithoutRetryPaysForFewFailedBoots(t *testing.T, p tenant) {
	p.applyFleet(cloudFleet("0..1"))
	p.Submit(berthtest.Task("task", "true").GPUs(1))
	p.Until("the run to give up", func() bool {
		for _, machine := range p.cloud.Machines() {
			p.cloud.Reclaim(machine.ID)
		}
		return p.Run("task").Status.Final()
	})
	require.Contains(t, p.Run("task").Message, "machines were rented for it, and none came up")
	p.Until("the machines to go", func() bool { return len(p.instances()) == 0 })
	require.Empty(t, p.cloud.Machines())
	require.InDelta(t, 4, len(p.cloud.History()), 1, "three of the six, and what was ordered while the run gave up")
}

// crashScenario has a step for each life of berthd. The first ends with kill -9.
type crashScenario struct {
	provider      cloud.Type
	before, after func(*testing.T, tenant)
}

func TestACrashLeaksNoMachine(t *testing.T) {
	t.Parallel()
	scenarios := map[string]crashScenario{
		"in-create": {cloud.VastAI, leaveACreateUnanswered, adoptTheMachine},
		"in-delete": {cloud.AWS, leaveADeleteUnanswered, func(_ *testing.T, p tenant) { p.awaitReturned(1) }},
		"removed":   {cloud.Lambda, keepAMachine, showItAsBilled},
		"strays":    {cloud.RunPod, plantStrays, sweepOnlyTheRecordedStray},
	}
	clouds, backends := map[string]*cloudtest.Cloud{}, map[string][]cloud.Config{}
	for name, s := range scenarios {
		clouds[name] = cloudtest.Start(t, s.provider, cloudtest.Options{SSH: true})
		backends[name] = []cloud.Config{clouds[name].Config()}
	}
	r := berthtest.Start(t, berthtest.Options{ServerYML: serverYML(t, backends)})
	in := func(t *testing.T, name string) tenant {
		p := tenantOf(t, r, name)
		p.cloud = clouds[name]
		return p
	}
	sideBySide(t, scenarios, func(t *testing.T, name string, s crashScenario) { s.before(t, in(t, name)) })
	require.False(t, t.Failed())

	r.Kill()
	clouds["in-delete"].Heal()
	without := maps.Clone(backends)
	without["removed"] = nil
	r.Options.ServerYML = serverYML(t, without)
	r.Start()
	sideBySide(t, scenarios, func(t *testing.T, name string, s crashScenario) { s.after(t, in(t, name)) })

	r.Options.ServerYML = serverYML(t, backends)
	r.Restart()
	in(t, "removed").awaitReturned(1)
}

func leaveACreateUnanswered(_ *testing.T, p tenant) {
	p.cloud.Fail(cloudtest.Create, cloudtest.Stall)
	p.applyFleet(cloudFleet("0..3"))
	p.Submit(p.hold("task"))
	p.awaitMachine()
}

func adoptTheMachine(_ *testing.T, p tenant) {
	p.finish("task")
	p.awaitReturned(1)
}

func leaveADeleteUnanswered(_ *testing.T, p tenant) {
	p.cloud.FailAlways(cloudtest.Delete, cloudtest.Hang)
	p.applyFleet(cloudFleet("0..1"))
	p.Submit(berthtest.Task("task", "true").GPUs(1))
	p.Until("a delete", func() bool { return p.cloud.Calls(cloudtest.Delete) > 0 })
}

func keepAMachine(_ *testing.T, p tenant) {
	p.applyFleet(cloudFleet("0..1"))
	p.Submit(p.hold("task"))
	p.running("task")
}

func showItAsBilled(t *testing.T, p tenant) {
	p.finish("task")
	p.awaitInstance(api.InstanceTerminating, "not configured in server.yml")
	require.Contains(t, p.CLI("fleet"), "may still be billed")
	require.Len(t, p.cloud.Machines(), 1)
}

func plantStrays(_ *testing.T, p tenant) {
	p.applyFleet(cloudFleet("0..1"))
	p.Submit(berthtest.Task("task", "true").GPUs(1))
	p.awaitReturned(1)
	recorded := p.cloud.History()[0].Name
	for _, name := range []string{recorded, recorded + "0", "berth-another-installation", "someone-elses"} {
		p.cloud.Plant(name)
	}
}

func sweepOnlyTheRecordedStray(t *testing.T, p tenant) {
	unrecorded := p.cloud.History()[0].Name + "0"
	var strays []api.Stray
	p.Until("the sweep", func() bool {
		strays = berthtest.Get[api.List[api.Stray]](p.Rig, "strays").Items
		return len(strays) > 0 && len(p.cloud.Machines()) < 4
	})
	require.Len(t, strays, 1)
	require.Equal(t, unrecorded, strays[0].Name)
	var left []string
	for _, machine := range p.cloud.Machines() {
		left = append(left, machine.Name)
	}
	require.Equal(t, []string{unrecorded, "berth-another-installation", "someone-elses"}, left)
	require.Contains(t, p.said(""), unrecorded)
}
