package e2e

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/cloud"
	"github.com/berth-run/berth/internal/testkit/berthtest"
	"github.com/berth-run/berth/internal/testkit/cloudtest"
)

func planOf(r *berthtest.Rig, route string, config berthtest.Config) (plan api.Plan) {
	r.API(http.MethodPost, route, config, &plan)
	return plan
}

func TestWhatIsSaidBeforeARunStarts(t *testing.T) {
	t.Parallel()
	clouds, backends := map[string]*cloudtest.Cloud{}, map[string][]cloud.Config{}
	for _, project := range []string{"fleetless", "throttled", "refused"} {
		clouds[project] = cloudtest.Start(t, cloud.VastAI, cloudtest.Options{})
		backends[project] = []cloud.Config{clouds[project].Config()}
	}
	rig := berthtest.Start(t, berthtest.Options{LocalBlocks: 1, ServerYML: serverYML(t, backends)})

	t.Run("a run that would be refused does not start now", func(t *testing.T) {
		r, task := rig.For(t), berthtest.Task("doomed", "true")
		require.NotEmpty(t, planOf(r, "plan", task).Instances)
		for env, words := range map[string]string{"A=${{ secrets.ABSENT }}": "no secret ABSENT", "BARE": "BARE has no value"} {
			plan := planOf(r, "plan", task.With("env", []string{env}))
			require.Contains(t, plan.Refusal, words)
			require.Empty(t, plan.Instances)
		}
		shown := r.CLI("apply", "--dry-run", "-f", cliFile(t, r, task), "-e", "A=${{ secrets.ABSENT }}")
		require.Contains(t, shown, "It would be refused: project main has no secret ABSENT")
		require.NotContains(t, shown, "Starts now")
	})

	t.Run("the same file as another's active run", func(t *testing.T) {
		r := rig.For(t)
		first, second := r.AddMember("user-1", api.RoleUser), r.AddMember("user-2", api.RoleUser)
		file := cliFile(t, r, r.HoldTask("same"))
		first.CLI("apply", "-y", "-d", "-f", file)
		first.CLI("apply", "-y", "-d", "-f", file)
		cliFails(t, second, "same is user-1's run", "apply", "-y", "-d", "-f", file)
		cliFails(t, r, "same is user-1's run", "apply", "-y", "-d", "-f", file)
		require.Contains(t, string(second.Send(http.MethodPost, "runs", r.HoldTask("same")).Body), "same is user-1's run")
		require.Equal(t, api.ActionConflict, planOf(second, "plan", r.HoldTask("same")).Action)
	})

	t.Run("a run that can never fit is not advised to wait", func(t *testing.T) {
		r, huge := rig.For(t), berthtest.Task("huge", "true").GPUs(64)
		require.Regexp(t, `It would fail at once\.$`, planOf(r, "plan", huge).Why.Message)
		r.Submit(huge)
		failed := r.Reach("huge", api.RunFailed)
		require.Contains(t, failed.Message, "even if all were idle")
		require.NotContains(t, failed.Message, "retry")
	})

	t.Run("the queue has a run as soon as it is pending", func(t *testing.T) {
		r := rig.For(t)
		for _, name := range []string{"new-1", "new-2", "new-3"} {
			before := berthtest.Get[api.Queue](r, "queue").Total
			r.Submit(r.HoldTask(name).GPUs(64))
			r.Reach(name, api.RunPending)
			require.Greater(t, berthtest.Get[api.Queue](r, "queue").Total, before)
		}
	})

	t.Run("offers that no fleet can rent", func(t *testing.T) {
		p, task := tenantOf(t, rig, "fleetless"), berthtest.Task("gpu", "true").GPUs(1)
		offers := planOf(p.Rig, "offers", task)
		require.Equal(t, api.OffersListed, offers.OfferState)
		require.Contains(t, offers.Warnings[0], "no cloud fleet")
		require.Contains(t, planOf(p.Rig, "plan", task).Why.Message, "no cloud fleet")
		require.Equal(t, api.OffersNoBackend, planOf(rig.For(t), "offers", task).OfferState)
	})

	for project, want := range map[string]struct {
		fault cloudtest.Fault
		code  api.WhyCode
		words string
	}{
		"throttled": {cloudtest.Throttle, api.WhyThrottled, "holds the search back"},
		"refused":   {cloudtest.BadKey, api.WhyBackendRefused, "refused the search"},
	} {
		t.Run(project+" is not empty", func(t *testing.T) {
			p := tenantOf(t, rig, project)
			clouds[project].FailAlways(cloudtest.Offers, want.fault)
			p.applyFleet(cloudFleet("0..1"))
			p.Submit(p.hold("task"))
			require.NotContains(t, p.awaitWhy(p.own("task"), want.code, want.words).Message, "loosen")
			p.Until("the queue to agree", func() bool { return berthtest.Get[api.Queue](p.Rig, "queue").Items[0].Code == want.code })
			said := p.TryCLI("offer", "--gpu", "1").Stderr
			require.Contains(t, said, want.words)
			require.NotContains(t, said, "No offer matches")
		})
	}
}
