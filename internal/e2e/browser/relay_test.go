package browser

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/testkit/berthtest"
)

// relay is a reverse proxy between the browser and berthd, which a test can make slow or faulty.
type relay struct {
	proxy    *httputil.ReverseProxy
	handlers sync.Map
}

// windowThroughRelay is signedInWindow behind a relay.
func windowThroughRelay(t *testing.T, r *berthtest.Rig) (*window, *relay) {
	t.Helper()
	target, err := url.Parse(r.URL)
	require.NoError(t, err)
	between := &relay{proxy: httputil.NewSingleHostReverseProxy(target)}
	between.proxy.ErrorLog = log.New(io.Discard, "", 0)
	server := httptest.NewServer(between)
	t.Cleanup(server.Close)
	w := startChromium(t, r)
	w.url = server.URL
	w.open("/signin")
	w.signIn(r.Token)
	return w, between
}

func (r *relay) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if handler, ok := r.handlers.Load(request.Method + " " + request.URL.Path); ok {
		handler.(http.HandlerFunc)(w, request)
		return
	}
	r.proxy.ServeHTTP(w, request)
}

// intercept answers a route such as "GET /queue", until the test ends or the function that it returns is called.
func (r *relay) intercept(t *testing.T, route string, handler http.HandlerFunc) (restore func()) {
	r.handlers.Store(route, handler)
	restore = func() { r.handlers.Delete(route) }
	t.Cleanup(restore)
	return restore
}

// hold keeps a route's requests waiting until they are released. arrived is closed at the first.
func (r *relay) hold(t *testing.T, route string) (arrived <-chan struct{}, release func()) {
	first, released := make(chan struct{}), make(chan struct{})
	arrive, release := sync.OnceFunc(func() { close(first) }), sync.OnceFunc(func() { close(released) })
	t.Cleanup(release)
	r.intercept(t, route, func(w http.ResponseWriter, request *http.Request) {
		arrive()
		<-released
		r.proxy.ServeHTTP(w, request)
	})
	return first, release
}
