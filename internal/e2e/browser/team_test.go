package browser

import (
	"net/http"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit/berthtest"
)

func TestBrowserTeam(t *testing.T) {
	t.Parallel()
	const markup = `<img id="made" src="x">`
	r := berthtest.Start(t, berthtest.Options{})
	r.Lab(2)
	r.Submit(berthtest.Task("a-run-whose-name-is-as-long-as-they-get-1", "echo '"+markup+"'", r.Gate("never")))
	run := r.Reach("a-run-whose-name-is-as-long-as-they-get-1", api.RunRunning)
	browser := startChromium(t, r)
	var link api.SignInLink
	r.API(http.MethodPost, "/api/v1/signin-links", nil, &link)
	browser.open(link.Path)
	browser.see("h1", "Runs")

	t.Run("a secret is set, never shown, and deleted", func(t *testing.T) {
		w := browser.in(t)
		w.open("/secrets")
		w.fill("#secret", "not a name")
		w.fill("#value", "some\nwords")
		w.follow("#set-secret button")
		w.see("#failure", "not a name")
		w.fill("#secret", "KEY")
		w.fill("#value", "some\nwords")
		w.follow("#set-secret button")
		w.lists("#secrets .name", "KEY")
		require.NotContains(t, inPage[string](w, "document.documentElement.outerHTML"), "words")
		r.For(t).Submit(berthtest.Task("reader", `echo "${#KEY}"`).With("env", []string{"KEY=${{ secrets.KEY }}"}))
		r.For(t).Reach("reader", api.RunDone)
		require.Equal(t, "10\n", r.For(t).Logs("reader"), "the browser's CRLF is not part of the value")
		w.follow("#secret-KEY button")
		w.see("#secrets", "No secrets yet")
	})

	t.Run("a token is shown once and revoked, and text stays text", func(t *testing.T) {
		w := browser.in(t)
		w.open("/tokens")
		w.fill("#name", markup)
		w.follow("#create-token button")
		w.see("#tokens", markup)
		holder := r.For(t).User(inPage[string](w, jsElement("#new-token code")+".textContent"))
		require.Equal(t, http.StatusOK, holder.Send(http.MethodGet, "runs", nil).Status)
		w.do(chromedp.Reload())
		require.False(t, inPage[bool](w, "Boolean("+jsElement("#new-token, #made")+")"))
		w.follow(`#tokens [aria-label*="made"]`)
		require.Equal(t, http.StatusUnauthorized, holder.Send(http.MethodGet, "runs", nil).Status)
		w.open("/runs/" + run.ID)
		w.lists(".log-screen div", markup)
	})

	t.Run("every page fits a phone, in both themes", func(t *testing.T) {
		w := browser.in(t).another()
		w.do(chromedp.EmulateViewport(360, 740))
		for _, path := range []string{"/", "/queue", "/runs/new", "/runs/" + run.ID, "/fleets", "/timeline", "/offers", "/costs", "/secrets", "/members", "/audit", "/tokens"} {
			w.open(path)
			w.await(jsElement("main h1") + " && document.body.dataset.stream")
			require.LessOrEqual(t, inPage[int](w, "document.documentElement.scrollWidth"), 360, path)
			require.Empty(t, inPage[[]string](w, `[...document.querySelectorAll("input, select, textarea")]
				.filter((e) => e.checkVisibility() && !e.labels.length && !e.ariaLabel).map((e) => e.name)`), "controls without a label on %s", path)
		}
		const background = "getComputedStyle(document.body).backgroundColor"
		devtools(w, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: "dark"}}})
		dark := inPage[string](w, background)
		w.press("#account summary")
		w.press("#theme")
		w.open("/")
		require.NotEqual(t, dark, inPage[string](w, background), "the choice outlasts the page")
		w.do(chromedp.KeyEvent(kb.Tab), chromedp.KeyEvent(kb.Enter))
		w.await(`document.activeElement.id === "main"`)
	})

	t.Run("a project is created and switched to", func(t *testing.T) {
		w := browser.in(t)
		w.open("/members")
		w.fill("#project-name", "research")
		w.follow("#project-name")
		w.open("/")
		w.see("#projects summary", "research")
		w.see("#runs", "No runs yet")
		w.press("#projects summary")
		w.follow(`#projects [href$="=main"]`)
		w.see("#runs", run.Name)
	})

	t.Run("a new user has only their own rights, until they lose those", func(t *testing.T) {
		w, r := browser.in(t), r.For(t)
		w.open("/members?project=main")
		w.fill("#user", "user-1")
		w.follow("#user")
		w.lists("#members .name", "user-1")
		token := inPage[string](w, jsElement("#new-token code")+".textContent")
		w.open("/audit")
		w.see("#audit", "member.set")
		w.press("#account summary")
		w.follow("#account form button")
		w.open("/runs/" + run.ID)
		w.signIn(token)
		w.lists("#run-actions > :not(input)", "Resubmit")
		r.API(http.MethodPut, "members/user-1", api.MemberRequest{Role: api.RoleViewer}, nil)
		w.lists("#run-actions > :not(input)")
		r.API(http.MethodDelete, "/api/v1/users/user-1", nil, nil)
		w.see("h1", "Sign in")
	})
}
