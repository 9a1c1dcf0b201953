package client

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/spec"
)

// serve stands for whatever answers at an address: a proxy, another program, or a berthd whose connections break.
func serve(t *testing.T, handler http.HandlerFunc) *Client {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return New(Entry{Name: "main", URL: server.URL, Token: "token"}, nil)
}

func TestLogResumesAtTheByteWhereItBroke(t *testing.T) {
	log := make([]byte, 5000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(log)
	var requests atomic.Int32
	c := serve(t, func(w http.ResponseWriter, r *http.Request) {
		start, _ := strconv.Atoi(r.FormValue("offset"))
		if r.FormValue("tail") != "" {
			start = 1000
		}
		if requests.Add(1) == 2 {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		w.Header().Set(api.HeaderLogOffset, strconv.Itoa(start))
		end := min(start+1777, len(log))
		_, _ = w.Write(log[start:end])
		assert.NoError(t, http.NewResponseController(w).Flush())
		if end < len(log) {
			panic(http.ErrAbortHandler)
		}
	})
	var got bytes.Buffer
	require.NoError(t, c.CopyLog(t.Context(), &got, "run", &LogCursor{Tail: 4000}, true))
	require.Equal(t, log[1000:], got.Bytes())
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("disk full") }

func TestAFailureToWriteTheLogIsNotRetried(t *testing.T) {
	c := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set(api.HeaderLogOffset, "0")
		_, _ = io.WriteString(w, "line")
	})
	require.EqualError(t, c.CopyLog(t.Context(), fullDisk{}, "run", &LogCursor{}, true), "disk full")
}

func TestSubmitRepeatsItsKeyAfterALostReply(t *testing.T) {
	keys := make(chan string, 3)
	c := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if keys <- r.Header.Get("Idempotency-Key"); len(keys) < 3 {
			panic(http.ErrAbortHandler)
		}
		_, _ = io.WriteString(w, `{"name": "train"}`)
	})
	run, err := c.Submit(t.Context(), spec.Config{Run: &spec.Run{}}, "key")
	require.NoError(t, err)
	require.Equal(t, []string{"train", "key", "key", "key"}, []string{run.Name, <-keys, <-keys, <-keys})
}

func TestWrongAddressesAreNamedAsSuch(t *testing.T) {
	for want, handler := range map[string]http.HandlerFunc{
		"redirects to /elsewhere": func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/elsewhere", http.StatusFound) },
		"is not Berth's":          func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>Sign in</html>") },
		"answered 404 Not Found":  http.NotFound,
		"does not accept this":    func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) },
	} {
		err := serve(t, handler).DeleteRun(t.Context(), "train")
		require.ErrorContains(t, err, want)
		require.False(t, Transient(err))
	}
	gone := httptest.NewServer(nil)
	gone.Close()
	_, err := New(Entry{URL: gone.URL}, nil).Whoami(t.Context())
	require.ErrorContains(t, err, "nothing listens at "+gone.URL)
	require.True(t, Transient(err))
}

func TestNamesCannotChangeTheRoute(t *testing.T) {
	require.EqualValues(t, "/api/v1/a%2F..%2Fb%3Fc/%2E%2E?user=x%26limit%3D1", serverRoute("a/../b?c", "..").with("user", "x&limit=1"))
}

func TestQueueJoinsItsPagesAndKeepsWhatIsSaidOfTheWhole(t *testing.T) {
	want := api.Queue{Items: []api.QueueEntry{{Position: 1}, {Position: 2}}, Total: 2, Holds: []api.Hold{{Run: "train"}}, FairShare: true, Pool: "campus"}
	c := serve(t, func(w http.ResponseWriter, r *http.Request) {
		offset, _ := strconv.Atoi(r.FormValue("offset"))
		page := want
		page.Items = want.Items[offset : offset+1]
		assert.NoError(t, json.NewEncoder(w).Encode(page))
	})
	got, err := c.Queue(t.Context(), 0)
	require.NoError(t, err)
	require.Equal(t, want, got)
}
