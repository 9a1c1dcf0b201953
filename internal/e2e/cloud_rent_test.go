package e2e

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/cloud"
	"github.com/berth-run/berth/internal/testkit/berthtest"
	"github.com/berth-run/berth/internal/testkit/cloudtest"
)

// rentScenario is played in a project of its own, whose one backend has real sshd machines.
type rentScenario struct {
	provider cloud.Type
	options  cloudtest.Options
	play     func(*testing.T, tenant)
}

func playRentScenarios(t *testing.T, scenarios map[string]rentScenario, flags ...string) {
	clouds, backends := map[string]*cloudtest.Cloud{}, map[string][]cloud.Config{}
	for name, s := range scenarios {
		s.options.SSH = true
		clouds[name] = cloudtest.Start(t, s.provider, s.options)
		backends[name] = []cloud.Config{clouds[name].Config()}
	}
	r := berthtest.Start(t, berthtest.Options{ServerYML: serverYML(t, backends), Args: flags})
	sideBySide(t, scenarios, func(t *testing.T, name string, s rentScenario) {
		p := tenantOf(t, r, name)
		p.cloud = clouds[name]
		s.play(t, p)
	})
}

func TestRenting(t *testing.T) {
	t.Parallel()
	// The cheapest offer is sold out, and sshd comes up after the address does.
	ugly := cloudtest.Options{
		Offers:   []cloudtest.Offer{{Number: 3, GPUs: 1, Price: 3}, {Number: 1, GPUs: 1, Price: 1, SoldOut: true}, {Number: 2, GPUs: 1, Price: 2}},
		BootTime: 200 * time.Millisecond, SSHDelay: 300 * time.Millisecond, HiddenFor: 100 * time.Millisecond, DeleteTime: 200 * time.Millisecond,
	}
	playRentScenarios(t, map[string]rentScenario{
		"aws":          {cloud.AWS, ugly, fromOfferToDeletion},
		"lambda":       {cloud.Lambda, ugly, fromOfferToDeletion},
		"runpod":       {cloud.RunPod, ugly, fromOfferToDeletion},
		"vastai":       {cloud.VastAI, ugly, fromOfferToDeletion},
		"order":        {provider: cloud.Lambda, play: ownThenIdleThenNew},
		"cap":          {provider: cloud.Lambda, play: aSpendingCapHolds},
		"minimum":      {provider: cloud.Lambda, play: theMinimumIsKept},
		"gang":         {provider: cloud.AWS, play: aGangRentsAll},
		"short-gang":   {provider: cloud.AWS, play: aShortGangGivesAllBack},
		"spot-retried": {provider: cloud.AWS, play: aReclaimedMachineIsReplaced},
		"spot-failed":  {provider: cloud.VastAI, play: aReclaimEndsARunWithoutRetry},
		"crowd":        {provider: cloud.VastAI, play: aCrowdSharesOneSearch},
		"hiccup":       {provider: cloud.VastAI, play: aFailedSearchIsRepeated},
		"refused":      {cloud.AWS, cloudtest.Options{Denied: []string{"CreateServiceLinkedRole"}}, aRefusedMarketLeavesTheOther},
		"learnt":       {cloud.VastAI, cloudtest.Options{Offers: []cloudtest.Offer{{Number: 71, GPUs: 1, Price: 1, DownloadMbps: 100}, {Number: 72, GPUs: 1, Price: 2}}}, aQuickHostBecomesDependable},
		"spent":        {provider: cloud.VastAI, play: aSpentQuotaIsExplained},
	}, "--lost-after", "30s")
}

func fromOfferToDeletion(t *testing.T, p tenant) {
	p.applyFleet(cloudFleet("0..1"))
	p.Submit(p.hold("task").With("retry", false))
	job := p.running("task")
	require.Equal(t, string(p.cloud.Type), job.Backend)
	require.Equal(t, 2, p.cloud.Machines()[0].Offer)
	require.Contains(t, p.said("run="+p.own("task")), "could not be had")
	if p.cloud.Type == cloud.RunPod || p.cloud.Type == cloud.VastAI {
		require.NotContains(t, p.awaitInstance(api.InstanceBusy, "").Message, "docker")
	}
	p.finish("task")
	require.Equal(t, "held\nreleased\n", p.Logs(p.own("task")))
	p.awaitReturned(1)

	cost := p.cost(api.CostByRun)
	require.Len(t, cost.Items, 1)
	require.Positive(t, cost.Items[0].Used.Dollars)
	require.Positive(t, cost.Idle.Dollars, "booting is paid for")
	require.InEpsilon(t, 2, cost.Total.Dollars/cost.Total.GPUHours, 0.01, "one GPU at $2 an hour, and nothing for the sold-out offer")
}

