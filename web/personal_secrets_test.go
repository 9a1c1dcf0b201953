package web

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit/storetest"
	"github.com/berth-run/berth/web/internal/app"
)

const usesToken = task + "outputs: [out]\nenv: {HEADER: 'Bearer ${{ secrets.TOKEN }}'}\n"

// project opens main as the client's user.
func (c client) project() *app.Project {
	token := strings.TrimPrefix(c.header.Get("Authorization"), "Bearer ")
	bearer, err := c.store.Authenticate(c.t.Context(), token)
	require.NoError(c.t, err)
	caller, err := (&app.App{Store: c.store, Control: c.control}).Authenticate(c.t.Context(), token, bearer.Kind)
	require.NoError(c.t, err)
	p, err := caller.Project(c.t.Context(), "main")
	require.NoError(c.t, err)
	return p
}

func (c client) setToken(value string) {
	_, err := c.project().SetPersonalSecret(c.t.Context(), "TOKEN", value)
	require.NoError(c.t, err)
}

func (c client) submitNamed(name, config string) store.Run {
	run, err := c.store.Run(c.t.Context(), decoded[api.Run](c.must(201, "POST P/runs", config+"name: "+name)).ID)
	require.NoError(c.t, err)
	return run
}

// tokenOf returns the secret that a job of the run would get.
func (r *rig) tokenOf(run store.Run) string {
	revision, err := r.store.LatestRevision(r.t.Context(), run.ID)
	require.NoError(r.t, err)
	secrets, err := r.store.HandOutSecrets(r.t.Context(), run, revision.Config)
	require.NoError(r.t, err)
	return secrets["TOKEN"]
}

// keptOut tries every way into a run.
func (c client) keptOut(run string) {
	c.t.Helper()
	const why = "uses a personal secret"
	_, err := c.project().RunToEnter(c.t.Context(), run)
	require.ErrorContains(c.t, err, why)
	c.refused(403, "PUT P/runs/"+run, task, why)
	for _, path := range []string{"", "?format=tar", "/model/weights"} {
		c.refused(403, "GET P/runs/"+run+"/outputs"+path, "", why)
	}
	taker := task + "name: taker\ninputs: [" + run + "]\n"
	c.refused(403, "POST P/runs", taker, why)
	c.refused(403, "POST P/pipelines", task+"name: first\n---\n"+taker, why)
	assert.Contains(c.t, decoded[api.Plan](c.must(200, "POST P/plan", taker)).Refusal, why)
}

func inEachRig(t *testing.T, test func(t *testing.T, r *rig, owner client)) {
	storetest.EachDatabase(t, func(t *testing.T, database storetest.Database) {
		r := newRigOn(t, database)
		r.admin.must(200, "PUT P/secrets/TOKEN", `{"value":"the-projects"}`)
		test(t, r, r.user("user-1", api.RoleUser))
	})
}

func TestAPersonalSecretIsItsUsersAlone(t *testing.T) {
	inEachRig(t, func(t *testing.T, r *rig, owner client) {
		ctx, other := t.Context(), r.user("user-2", api.RoleUser)
		_, err := r.user("user-3", api.RoleViewer).project().SetPersonalSecret(ctx, "TOKEN", "a-viewers")
		assert.Equal(t, refusal.Forbidden, refusal.KindOf(err))
		_, err = owner.project().SetPersonalSecret(ctx, "a/b", "personal-value")
		assert.Equal(t, refusal.Invalid, refusal.KindOf(err))
		owner.setToken("personal-value\n")

		listed, err := owner.project().PersonalSecrets(ctx)
		require.NoError(t, err)
		one, err := owner.project().PersonalSecret(ctx, "TOKEN")
		require.NoError(t, err)
		assert.Equal(t, []api.Secret{{Name: "TOKEN", UpdatedBy: "user-1", UpdatedAt: one.UpdatedAt, Personal: true}}, listed)
		listed, err = r.admin.project().PersonalSecrets(ctx)
		require.NoError(t, err)
		assert.Empty(t, listed)
		assert.Equal(t, refusal.NotFound, refusal.KindOf(r.admin.project().DeletePersonalSecret(ctx, "TOKEN")))

		var sealed []byte
		require.NoError(t, r.database.SQL(t).Get(&sealed, `SELECT sealed_value FROM personal_secrets`))
		assert.NotContains(t, string(sealed), "personal-value")
		trail := r.admin.must(200, "GET P/audit?user=user-1", "").text
		assert.Regexp(t, `secret.set.*TOKEN.*"personal"`, trail)
		assert.NotContains(t, trail, "personal-value")

		had, waits := owner.submitNamed("had", usesToken), owner.submitNamed("waits", usesToken)
		assert.Equal(t, "personal-value", r.tokenOf(had))
		assert.Equal(t, "the-projects", r.tokenOf(other.submitNamed("others", usesToken)))

		r.admin.must(204, "DELETE V/users/user-1", "")
		namesake := r.user("user-1", api.RoleUser)
		listed, err = namesake.project().PersonalSecrets(ctx)
		require.NoError(t, err)
		assert.Empty(t, listed)
		namesake.setToken("the-namesakes")
		assert.Equal(t, "the-projects", r.tokenOf(waits))
		namesake.keptOut("had")
	})
}

