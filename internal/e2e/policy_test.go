package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/cloud"
	"github.com/berth-run/berth/internal/testkit/berthtest"
	"github.com/berth-run/berth/internal/testkit/cloudtest"
	"github.com/berth-run/berth/spec"
)

// applyText applies a file of the project's own, whatever comes of it.
func (p tenant) applyText(text string) berthtest.Result {
	return p.TryCLI("apply", "-y", "-f", p.Write(p.Project+".yml", text))
}

func (p tenant) applyPolicy(keys string) {
	applied := p.applyText("type: policy\n" + keys)
	require.Zero(p.t, applied.Code, applied.Stderr)
}

func TestPoliciesAndPools(t *testing.T) {
	t.Parallel()
	provider := cloudtest.Start(t, cloud.Lambda, cloudtest.Options{SSH: true, Offers: []cloudtest.Offer{{Number: 1, GPUs: 1, Price: dollarASecond}}})
	projects := map[string][]cloud.Config{"limits": nil, "budget": {provider.Config()}, "owner": nil, "guest": nil, "fair": nil, "secrets": nil}
	r := berthtest.Start(t, berthtest.Options{ServerYML: serverYML(t, projects)})
	sideBySide(t, map[string]func(*testing.T, tenant){
		"limits":  aPolicyReachesRunsThatWait,
		"budget":  aDollarBudgetStopsRentedMachines,
		"owner":   aLeavingProjectWaitsForItsRuns,
		"fair":    aNewcomerGoesAheadOfAFlood,
		"secrets": aPersonalSecretReachesOnlyItsOwnersRuns,
	}, func(t *testing.T, name string, play func(*testing.T, tenant)) {
		p := tenantOf(t, r, name)
		p.cloud = provider
		play(t, p)
	})
}

func aPolicyReachesRunsThatWait(t *testing.T, p tenant) {
	p.applyLab()
	user := p.AddMember("user-1", api.RoleUser)
	p.Submit(p.HoldTask("first"))
	p.Reach("first", api.RunRunning)
	endless := func(name string) berthtest.Config {
		return berthtest.Task(name, "sleep 600").Queued().With("priority", 100).With("stop_duration", "0s")
	}
	user.Submit(endless("task"))
	user.Submit(endless("grid").With("sweep", berthtest.Config{"count": 2}))
	user.Submit(endless("hourly").With("schedule", berthtest.Config{"cron": "0 0 1 1 *"}))
	p.Submit(p.HoldTask("urgent").With("priority", 60))
	p.Reach("urgent", api.RunPending)

	p.applyPolicy("max_priority: 50\nmax_duration: 1s\ndefaults: {idle_duration: 1m}")
	p.Until("the queue to follow", func() bool {
		queue := berthtest.Get[api.Queue](p.Rig, "queue").Items
		return len(queue) == 3 && queue[0].Name == "urgent" && queue[1].Priority == 50
	})
	var plan api.Plan
	user.API(http.MethodPost, "plan", endless("task").With("priority", 50), &plan)
	require.Equal(t, api.ActionUnchanged, plan.Action)
	user.API(http.MethodPost, "plan", endless("new"), &plan)
	require.Contains(t, plan.Refusal, "max_priority")
	require.Equal(t, spec.Defaults{"idle_duration": []byte("60"), "max_duration": []byte("1")}, plan.Defaults)
	require.Equal(t, http.StatusForbidden, user.Send(http.MethodPost, "runs", endless("new")).Status)

	require.Regexp(t, `From the policy +idle_duration, max_duration`, user.CLI("submit", "--dry-run", "--", "true"))

	bad := p.applyText("type: policy\nmax_priority: 10\ndefaults:\n  fleets: [owner/lab]\n")
	require.Equal(t, 1, bad.Code)
	require.Contains(t, bad.Stderr, "limits.yml:4:")
	require.Contains(t, p.CLI("policy"), "max_priority: 50", "the one in force stays")

	p.Release("first")
	p.Release("urgent")
	p.API(http.MethodPost, "runs/hourly/retry", nil, nil)
	p.Reach("grid", api.RunFailed, api.RunTerminated)
	for _, name := range []string{"task", "grid_0", "grid_1"} {
		require.Equal(t, api.ReasonMaxDuration, p.Reach(name, api.RunTerminated).Reason)
	}
	p.Until("the trigger to reach its limit", func() bool { return strings.Contains(p.said("run=hourly"), "It ran for its max_duration of 1s") })
	require.Contains(t, p.said("run=task"), "Priority set to 50 by the max_priority of project limits")
	require.Contains(t, p.said("run=task"), "Its max_duration becomes 1s")
}

const dollarASecond = 3600

