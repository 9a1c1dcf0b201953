package e2e

import (
	"context"
	"os"
	"slices"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit"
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
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]), chromedp.ExecPath(testkit.Need(t, "chromium", "chromium")),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.WSURLReadTimeout(berthtest.Patience),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-proxy-server", true))
	r := berthtest.Start(t, berthtest.Options{LocalBlocks: 1})
	r.Submit(siteService(t, r, "site", "1"))
	awaitReplicas(r, "site", 1, 1)
	var link api.SignInLink
	r.API("POST", "/api/v1/signin-links", nil, &link)

	ctx, cancel := context.WithTimeout(t.Context(), 2*berthtest.Patience)
	defer cancel()
	ctx, closeBrowser := chromedp.NewExecAllocator(ctx, options...)
	defer closeBrowser()
	ctx, closeTab := chromedp.NewContext(ctx)
	defer closeTab()
	visit := func(path, script string) string {
		require.NoError(t, chromedp.Do(ctx, chromedp.Navigate(r.URL+path)))
		result, err := chromedp.Run(ctx, chromedp.Evaluate[string](script, chromedp.EvalAwaitPromise))
		require.NoError(t, err)
		return result
	}
	visit(link.Path, "''")
	assert.Equal(t, "its script ran", visit(sitePath("site")+"page", "document.title"))
	assert.Equal(t, "null nobody", visit(sitePath("site")+"page", useTheSession))
	assert.NotContains(t, r.CLI("user", "list"), "by-page")

	assert.Equal(t, r.URL+" admin", visit("/", useTheSession), "the same script works on a page of Berth's own")
	assert.Contains(t, r.CLI("user", "list"), "by-page")
}
