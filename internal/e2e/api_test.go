package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit/berthtest"
)

func TestATeamSharesAFleetThroughTheAPI(t *testing.T) {
	rig := berthtest.Start(t, berthtest.Options{LocalBlocks: 1})
	first, second := rig.AddMember("user-1", api.RoleUser), rig.AddMember("user-2", api.RoleUser)

	first.Submit(berthtest.Task("not-local", "true").With("fleets", []string{"local"}))
	assert.Zero(t, first.Reach("not-local", api.RunFailed).Attempt, "the local fleet is for server admins")

	rig.Lab(2)
	first.Submit(rig.HoldTask("holder").GPUs(2))
	rig.AwaitStarts("holder", 1)
	first.Reach("holder", api.RunRunning)
	second.Submit(berthtest.Task("waiter", "echo my turn").GPUs(1).Queued())
	rig.Until("the waiter to be told who holds its GPUs", func() bool {
		return len(berthtest.Get[api.Why](second, "runs/waiter/why").BlockingRuns) == 1
	})
	lab := berthtest.Get[api.Fleet](second, "fleets/lab").Instances[0]
	assert.Equal(t, []string{"user-1", "user-1"}, []string{lab.Blocks[0].User, lab.Blocks[1].User})
	assert.Contains(t, string(second.Send("GET", "/metrics", nil).Body), `berth_queue_depth{project="main"} 1`)
	expectDescribedReplies(t, rig, map[string]string{
		"runs/holder": "Run", "runs/waiter/why": "Why", "runs/holder/why": "Why", "queue": "Queue", "fleets/lab": "Fleet", "timeline": "Timeline", "cost": "Cost",
	})

	assert.Equal(t, http.StatusForbidden, second.Send("POST", "runs/holder/stop", nil).Status)
	first.API("POST", "runs/holder/stop", api.StopRequest{Abort: true}, nil)
	assert.Equal(t, "my turn\n", string(second.Send("GET", "runs/waiter/logs?follow=true", nil).Body))
	assert.Equal(t, "turn\n", string(second.Send("GET", "runs/waiter/logs?tail=5", nil).Body))
	assert.Equal(t, api.ReasonAbortedByUser, first.Reach("holder", api.RunTerminated).Reason)
	first.API("DELETE", "runs/holder", nil, nil)

	cost := berthtest.Get[api.Cost](rig, "cost?by=user")
	require.Len(t, cost.Items, 2)
	assert.Positive(t, cost.Items[1].Used.GPUHours)
	assert.Positive(t, cost.Idle.GPUHours)
	var trail []string
	for _, entry := range berthtest.Get[api.Page[api.AuditEntry]](rig, "audit?user=user-1").Items {
		trail = append(trail, fmt.Sprint(entry.Action, " ", entry.Target))
	}
	assert.Equal(t, []string{"run.delete holder", "run.abort holder", "run.submit holder", "run.submit not-local"}, trail)
	assert.Contains(t, string(rig.Send("GET", "/metrics", nil).Body), `berth_run_wait_seconds_count{project="main"} 2`)
}

// expectDescribedReplies checks the JSON at each path against a schema of the server's own OpenAPI description.
func expectDescribedReplies(t *testing.T, rig *berthtest.Rig, schemas map[string]string) {
	doc, err := openapi3.NewLoader().LoadFromData(rig.Send("GET", "/api/v1/openapi.json", nil).Body)
	require.NoError(t, err)
	for path, name := range schemas {
		assert.NoError(t, doc.Components.Schemas[name].Value.VisitJSON(berthtest.Get[any](rig, path)), path)
	}
}

func TestRepeatsOfASubmissionMakeOneRun(t *testing.T) {
	rig := berthtest.Start(t, berthtest.Options{LocalBlocks: 1})
	ids := make([]string, 8)
	var group sync.WaitGroup
	for i := range ids {
		group.Go(func() {
			reply, err := rig.Do(berthtest.Request{Method: "POST", Path: "runs", Body: rig.HoldTask("once"), Header: http.Header{"Idempotency-Key": {"key"}}})
			var run api.Run
			if assert.NoError(t, err) && assert.Equal(t, http.StatusCreated, reply.Status) && assert.NoError(t, json.Unmarshal(reply.Body, &run)) {
				ids[i] = run.ID
			}
		})
	}
	group.Wait()
	for _, id := range ids {
		assert.Equal(t, ids[0], id)
	}
	assert.Equal(t, http.StatusConflict, rig.Send("POST", "runs", rig.HoldTask("once")).Status)

	// Each long poll returns a change, so the end is reached in a few.
	rig.Release("once")
	var run api.Run
	for tag, polls := `"none"`, 0; !run.Status.Final(); polls++ {
		require.Less(t, polls, 12)
		reply, err := rig.Do(berthtest.Request{Method: "GET", Path: "runs/once?wait=30", Header: http.Header{"If-None-Match": {tag}}})
		require.NoError(t, err)
		require.Equal(t, http.StatusOK, reply.Status)
		require.NoError(t, json.Unmarshal(reply.Body, &run))
		tag = reply.Header.Get("ETag")
	}
	assert.Equal(t, []string{"once"}, rig.Starts("once"))
}
