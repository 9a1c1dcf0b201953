package proxy

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/berth-run/berth/internal/store"
)

func TestRedirectsStayUnderTheService(t *testing.T) {
	for location, want := range map[string]string{
		"/login?next=%2F#top":      "/p/site/login?next=%2F#top",
		"http://berth.test/a%2Fb":  "/p/site/a%2Fb",
		"/p/site-2/":               "/p/site/p/site-2/",
		"/p/site":                  "/p/site",
		"/p/site/knows-its-prefix": "/p/site/knows-its-prefix",
		"relative":                 "relative",
		"//elsewhere.test/":        "//elsewhere.test/",
		"https://elsewhere.test/":  "https://elsewhere.test/",
	} {
		header := http.Header{"Location": {location}}
		keepUnder("/p/site", "berth.test", header)
		assert.Equal(t, want, header.Get("Location"))
	}
}

func TestRedirectsBehindALoadBalancerKeepToHTTPS(t *testing.T) {
	for _, c := range []struct{ proto, location, want string }{
		{"https", "http://berth.test/a%2Fb?c#d", "https://berth.test/a%2Fb?c#d"},
		{"https", "http://berth.test:8080/", "http://berth.test:8080/"},
		{"https", "http://elsewhere.test/", "http://elsewhere.test/"},
		{"", "http://berth.test/", "http://berth.test/"},
	} {
		header := http.Header{"Location": {c.location}}
		keepSecure(&http.Request{Host: "berth.test", Header: http.Header{"X-Forwarded-Proto": {c.proto}}}, header)
		assert.Equal(t, c.want, header.Get("Location"))
	}
}

func TestTheLeastBusyReplicaIsChosenAndEqualsTakeTurns(t *testing.T) {
	a, busy, b := &replica{port: 1, inFlight: 1}, &replica{port: 2, inFlight: 2}, &replica{port: 3, inFlight: 1, failedAt: time.Now().Add(-avoidFor)}
	down := &replica{port: 4, failedAt: time.Now()}
	all := []*replica{down, a, busy, b}
	for turn, want := range []*replica{a, b, a} {
		assert.Same(t, want, leastBusy(all, uint64(turn), func(*replica) bool { return true }))
	}
	assert.Same(t, busy, leastBusy(all, 0, func(r *replica) bool { return r != a && r != b }))
	assert.Same(t, down, leastBusy(all, 0, func(r *replica) bool { return r == down }))
	assert.Nil(t, leastBusy(all, 0, func(*replica) bool { return false }))
}

func TestCookiesStayOnTheServicesHost(t *testing.T) {
	header := http.Header{"Clear-Site-Data": {`"cookies"`}, "Set-Cookie": {
		"a=1; Path=/; DOMAIN =example.com; HttpOnly", "berth_grant=x", "__Host-berth_session=x; Secure", "=berth_session=x", `b="2"`,
	}}
	confine(header, false, true)
	assert.Equal(t, http.Header{"Set-Cookie": {"a=1; Path=/; HttpOnly", `b="2"`}, "X-Accel-Buffering": {"no"}}, header)
}

func TestEachOriginNamesOneService(t *testing.T) {
	const id = "0123456789abcdef"
	origins := Origins{Domain: "apps.test", Berth: url.URL{Scheme: "https", Host: "my--berth.apps.test:8443"}}
	for _, c := range []struct{ run, project, label string }{
		{"chat", "main", "chat--main"}, {"a-b", "c-d", "a-b--c-d"}, {"a--b", "cc", id}, {"aa", "b--c", id}, {"aa-", "bb", id}, {"aa", "bb-", id},
		{"xn", "main", id}, {strings.Repeat("a", 40), strings.Repeat("b", 22), id},
	} {
		origin := origins.Of(&Service{run: store.Run{ID: id, Name: c.run, Project: c.project}})
		assert.Equal(t, "https://"+c.label+".apps.test:8443", origin)
		if c.label == id {
			c.project, c.run = "", id
		}
		project, run, found := origins.Find(strings.ToUpper(strings.TrimPrefix(origin, "https://")))
		assert.Equal(t, []string{c.project, c.run}, []string{project, run})
		assert.True(t, found)
	}
	for _, host := range []string{"my--berth.apps.test", "apps.test", "www.apps.test", "x.a--b.apps.test", "a--b.xapps.test", "a--.apps.test"} {
		_, _, found := origins.Find(host)
		assert.False(t, found, host)
	}
}
