package lambda

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/cloud/rest"
)

// oneInstance is an account whose only instance has this status, or is gone if it is empty.
type oneInstance struct{ status string }

func (o *oneInstance) RoundTrip(request *http.Request) (*http.Response, error) {
	reply, row := httptest.NewRecorder(), fmt.Sprintf(`{"id": "1", "name": "berth-1", "status": %q, "ip": "127.0.0.1"}`, o.status)
	switch listing := strings.HasSuffix(request.URL.Path, "/instances"); {
	case listing && o.status == "":
		_, _ = reply.WriteString(`{"data": []}`)
	case listing:
		_, _ = reply.WriteString(`{"data": [` + row + `]}`)
	case o.status == "":
		reply.WriteHeader(http.StatusNotFound)
		_, _ = reply.WriteString(`{"error": {"code": "global/object-does-not-exist"}}`)
	default:
		_, _ = reply.WriteString(`{"data": ` + row + `}`)
	}
	return reply.Result(), nil
}

func TestAMachineFailsOnceItHasStayedUnhealthy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		account := &oneInstance{}
		b := New(rest.Options{Endpoint: "http://127.0.0.1:0", Transport: account})
		for i, step := range []struct {
			after  time.Duration
			status string
			want   backend.State
		}{
			{0, "unhealthy", backend.Booting},
			{4 * time.Minute, "unhealthy", backend.Booting},
			{0, "active", backend.Running},
			{4 * time.Minute, "unhealthy", backend.Booting},
			{4 * time.Minute, "unhealthy", backend.Booting},
			{time.Minute, "unhealthy", backend.Failed},
		} {
			time.Sleep(step.after)
			account.status = step.status
			got, err := b.Get(t.Context(), backend.Ref{ID: "1"})
			require.NoError(t, err)
			assert.Equal(t, step.want, got.State, "step %d", i)
			listed, err := b.List(t.Context(), backend.Filter{Name: "berth-1"})
			require.NoError(t, err)
			assert.Equal(t, []backend.Machine{got}, listed, "step %d", i)
		}

		account.status = "" // ended by Lambda, so Berth never asks for that
		_, err := b.List(t.Context(), backend.Filter{Name: "berth-other"})
		require.NoError(t, err)
		for id := range b.unhealthySince.Range {
			t.Errorf("instance %s is gone, and still remembered", id)
		}
	})
}
