package web

import (
	"html"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/spec"
)

const privateService = `type: service
name: private
port: 8000
commands: [serve]
image: example.com/app
env: {KEPT: private-1, CHANGED: private-2, REMOVED: private-3}
registry_auth: {username: me, password: private-4}
probes: [{type: http, url: /up, headers: [{name: Authorization, value: private-5}]}]
repos: [{url: "https://me:private-6@example.com/code.git"}]
`

func (r *rig) storedConfig(run api.Run) *spec.Run {
	revision, err := r.store.LatestRevision(r.t.Context(), run.ID)
	require.NoError(r.t, err)
	return revision.Config
}

// finish frees a run's name.
func (r *rig) finish(run api.Run) {
	db := r.database.SQL(r.t)
	_, err := db.Exec(db.Rebind(`UPDATE runs SET status = 'done', finished_at = 1 WHERE id = ?`), run.ID)
	require.NoError(r.t, err)
}

func TestResubmittingCarriesPrivateValuesForTheirOwnerAlone(t *testing.T) {
	r := newRig(t)
	owner := r.user("user-1", api.RoleUser)
	first := decoded[api.Run](owner.must(201, "POST P/runs", privateService))
	owner.must(200, "PATCH P/runs/private", `{"priority": 70}`)
	r.finish(first)
	from := "?from=" + first.ID

	t.Run("unchanged, at its present priority", func(t *testing.T) {
		reply := owner.must(201, "POST P/runs"+from, "")
		assert.NotContains(t, reply.text, "private-")
		want, again := r.storedConfig(first), decoded[api.Run](reply)
		want.Priority = 70
		assert.Equal(t, want, r.storedConfig(again))
		r.finish(again)
	})

	t.Run("what is changed stays changed", func(t *testing.T) {
		edited := strings.NewReplacer(`"CHANGED":null`, `"CHANGED":"new"`, `,"REMOVED":null`, "", "code.git", "other.git").Replace(string(first.Config))
		again := decoded[api.Run](owner.must(201, "POST P/runs"+from, edited))
		config := r.storedConfig(again)
		assert.Equal(t, spec.Env{"KEPT": new("private-1"), "CHANGED": new("new")}, config.Env)
		assert.Equal(t, "https://example.com/other.git", config.Repos[0].URL)
		r.finish(again)
		owner.refused(400, "POST P/runs"+from, strings.Replace(edited, `"username":"me"`, `"username":"other"`, 1), "password is missing")
	})

	t.Run("the form", func(t *testing.T) {
		browser := owner.browser()
		page := browser.must(200, "GET /runs/new"+from, "").text
		assert.NotContains(t, page, "private-")
		assert.Contains(t, page, "priority: 70")
		assert.Contains(t, html.UnescapeString(page), "CHANGED, KEPT, REMOVED, the registry's password, the probe's header Authorization, "+
			"the credentials in the URL https://example.com/code.git")
		form := url.Values{"from": {first.ID}, "yaml": {string(first.Config)}}.Encode()
		assert.NotContains(t, browser.must(200, "POST /runs/new/check", form).text, "private-")
		browser.must(303, "POST /runs/new", form)
		again := decoded[api.Run](owner.must(200, "GET P/runs/private", ""))
		assert.NotEqual(t, first.ID, again.ID)
		assert.Equal(t, r.storedConfig(first), r.storedConfig(again))
		r.finish(again)
	})

	r.admin.must(204, "DELETE V/users/user-1", "")
	for who, other := range map[string]client{"an admin": r.admin, "a user": r.user("user-2", api.RoleUser), "a namesake": r.user("user-1", api.RoleUser)} {
		var paths []string
		for _, problem := range other.refused(400, "POST P/runs"+from, "", "only user-1").Errors {
			paths = append(paths, problem.Path)
		}
		assert.Equal(t, []string{"env.CHANGED", "env.KEPT", "env.REMOVED", "registry_auth.password", "probes[0].headers[0]", "repos[0].url"}, paths, who)
	}
}