func ownThenIdleThenNew(t *testing.T, p tenant) {
	p.Lab(1)
	p.applyFleet(cloudFleet("0..3").With("idle_duration", "1h"))
	start := func(name string, config berthtest.Config) api.Job {
		p.Submit(config)
		return p.running(name)
	}
	require.Equal(t, "lab", start("a", p.hold("a")).Fleet)
	require.Empty(t, p.cloud.History())
	require.Equal(t, "cloud-0", start("b", p.hold("b").With("rent_after", "1s")).Instance)
	p.finish("a")
	p.finish("b")
	require.Equal(t, "lab", start("c", p.hold("c")).Fleet)
	require.Equal(t, "cloud-0", start("d", p.hold("d")).Instance)

	p.Submit(p.hold("thrifty").With("rent_after", "1h"))
	why := p.awaitWhy(p.own("thrifty"), "busy", "Starting now would cost $1.00 an hour")
	require.Equal(t, new(1.0), why.RentPrice)
	p.finish("c")
	require.Equal(t, "lab", p.running("thrifty").Fleet)
	require.Len(t, p.cloud.History(), 1)
}

func aSpendingCapHolds(t *testing.T, p tenant) {
	p.applyFleet(cloudFleet("0..5").With("max_hourly_spend", 1.5).With("idle_duration", "1h"))
	p.Submit(p.hold("first"))
	p.running("first")
	p.Submit(p.hold("low"))
	p.Submit(p.hold("high").With("priority", 50))
	p.awaitWhy(p.own("low"), "busy", "spends $1.00 of $1.50 an hour")
	p.awaitWhy(p.own("high"), "busy", "max_hourly_spend")
	p.finish("first")
	p.running("high")
	require.Equal(t, api.RunPending, p.Run(p.own("low")).Status)
	require.Equal(t, 1, p.cloud.Peak())
}

func theMinimumIsKept(t *testing.T, p tenant) {
	p.applyFleet(cloudFleet("1..2").GPUs(1))
	kept := p.awaitInstance(api.InstanceIdle, "")
	p.Submit(berthtest.Task("quick", "true").GPUs(1))
	p.Reach("quick", api.RunDone)
	require.Equal(t, kept.ID, p.awaitInstance(api.InstanceIdle, "").ID)

	p.API(http.MethodDelete, "fleets/cloud", nil, nil)
	p.Until("the fleet to go", func() bool { return p.Send(http.MethodGet, "fleets/cloud", nil).Status == http.StatusNotFound })
	require.Empty(t, p.cloud.Machines())
	require.Len(t, p.cloud.History(), 1)
}

func aGangRentsAll(t *testing.T, p tenant) {
	p.applyFleet(cloudFleet("0..2").With("placement", "cluster"))
	p.Submit(berthtest.Task("gang", "echo rank $BERTH_NODE_RANK of $BERTH_NODES_NUM").GPUs(1).With("nodes", 2))
	jobs := p.Reach("gang", api.RunDone).Jobs
	require.NotEqual(t, jobs[0].Instance, jobs[1].Instance)
	require.Equal(t, "rank 1 of 2\n", string(p.Send(http.MethodGet, "runs/gang/logs?job=1", nil).Body))
	p.awaitReturned(2)
}

func aShortGangGivesAllBack(t *testing.T, p tenant) {
	p.cloud.Fail(cloudtest.Create, cloudtest.None)
	p.cloud.FailAlways(cloudtest.Create, cloudtest.SoldOut)
	p.applyFleet(cloudFleet("0..2").With("placement", "cluster").With("idle_duration", "1h"))
	p.Submit(p.hold("gang").With("nodes", 2))
	p.awaitReturned(1)
	require.Zero(t, p.Run(p.own("gang")).Attempt)
	require.Contains(t, p.said("fleet=cloud"), "the other machines of its gang could not be rented")
}