func TestARunThatUsesAPersonalSecretIsPrivate(t *testing.T) {
	inEachRig(t, func(t *testing.T, r *rig, owner client) {
		ctx, other := t.Context(), r.user("user-2", api.RoleUser)
		earlier, train := owner.submitNamed("earlier", usesToken), owner.submitNamed("train", usesToken)
		own, others := owner.submitNamed("own", task+"inputs: [train]\n"), other.submitNamed("others", task+"inputs: [train]\n")
		r.finish(api.Run{ID: earlier.ID})
		r.admin.must(200, "GET P/runs/train/outputs", "")

		owner.setToken("personal-value")
		r.admin.keptOut("train")
		r.admin.keptOut("own")
		other.refused(403, "GET P/runs/train/outputs", "", "only user-1")
		other.must(200, "GET P/runs/earlier/outputs", "")
		other.must(201, "POST P/runs", task+"depends_on: [train]\n")
		assert.Contains(t, r.admin.browser().must(200, "GET /runs/train", "").text, "uses a personal secret")
		owner.must(200, "GET P/runs/train/outputs", "")
		owner.must(200, "PUT P/runs/train", usesToken)

		r.tokenOf(train)
		r.finish(api.Run{ID: train.ID})
		require.NoError(t, owner.project().DeletePersonalSecret(ctx, "TOKEN"))
		r.admin.keptOut("train")
		require.ErrorContains(t, r.store.HandOutInputs(ctx, others), "only user-1")
		require.NoError(t, r.store.HandOutInputs(ctx, own))
		r.finish(api.Run{ID: own.ID})
		r.admin.keptOut("own")
	})
}

func TestASweepIsPrivateWithItsPoints(t *testing.T) {
	inEachRig(t, func(t *testing.T, r *rig, owner client) {
		owner.setToken("personal-value")
		sweep := owner.submitNamed("grid", usesToken+"sweep: {count: 2}\n")
		r.admin.keptOut("grid")
		point := store.Run{ID: "2", Project: "main", Name: "grid-0", User: "user-1", SweepID: sweep.ID, Status: api.RunDone, SubmittedAt: sweep.SubmittedAt}
		r.database.Seed(t, storetest.Rows{Runs: []store.Run{point}})
		revision, err := r.store.LatestRevision(t.Context(), sweep.ID)
		require.NoError(t, err)
		secrets, err := r.store.HandOutSecrets(t.Context(), point, revision.Config)
		require.NoError(t, err)
		assert.Equal(t, "personal-value", secrets["TOKEN"])
		require.NoError(t, owner.project().DeletePersonalSecret(t.Context(), "TOKEN"))
		r.admin.keptOut("grid")
		r.admin.keptOut("grid-0")
	})
}

func TestAnAdminsUpdateNeverReachesAPersonalSecret(t *testing.T) {
	inEachRig(t, func(t *testing.T, r *rig, owner client) {
		updated := owner.submitNamed("updated", usesToken)
		owner.submitNamed("plain", task)
		r.admin.must(200, "PUT P/runs/updated", usesToken)
		owner.setToken("personal-value")
		assert.Equal(t, "the-projects", r.tokenOf(updated))
		owner.refused(409, "PUT P/runs/updated", usesToken, "submit it again")
		r.admin.refused(403, "PUT P/runs/plain", usesToken, "a personal secret of user-1")
	})
}

func TestWhoMayGroupCostsHow(t *testing.T) {
	r := newRig(t)
	admin := r.user("user-1", api.RoleAdmin).project()
	for by, want := range map[api.CostGroup]refusal.Kind{"tag:team": 0, "project": refusal.Forbidden, "tag:": refusal.Invalid, "tag:a'b": refusal.Invalid, "team": refusal.Invalid} {
		_, err := admin.Cost(t.Context(), by, app.Period{})
		assert.Equal(t, want, refusal.KindOf(err), by)
	}
	cost, err := r.admin.project().Cost(t.Context(), api.CostByProject, app.Period{})
	require.NoError(t, err)
	assert.Equal(t, "main", cost.Items[0].Name)
	assert.Equal(t, refusal.Forbidden, refusal.KindOf(admin.Drain(t.Context(), "vision/lab", api.InstanceRequest{})))
}
