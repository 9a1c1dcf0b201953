package proxy

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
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

func TestSoundReplicasShareTheTurnsEvenly(t *testing.T) {
	a, down, b := &replica{port: 1}, &replica{port: 2, failedAt: time.Now()}, &replica{port: 3, failedAt: time.Now().Add(-shunFor)}
	for turn, want := range [][]*replica{{a, b, down}, {b, a, down}, {a, b, down}} {
		assert.Equal(t, want, inOrder([]*replica{a, down, b}, uint64(turn)))
	}
}
