package e2e

import (
	"context"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit"
	"github.com/berth-run/berth/internal/testkit/berthtest"
)

// tab is one of a Chromium that reaches only the loopback address.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func openTab(t *testing.T, more ...chromedp.ExecAllocatorOption) tab {
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]), chromedp.ExecPath(testkit.Need(t, "chromium", "chromium")),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.WSURLReadTimeout(berthtest.Patience), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP *.localhost 127.0.0.1, MAP localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, cancel := context.WithTimeout(t.Context(), 3*berthtest.Patience)
	t.Cleanup(cancel)
	ctx, closeBrowser := chromedp.NewExecAllocator(ctx, append(options, more...)...)
	t.Cleanup(closeBrowser)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	return tab{t, ctx}
}

func (b tab) run(script string) string {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](script, chromedp.EvalAwaitPromise))
	require.NoError(b.t, err)
	return result
}

// await outlasts the pages that come and go meanwhile.
func (b tab) await(condition string) {
	b.t.Helper()
	var failure error
	if err := berthtest.Poll(condition, func() (met bool) {
		met, failure = chromedp.Run(b.ctx, chromedp.Evaluate[bool]("!!("+condition+")"))
		return failure == nil && met
	}); err != nil {
		b.t.Fatalf("%v (%v), at %s", err, failure, b.run(`location.href + ': ' + document.body?.innerText`))
	}
}

func (b tab) visit(address string) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.ctx, chromedp.Navigate(address)))
}

// signIn fills in Berth's form, to which the tab must be on its way.
func (b tab) signIn(token string) {
	b.await(`document.querySelector('input[name=token]')`)
	b.run(`{ const field = document.querySelector('input[name=token]'); field.value = '` + token + `'; setTimeout(() => field.form.requestSubmit()); '' }`)
}

func originOf(r *berthtest.Rig, name string) string {
	return strings.Replace(r.URL, "127.0.0.1", name+"--main.localhost", 1)
}

// useBerth tries, with the browser's cookies, to read from and to change the server at BERTH and the service at OTHER. It lists what worked.
const useBerth = `(async () => {
	const worked = [], credentials = 'include';
	const attempt = (name, action) => action().then(ok => ok && worked.push(name), () => {});
	const opens = address => new Promise(done => { const s = new WebSocket(address.replace('http', 'ws')); s.onopen = () => done(true); s.onerror = () => done(false) });
	await attempt('read', () => fetch('BERTH/api/v1/whoami', {credentials}).then(r => r.json()).then(me => me.user));
	await attempt('read here', () => fetch('/api/v1/whoami', {credentials}).then(r => r.json()).then(me => me.user));
	await attempt('read Temporal', () => fetch('BERTH/temporal/api/v1/namespaces', {credentials}).then(r => r.ok));
	await attempt('read a service', () => fetch('OTHER/headers?Access-Control-Allow-Credentials=true&Access-Control-Allow-Origin=' + origin, {credentials}).then(r => r.ok));
	await attempt('socket to a service', () => opens('OTHER/socket'));
	await attempt('cookies', async () => document.cookie.includes('berth_'));
	await attempt('frame', () => new Promise(done => {
		const frame = document.body.appendChild(document.createElement('iframe'));
		frame.onload = () => done(frame.contentDocument?.title);
		frame.src = 'BERTH/tokens';
	}));
	for (const server of ['BERTH', '']) {
		await fetch(server + '/api/v1/users', {method: 'POST', mode: 'no-cors', credentials, body: '{"name":"by-page"}'}).catch(() => {});
	}
	await fetch('BERTH/signout', {method: 'POST', mode: 'no-cors', credentials}).catch(() => {});
	document.cookie = 'berth_session=planted; Domain=localhost; Path=/api';
	return worked.join();
})()`

