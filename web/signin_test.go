package web

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
)

func TestTheSessionCookie(t *testing.T) {
	r := newRig(t)
	form := r.nobody().with("Origin", r.url)
	cookie := form.must(303, "POST /signin", "token="+adminToken).Cookies()[0]
	assert.True(t, cookie.HttpOnly)
	assert.Equal(t, http.SameSiteLaxMode, cookie.SameSite)
	assert.False(t, cookie.Secure)
	assert.NotContains(t, cookie.Value, adminToken)
	assert.True(t, form.with("X-Forwarded-Proto", "https").must(303, "POST /signin", "token="+adminToken).Cookies()[0].Secure)

	browser := form.with("Cookie", cookie.Name+"="+cookie.Value)
	assert.Equal(t, "admin", decoded[api.Whoami](browser.must(200, "GET V/whoami", "")).User)
	assert.Negative(t, browser.must(303, "POST /signout", "").Cookies()[0].MaxAge)
	browser.refused(401, "GET V/whoami", "", "sign in again")
	r.admin.must(200, "GET V/whoami", "")
}

func TestEachKindOfTokenWorksOnlyInItsPlace(t *testing.T) {
	r := newRig(t)
	link := decoded[api.SignInLink](r.admin.must(201, "POST V/signin-links", ""))
	code := strings.TrimPrefix(link.Path, "/signin?code=")
	_, session, _ := strings.Cut(r.admin.browser().header.Get("Cookie"), "=")

	r.withToken(code).must(401, "GET V/whoami", "")
	r.withToken(session).must(401, "GET V/whoami", "")
	r.nobody().with("Cookie", "berth_session="+code).must(401, "GET V/whoami", "")
	r.nobody().with("Cookie", "berth_session="+adminToken).must(401, "GET V/whoami", "")
	r.nobody().must(401, "GET /signin?code="+adminToken, "")

	r.nobody().must(303, "GET "+link.Path, "")
	assert.Contains(t, r.nobody().must(401, "GET "+link.Path, "").text, "has been used")
}

func TestALinkAsksBeforeItChangesWhoIsSignedIn(t *testing.T) {
	r := newRig(t)
	guest, admin := r.user("guest", api.RoleUser), r.admin.browser()
	newLink := func() string { return decoded[api.SignInLink](guest.must(201, "POST V/signin-links", "")).Path }
	for name, browser := range map[string]client{
		"another user's browser":   admin.with("Sec-Fetch-Site", "none"),
		"the same over plain HTTP": admin.with("Sec-Fetch-Site", ""),
		"from another site":        r.nobody().with("Sec-Fetch-Site", "cross-site"),
		"from another port":        r.nobody().with("Sec-Fetch-Site", "same-site"),
	} {
		link := newLink()
		code := strings.TrimPrefix(link, "/signin?code=")
		asked := browser.must(200, "GET "+link+"&next=/queue", "")
		assert.Empty(t, asked.Cookies(), name)
		for _, shown := range []string{"Sign in as guest?", `name="code" value="` + code + `"`, `name="next" value="/queue"`} {
			assert.Contains(t, asked.text, shown, name)
		}
		assert.Empty(t, browser.with("Sec-Fetch-Site", "cross-site").must(403, "POST /signin", "code="+code).Cookies(), name)

		confirming := browser.with("Sec-Fetch-Site", "same-origin")
		confirmed := confirming.must(303, "POST /signin", "next=/queue&code="+code)
		assert.Equal(t, "/queue", confirmed.Header.Get("Location"), name)
		session := r.nobody().with("Cookie", api.SessionCookie+"="+confirmed.Cookies()[0].Value)
		assert.Equal(t, "guest", decoded[api.Whoami](session.must(200, "GET V/whoami", "")).User, name)
		confirming.must(401, "POST /signin", "code="+code)
	}
	for name, browser := range map[string]client{
		"nobody's browser": r.nobody(), "the user's own": guest.browser(), "one whose session has ended": r.nobody().with("Cookie", "berth_session=old"),
	} {
		assert.NotEmpty(t, browser.with("Sec-Fetch-Site", "none").must(303, "GET "+newLink(), "").Cookies(), name)
	}
}