func aDollarBudgetStopsRentedMachines(t *testing.T, p tenant) {
	p.applyFleet(cloudFleet("1..2").With("idle_duration", "1h"))
	p.Submit(p.hold("train").With("retry", "always").With("stop_duration", "1s"))
	p.running("train")
	limit := p.cost(api.CostByRun).Total.Dollars + 3
	p.applyPolicy(fmt.Sprintf("budgets: [{period: month, dollars: %f, stop: true}]", limit))

	p.awaitWhy(p.own("train"), "budget", "is spent")
	machines := len(p.cloud.History())
	p.awaitReturned(machines)
	budgets := berthtest.Get[api.List[api.Budget]](p.Rig, "budgets").Items
	require.InDelta(t, p.cost(api.CostByRun).Total.Dollars, budgets[0].Used, 0.001)
	over := (budgets[0].Used - limit) / float64(machines)
	t.Logf("the budget was passed by %.1f s of the price of %d machines", over, machines)
	require.Positive(t, over)
	require.Less(t, over, 120.0)
	require.Contains(t, p.said(""), "has used 100% of the budget")
	require.Contains(t, p.CLI("budget"), "spent, stops jobs")

	p.CLI("delete", "-y", "-f", p.Path(p.Project+".yml"))
	p.running("train")
}

func aLeavingProjectWaitsForItsRuns(t *testing.T, p tenant) {
	const shared = "type: pool\nname: campus\nfleets: [owner/lab]\nshared_login: true\nprojects: "
	p.applyLab()
	require.Contains(t, p.applyText(shared+"\n  - owner\n  - nowhere").Stderr, "owner.yml:7:5: projects[1]: there is no project nowhere")
	require.Contains(t, p.applyText(shared+"[owner, guest]").Stderr, "jobs can read each other's secrets")
	guest := tenantOf(t, p.Rig, "guest")
	guest.Submit(guest.HoldTask("visit"))
	guest.Reach("visit", api.RunRunning)
	require.Contains(t, p.CLI("fleet"), api.RunOf("guest"))
	require.Contains(t, guest.CLI("fleet", "get", "owner/lab"), "visit")

	require.Contains(t, p.applyText(shared+"[owner]").Stderr, "Project guest leaves the pool once these runs have left the shared hosts: guest/visit")
	require.Regexp(t, `campus +guest +- +guest/visit`, p.CLI("pool"))

	p.CLI("pool", "delete", "campus", "-y")
	pools := func() []api.Pool { return berthtest.Get[api.List[api.Pool]](p.Rig, "/api/v1/pools").Items }
	require.Len(t, pools()[0].Leaving, 2)

	guest.Release("visit")
	guest.Reach("visit", api.RunDone)
	p.Until("both to leave", func() bool { return len(pools()) == 0 })
}

func aNewcomerGoesAheadOfAFlood(t *testing.T, p tenant) {
	newTestFleet(t, p.Rig, "one", 1).applied()
	flooder, newcomer := p.AddMember("user-2", api.RoleUser), p.AddMember("user-3", api.RoleUser)
	flooder.Submit(p.hold("flood-0").Queued())
	p.running("flood-0")
	flooder.Submit(p.hold("flood-1").Queued())
	newcomer.Submit(p.hold("late").Queued())
	order := func(first, second string) {
		p.Until(first+" to lead the queue", func() bool {
			queue := berthtest.Get[api.Queue](p.Rig, "queue").Items
			return len(queue) == 2 && queue[0].Name == p.own(first) && queue[1].Name == p.own(second)
		})
	}
	order("flood-1", "late")

	p.applyPolicy("fair_share: true")
	order("late", "flood-1")
	require.True(t, shows(newcomer.CLI("share"), "USER WEIGHT RECENT GPU-HOURS GPUS WAITING\nuser-3 1 0.00 0 1\nuser-2 1 0.17 1 1\n"))
	p.finish("flood-0")
	p.running("late")
	p.finish("late")
	p.finish("flood-1")
}

func aPersonalSecretReachesOnlyItsOwnersRuns(t *testing.T, p tenant) {
	p.applyLab()
	owner, other := p.AddMember("user-4", api.RoleUser), p.AddMember("user-5", api.RoleUser)
	p.CLI("secret", "set", "token", "the-project's")
	owner.CLI("secret", "set", "--personal", "token", "user-4's-own-token")
	require.Contains(t, owner.CLI("secret", "--personal"), "token")
	require.Empty(t, other.CLI("secret", "--personal"))
	lengthSeenBy := func(user *berthtest.Rig) string {
		return strings.TrimSpace(user.CLI("submit", "-e", "TOKEN=${{ secrets.token }}", "--", "sh", "-c", "echo ${#TOKEN}"))
	}
	require.Equal(t, "18", lengthSeenBy(owner))
	require.Equal(t, "13", lengthSeenBy(other))
	owner.CLI("secret", "delete", "--personal", "token", "-y")
	require.Equal(t, "13", lengthSeenBy(owner))
}
