package browser

import (
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit/berthtest"
)

func TestBrowserUsersAndTokens(t *testing.T) {
	t.Parallel()
	r := berthtest.Start(t, berthtest.Options{})
	r.AddMember("lead", api.RoleAdmin)
	browser, between := windowThroughRelay(t, r)
	shownToken := func(w *window) string {
		w.await(jsElement("#new-token"))
		return inPage[string](w, jsElement("#new-token code")+".textContent")
	}

	t.Run("a refused form keeps its role, and its error goes with the next edit", func(t *testing.T) {
		w := browser.in(t)
		w.open("/members")
		w.fill("#user", "Not A Name")
		w.await(jsElement("#new-role") + `.value = "viewer"`)
		w.follow("#new-user button")
		w.see("#failure", "Not A Name")
		w.holds("#new-role", "viewer")
		w.holds("#role", "user")
		w.fitsAPhone("members")
		w.fill("#user", "reader")
		w.await("!" + jsElement("#failure"))
		w.follow("#new-user button")
		w.holds("#member-reader select", "viewer")
	})

	t.Run("adding a member again does not change their role", func(t *testing.T) {
		w := browser.in(t)
		w.open("/members")
		w.fill("#member", "lead")
		w.follow("#add-member button")
		w.see("#failure", "already a member")
		w.holds("#member-lead select", "admin")
		w.press("#failure button")
		w.await("!" + jsElement("#failure"))
	})

	t.Run("a double click sends a form once", func(t *testing.T) {
		w := browser.in(t)
		var sent atomic.Int32
		clicked := make(chan struct{}, 1)
		between.intercept(t, "GET /clicked", func(http.ResponseWriter, *http.Request) { clicked <- struct{}{} })
		between.intercept(t, "POST /members/create", func(reply http.ResponseWriter, request *http.Request) {
			if sent.Add(1) == 1 {
				<-clicked
			}
			between.proxy.ServeHTTP(reply, request)
		})
		w.open("/members")
		w.fill("#user", "hasty")
		w.await(`(button => (button.click(), setTimeout(() => (button.click(), fetch("/clicked", { keepalive: true })), 100)))(` + jsElement("#new-user button") + ")")
		require.Equal(t, "hasty", berthtest.Get[api.Whoami](r.For(t).User(shownToken(w)), "/api/v1/whoami").User)
		require.EqualValues(t, 1, sent.Load())
	})

	t.Run("an admin revokes a last token, issues another, and deletes the user", func(t *testing.T) {
		w, r := browser.in(t), r.For(t)
		w.open("/members")
		w.follow("#user-lead a")
		require.Contains(t, inPage[string](w, jsElement("#tokens button")+".dataset.confirm"), "last token of lead")
		w.follow("#tokens button")
		w.see("#tokens", "No tokens")
		w.fill("#name", "replacement")
		w.await(jsElement("#expires_in") + `.value = "0"`)
		w.follow("#create-token button")
		w.see("#new-token", "never expires")
		lead := r.User(shownToken(w))
		require.Equal(t, "lead", berthtest.Get[api.Whoami](lead, "/api/v1/whoami").User)
		w.open("/audit?scope=server")
		w.see("#audit", "replacement (")
		w.fitsAPhone("audit")

		w.open("/members")
		w.follow("#user-lead button")
		w.await("!" + jsElement("#user-lead, #member-lead"))
		require.Equal(t, http.StatusUnauthorized, lead.Send(http.MethodGet, "runs", nil).Status)
	})

	t.Run("a token that expires is not offered Never", func(t *testing.T) {
		w, r := browser.in(t), r.For(t)
		var brief api.Token
		r.API(http.MethodPost, "/api/v1/users/admin/tokens", api.TokenRequest{Name: "brief", ExpiresIn: 40 * 24 * 3600}, &brief)
		w.press("#account summary")
		w.follow("#sign-out button")
		w.open("/tokens")
		w.signIn(brief.Token)
		w.lists("#expires_in option", "In 30 days", "With the token that you signed in with")
		w.fill("#name", "as long as it may")
		w.await(jsElement("#expires_in") + `.value = "0"`)
		w.follow("#create-token button")
		w.await(jsElement("#new-token time") + ".dateTime === " + jsElement("#token-limit time") + ".dateTime")
		w.see("#tokens", brief.ID)
		w.fitsAPhone("tokens")
	})
}
