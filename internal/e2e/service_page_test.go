package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit/berthtest"
)

// useTheSession reads as the user and creates a user, and says what it could do.
const useTheSession = `(async () => {
	const who = await fetch('/api/v1/whoami', {credentials: 'include'}).then(r => r.json()).then(me => me.user, () => 'nobody');
	await fetch('/api/v1/users', {method: 'POST', mode: 'no-cors', credentials: 'include', body: '{"name":"by-page"}'}).catch(() => {});
	return self.origin + ' ' + who;
})()`

func TestAServicesPageCannotActAsTheUser(t *testing.T) {
	t.Parallel()
	b := openTab(t)
	r := berthtest.Start(t, berthtest.Options{LocalBlocks: 1})
	r.Submit(siteService(t, r, "site", "1"))
	awaitReplicas(r, "site", 1, 1)
	var link api.SignInLink
	r.API("POST", "/api/v1/signin-links", nil, &link)

	visit := func(path, script string) string {
		b.visit(r.URL + path)
		return b.run(script)
	}
	visit(link.Path, "''")
	assert.Equal(t, "its script ran", visit(sitePath("site")+"page", "document.title"))
	assert.Equal(t, "null nobody", visit(sitePath("site")+"page", useTheSession))
	assert.NotContains(t, r.CLI("user", "list"), "by-page")

	assert.Equal(t, r.URL+" admin", visit("/", useTheSession), "the same script works on a page of Berth's own")
	assert.Contains(t, r.CLI("user", "list"), "by-page")
}