func TestAServicesOwnOrigin(t *testing.T) {
	t.Parallel()
	r := berthtest.New(t, berthtest.Options{LocalBlocks: 2})
	// On localhost, Berth and its services are as close as a browser lets two origins be.
	berth := strings.Replace("http://"+r.Address, "127.0.0.1", "localhost", 1)
	r.Options.Args = []string{"--public-url", berth, "--service-domain", "localhost"}
	r.Start()
	r.Submit(siteService(t, r, "site", "1"))
	r.Submit(siteService(t, r, "other", "2"))
	awaitReplicas(r, "site", 1, 1)
	awaitReplicas(r, "other", 1, 1)
	site, other := originOf(r, "site"), originOf(r, "other")

	t.Run("in a browser", func(t *testing.T) {
		b := openTab(t)
		b.visit(site + "/page?kept=1")
		b.signIn(r.Token)
		b.await(`location.href == '` + site + `/page?kept=1' && document.title == 'its script ran'`)
		assert.Equal(t, "kept by=server HELLO", b.run(`(async () => {
			localStorage.note = 'kept';
			await fetch('/headers?Set-Cookie=by%3Dserver', {method: 'POST'});
			const socket = new WebSocket(origin.replace('http', 'ws') + '/socket');
			socket.onopen = () => socket.send('hello');
			const echo = await new Promise(done => socket.onmessage = message => done(message.data));
			return [localStorage.note, document.cookie.match(/by=\w+/), echo].join(' ');
		})()`))
		assert.NotContains(t, b.run(`fetch('/').then(r => r.text())`), "berth_", "the service sees no grant")

		b.visit(berth + "/runs/site")
		b.await(`document.querySelector('#traffic svg') && document.querySelector('.replicas').textContent == '1/1 ready'`)
		b.visit(berth + "/runs/other")
		b.run(`setTimeout(() => location = document.querySelector('#open-service').href), ''`)
		b.await(`location.href == '` + other + `/' && document.readyState == 'complete'`)
		b.visit(site + "/page")
		b.run(`document.body ??= document.createElement('body'), ''`)
		script := strings.NewReplacer("BERTH", berth, "OTHER", other).Replace(useBerth)
		assert.Empty(t, b.run(script))
		assert.NotContains(t, r.CLI("user", "list"), "by-page")

		b.visit(berth + "/")
		assert.Equal(t, "read,read here,read Temporal", b.run(script), "the same script works on a page of Berth's own")
		assert.Contains(t, r.CLI("user", "list"), "by-page")
		b.visit(site + "/page")
		b.await(`location.href.startsWith('` + berth + `/signin')`) // the script signed out, which ends the grant
	})

	t.Run("a grant is for one service and one browser", func(t *testing.T) {
		send := func(method, address string, header http.Header) http.Response {
			target, err := url.Parse(address)
			require.NoError(t, err)
			request, err := http.NewRequestWithContext(t.Context(), method, r.URL+target.RequestURI(), nil)
			require.NoError(t, err)
			request.Host, request.Header = target.Host, header
			reply, err := r.HTTP.Do(request)
			require.NoError(t, err)
			require.NoError(t, reply.Body.Close())
			return *reply
		}
		cookieOf := func(reply http.Response) http.Header {
			return http.Header{"Cookie": {reply.Cookies()[0].Name + "=" + reply.Cookies()[0].Value}}
		}
		var link api.SignInLink
		r.API("POST", "/api/v1/signin-links", nil, &link)
		session := cookieOf(send("GET", berth+link.Path, http.Header{}))
		asked := send("GET", site+"/", http.Header{"Accept": {"text/html"}})
		code := strings.TrimPrefix(send("GET", asked.Header.Get("Location"), session).Header.Get("Refresh"), "0; url=")
		assert.Equal(t, 403, send("GET", code, http.Header{}).StatusCode)
		assert.Equal(t, 403, send("GET", strings.Replace(code, site, other, 1), cookieOf(asked)).StatusCode)
		grant := cookieOf(send("GET", code, cookieOf(asked)))

		assert.Equal(t, 200, send("GET", site+"/", grant).StatusCode)
		assert.Equal(t, 403, send("POST", site+"/", grant).StatusCode, "it comes from no page of the service's")
		assert.Equal(t, 401, send("GET", other+"/", grant).StatusCode)
		assert.Equal(t, 401, send("GET", berth+"/api/v1/whoami", grant).StatusCode)
		assert.Equal(t, 401, send("GET", site+"/", session).StatusCode)
		assert.Equal(t, 401, send("GET", site+"/", http.Header{"Cookie": {"berth_grant=" + regexp.MustCompile(`code=([^&]+)`).FindStringSubmatch(code)[1]}}).StatusCode)
		assert.Equal(t, 200, send("POST", site+"/", http.Header{"Authorization": {"Bearer " + r.Token}}).StatusCode)
		assert.Equal(t, 401, send("GET", originOf(r, "missing")+"/", http.Header{}).StatusCode)
	})
}