func TestRevokingATokenEndsWhatCameFromIt(t *testing.T) {
	r := newRig(t)
	first := r.user("guest", api.RoleViewer)
	second := decoded[api.Token](first.must(201, "POST V/users/guest/tokens", `{"name":"laptop"}`))
	laptop := r.withToken(second.Token)
	browser := laptop.browser()
	anotherBrowser := browser.browser()

	listed := first.must(200, "GET V/users/guest/tokens", "")
	assert.Len(t, decoded[api.List[api.Token]](listed).Items, 2)
	assert.NotContains(t, listed.text, second.Token)

	first.must(204, "DELETE V/users/guest/tokens/"+second.ID, "")
	for _, c := range []client{laptop, browser, anotherBrowser} {
		c.must(401, "GET P/runs", "")
	}
	first.must(200, "GET P/runs", "")
	r.admin.must(204, "DELETE V/users/guest", "")
	first.must(401, "GET P/runs", "")
}

func TestATokenThatExpiresCannotBeTradedForOneThatDoesNot(t *testing.T) {
	r := newRig(t)
	r.user("guest", "")
	brief := decoded[api.Token](r.admin.must(201, "POST V/users/guest/tokens", `{"expires_in":3600}`))
	assert.WithinDuration(t, time.Now().Add(time.Hour), brief.ExpiresAt, time.Minute)
	for _, c := range []client{r.withToken(brief.Token), r.withToken(brief.Token).browser()} {
		assert.Equal(t, brief.ExpiresAt, decoded[api.Token](c.must(201, "POST V/users/guest/tokens", "")).ExpiresAt)
	}
}

func TestTheBuiltInAdminCannotBeLockedOut(t *testing.T) {
	r := newRig(t)
	id := decoded[api.List[api.Token]](r.admin.must(200, "GET V/users/admin/tokens", "")).Items[0].ID
	r.admin.refused(409, "DELETE V/users/admin", "", "--admin-token")
	r.admin.refused(409, "PATCH V/users/admin", `{"admin":false}`, "--admin-token")
	r.admin.refused(409, "DELETE V/users/admin/tokens/"+id, "", "--admin-token")
}

func TestFailedSignInsAreLimited(t *testing.T) {
	r := newRig(t)
	form := r.nobody().with("Origin", r.url)
	for range 5 {
		form.must(401, "POST /signin", "token=wrong")
		assert.NotEmpty(t, r.withToken("wrong").must(401, "GET V/whoami", "").Header.Get("WWW-Authenticate"))
	}
	var limited reply
	for range 5 { // a slow machine may have earned a few tries back
		limited = r.withToken("wrong").with("X-Forwarded-For", "192.0.2.1").send("GET V/whoami", "")
	}
	require.Equal(t, 429, limited.StatusCode)
	assert.Equal(t, "6", limited.Header.Get("Retry-After"))
}

func TestSomebodyElsesFailuresLockNobodyOut(t *testing.T) {
	r := newRig(t)
	colleague := r.user("colleague", api.RoleViewer)
	for range 20 {
		r.withToken("wrong").send("GET V/whoami", "")
	}
	colleague.must(200, "GET P/runs", "")
	colleague.browser().must(200, "GET P/runs", "")
	r.admin.must(200, "GET P/runs", "")
}

func TestTemporalUIGetsNoCredentials(t *testing.T) {
	r := newRig(t)
	browser := r.admin.browser()
	browser = browser.with("Cookie", "_csrf=kept; "+browser.header.Get("Cookie")+"; berth_project=main")
	for _, c := range []client{browser, browser.with("Authorization", "Bearer "+adminToken)} {
		passed := decoded[http.Header](c.must(200, "GET /temporal/api/v1/namespaces", ""))
		assert.Equal(t, []string{"_csrf=kept"}, passed.Values("Cookie"))
		assert.Empty(t, passed.Values("Authorization"))
	}
	location := r.nobody().with("Accept", "text/html").must(303, "GET /temporal/namespaces?a=b", "").Header.Get("Location")
	assert.Equal(t, "/signin?next=%2Ftemporal%2Fnamespaces%3Fa%3Db", location)
}

func TestRepliesCarryTheProtectiveHeaders(t *testing.T) {
	r := newRig(t)
	for _, line := range []string{"GET /", "GET /signin", "GET P/runs/theirs/logs", "GET P/runs/missing", "GET /nowhere"} {
		header := r.admin.send(line, "").Header
		assert.Contains(t, header.Get("Content-Security-Policy"), "default-src 'self'", line)
		assert.NotContains(t, header.Get("Content-Security-Policy"), "unsafe", line)
		assert.Equal(t, "nosniff", header.Get("X-Content-Type-Options"), line)
		assert.Equal(t, "no-store", header.Get("Cache-Control"), line)
	}
}
