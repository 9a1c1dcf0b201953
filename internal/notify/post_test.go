package notify

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/store"
)

func TestAFailureNamesItsCauseAndNoPartOfTheURL(t *testing.T) {
	routes := http.NewServeMux()
	routes.Handle("/moved", http.RedirectHandler("/elsewhere", http.StatusTemporaryRedirect))
	routes.HandleFunc("/elsewhere", func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") })
	routes.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) { http.Error(w, r.URL.String(), http.StatusForbidden) })
	routes.HandleFunc("/drop", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	routes.HandleFunc("/garble", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Length", "0")
		w.Header().Add("Content-Length", r.URL.String())
	})
	plain, secure := httptest.NewServer(routes), httptest.NewUnstartedServer(routes)
	defer plain.Close()
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer secure.Close()

	for url, want := range map[string]string{
		plain.URL + "/moved":  "it answered 307 Temporary Redirect, and redirects are not followed",
		plain.URL + "/echo":   "it answered 403 Forbidden",
		plain.URL + "/drop":   "it closed the connection without an answer",
		plain.URL + "/garble": "the request got no valid HTTP answer",
		secure.URL:            "its certificate is untrusted, expired or for another host",
		strings.Replace(plain.URL, "http", "https", 1): "http: server gave HTTP response to HTTPS client",
	} {
		_, err := new(Sender).post(t.Context(), store.Delivery{URL: url + "?key=hunter2"})
		assert.EqualError(t, err, want, url)
	}

	unresolved := Sender{Transport: &http.Transport{DialContext: func(_ context.Context, _, address string) (net.Conn, error) {
		return nil, &net.DNSError{Err: "no such host", Name: address}
	}}}
	_, err := unresolved.post(t.Context(), store.Delivery{URL: "https://hunter2.invalid"})
	assert.EqualError(t, err, "its host name could not be resolved")

	require.NoError(t, secure.Listener.Close())
	_, err = new(Sender).post(t.Context(), store.Delivery{URL: secure.URL})
	assert.EqualError(t, err, "connection refused")
}

func TestALoginInTheURLIsBasicAuthentication(t *testing.T) {
	rc := newReceiver(func(_ http.ResponseWriter, r *http.Request, _ int) {
		user, password, _ := r.BasicAuth()
		assert.Equal(t, []string{"berth", "p@ss"}, []string{user, password})
	})
	_, err := (&Sender{Transport: rc}).post(t.Context(), store.Delivery{URL: "http://berth:p%40ss@127.0.0.1/"})
	require.NoError(t, err)
	require.Len(t, rc.requests, 1)
}
