package rest

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/activities/backend"
)

func serving(t *testing.T, speed Speed, status int, header, value string) (*Client, *httptest.Server, *atomic.Int32) {
	var calls atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		w.Header().Set(header, value)
		w.WriteHeader(status)
	}))
	t.Cleanup(server.Close)
	return New(server.URL, Options{Speed: speed}, func(int, []byte) (backend.ErrorKind, string) { return "", "" }), server, &calls
}

var create = Call{Method: http.MethodPost, Path: "/machines", Once: true}

func TestRetryAfterBindsLaterCalls(t *testing.T) {
	client, _, calls := serving(t, 4, http.StatusTooManyRequests, "Retry-After", "300")
	for range 2 {
		_, err := client.Send(t.Context(), create)
		require.ErrorContains(t, err, "rate limit")
		assert.Equal(t, backend.Unavailable, backend.KindOf(err))
	}
	assert.EqualValues(t, 1, calls.Load())
}

func TestARedirectIsNotFollowed(t *testing.T) {
	client, _, calls := serving(t, 1000, http.StatusTemporaryRedirect, "Location", "/elsewhere")
	_, err := client.Send(t.Context(), create)
	assert.Equal(t, backend.Transient, backend.KindOf(err))
	assert.EqualValues(t, 1, calls.Load())
}

func TestARefusedConnectionSentNothing(t *testing.T) {
	client, server, _ := serving(t, 1000, http.StatusOK, "Server", "test")
	server.Close()
	_, err := client.Send(t.Context(), create)
	assert.Equal(t, backend.Unavailable, backend.KindOf(err))
}
