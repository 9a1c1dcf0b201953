package web

import (
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit/storetest"
)

func TestATypedSecretIsTrimmedAndAShortOneIsFlagged(t *testing.T) {
	r := newRig(t)
	browser := r.admin.browser()
	for name, value := range map[string]string{"TYPED": " token-1\r\n", "LINES": "first\r\nsecond\r\n", "SHORT": "123\r\n"} {
		browser.must(303, "POST /secrets/set", url.Values{"secret": {name}, "value": {value}}.Encode())
	}
	assert.Contains(t, r.admin.must(200, "PUT P/secrets/SENT", `{"value":"ab\n"}`).text, "too short to be masked")
	stored, err := r.store.Secrets(t.Context(), "main")
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"TYPED": "token-1", "LINES": "first\nsecond\n", "SHORT": "123", "SENT": "ab"}, stored)
	assert.Equal(t, 2, strings.Count(browser.must(200, "GET /secrets", "").text, "too short to be masked"))
}

func TestAProjectMadeAgainHasATrailOfItsOwn(t *testing.T) {
	storetest.EachDatabase(t, func(t *testing.T, database storetest.Database) {
		r := newRigOn(t, database)
		r.admin.must(201, "POST V/projects", `{"name":"twice"}`)
		r.admin.must(200, "PUT V/projects/twice/secrets/FORMER", `{"value":"some value"}`)
		r.admin.must(204, "DELETE V/projects/twice", "")
		r.admin.must(201, "POST V/projects", `{"name":"twice"}`)
		trail := decoded[api.Page[api.AuditEntry]](r.admin.must(200, "GET V/projects/twice/audit", "")).Items
		require.Len(t, trail, 1)
		assert.Equal(t, api.Action("project.create"), trail[0].Action)
		assert.Contains(t, r.admin.must(200, "GET V/audit", "").text, "FORMER")
	})
}

func TestATokensLastUseIsCurrent(t *testing.T) {
	r := newRig(t)
	user := r.user("user-1", api.RoleUser)
	_, err := r.database.SQL(t).Exec(`UPDATE tokens SET used_at = ?`, store.At(time.Now().Add(-11*time.Second)))
	require.NoError(t, err)
	before := time.Now().Truncate(time.Microsecond)
	user.must(200, "GET V/whoami", "")
	tokens := decoded[api.List[api.Token]](r.admin.must(200, "GET V/users/user-1/tokens", "")).Items
	assert.False(t, tokens[0].UsedAt.Before(before))
}
