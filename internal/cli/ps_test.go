package cli

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
)

func TestAFloodOfSubmissionsHidesNoRunningRun(t *testing.T) {
	// Newest first: the two that run are the newest and the oldest of 500.
	all := make([]api.Run, 500)
	for i := range all {
		all[i] = api.Run{ID: strconv.Itoa(i), Status: api.RunPending}
	}
	all[0].Status, all[499].Status = api.RunRunning, api.RunRunning
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var page api.Page[api.Run]
		for _, run := range all {
			if status := r.FormValue("status"); status == "active" || strings.Contains(status, string(run.Status)) {
				page.Items = append(page.Items, run)
			}
		}
		if limit, _ := strconv.Atoi(r.FormValue("limit")); len(page.Items) > limit {
			page.Items, page.NextCursor = page.Items[:limit], "more"
		}
		assert.NoError(t, json.NewEncoder(w).Encode(page))
	}))
	defer server.Close()

	runs, err := currentRuns(t.Context(), client.New(client.Entry{Name: "main", URL: server.URL}, nil), client.RunFilter{Limit: 100})
	require.NoError(t, err)
	require.Len(t, runs.Items, 100)
	assert.Equal(t, []api.Run{all[0], all[499], all[1], all[2]}, runs.Items[:4])
	assert.NotEmpty(t, runs.NextCursor)
}