func aReclaimedMachineIsReplaced(t *testing.T, p tenant) {
	p.applyFleet(cloudFleet("0..1").With("spot_policy", "spot"))
	p.Submit(p.hold("task").With("retry", berthtest.Config{"on_events": "interruption"}))
	p.running("task")
	first := p.cloud.Machines()[0]
	require.True(t, first.Spot)
	p.cloud.Reclaim(first.ID)
	p.Until("a second attempt", func() bool { run := p.Run(p.own("task")); return run.Attempt == 2 || run.Status.Final() })
	p.finish("task")
	require.Contains(t, p.said("run="+p.own("task")), "The provider reclaimed cloud-0")
	p.awaitReturned(2)
}

func aReclaimEndsARunWithoutRetry(t *testing.T, p tenant) {
	p.applyFleet(cloudFleet("0..1").With("spot_policy", "spot"))
	p.Submit(p.hold("task").With("retry", berthtest.Config{"on_events": "error"}))
	p.running("task")
	p.cloud.Reclaim(p.cloud.Machines()[0].ID)
	require.Equal(t, api.ReasonInterrupted, p.Reach(p.own("task"), api.RunFailed).Reason)
	p.awaitReturned(1)
}

func aCrowdSharesOneSearch(t *testing.T, p tenant) {
	const runs, offersKeptFor = 30, 15 * time.Second
	began := time.Now()
	p.applyFleet(cloudFleet("0..100"))
	for i := range runs {
		p.Submit(p.hold(fmt.Sprint(i)).With("max_price", 0.01))
	}
	for i := range runs {
		p.awaitWhy(p.own(fmt.Sprint(i)), "no_offers", "")
	}
	require.LessOrEqual(t, p.cloud.Calls(cloudtest.Offers, cloudtest.Create), 1+int(time.Since(began)/offersKeptFor))
}

func aFailedSearchIsRepeated(t *testing.T, p tenant) {
	p.cloud.Fail(cloudtest.Offers, cloudtest.EmptyReply)
	p.applyFleet(cloudFleet("0..1"))
	p.Submit(berthtest.Task("impatient", "true").GPUs(1))
	p.Reach("impatient", api.RunDone)
	require.Greater(t, p.cloud.Calls(cloudtest.Offers), 1)
}

func aRefusedMarketLeavesTheOther(t *testing.T, p tenant) {
	const words = "AuthFailure.ServiceLinkedRoleCreationNotPermitted"
	p.applyFleet(cloudFleet("0..1").With("spot_policy", "auto"))
	p.Submit(berthtest.Task("either", "true").GPUs(1))
	p.Reach("either", api.RunDone)
	require.Equal(t, 2, p.cloud.Calls(cloudtest.Create), "one spot offer stands for all")
	p.awaitReturned(1)

	p.Submit(berthtest.Task("impatient", "true").GPUs(1).With("spot_policy", "spot"))
	require.Contains(t, p.Reach("impatient", api.RunFailed).Message, words)
}

func aQuickHostBecomesDependable(t *testing.T, p tenant) {
	task := berthtest.Task("task", "true").GPUs(1)
	first := func() api.Offer {
		var plan api.Plan
		p.API(http.MethodPost, "plan", task, &plan)
		return plan.Offers[0]
	}
	p.applyFleet(cloudFleet("0..1"))
	require.Equal(t, "72", first().InstanceType)
	p.Submit(berthtest.Task("cheap", "true").GPUs(1).With("offer_order", "price"))
	p.Reach("cheap", api.RunDone)
	p.awaitReturned(1)
	p.Until("the ranking to learn", func() bool { return first().InstanceType == "71" })
}

func aSpentQuotaIsExplained(t *testing.T, p tenant) {
	p.cloud.SpendSearchRows(cloudtest.DailyRows)
	p.applyFleet(cloudFleet("0..1"))
	p.Submit(p.hold("task"))
	p.awaitWhy(p.own("task"), api.WhyThrottled, "daily search quota is spent until 00:00 UTC")
	require.Equal(t, 1, p.cloud.Calls(cloudtest.Offers))
}
