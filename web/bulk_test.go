package web

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit/storetest"
	"github.com/berth-run/berth/web/internal/app"
)

func (c client) bulk(body string) []api.BulkOutcome {
	return decoded[api.List[api.BulkOutcome]](c.must(200, "POST P/bulk", body)).Items
}

func TestABulkRequestChangesOnlyWhatItMayAndWhatItAppliesTo(t *testing.T) {
	r := newRig(t)
	c := r.user("user-1", api.RoleUser)
	r.database.Seed(t, storetest.Rows{Runs: []store.Run{
		{Name: "waits", User: "user-1", Config: `{"tags":{"team":"a"}}`}, {Name: "held", User: "user-1", Held: true},
		{Name: "ended", User: "user-1", Status: api.RunDone}, {Name: "runs", User: "user-1", Status: api.RunRunning},
	}})
	for body, want := range map[string][]string{
		`{"action":"stop","select":{"glob":"*"}}`:                            {"stop held, abort false", "stop waits, abort false", "stop runs, abort false"},
		`{"action":"abort","select":{"status":"running,done"}}`:              {"stop runs, abort true"},
		`{"action":"delete","select":{"user":"user-1"}}`:                     {"delete ended"},
		`{"action":"delete","select":{"status":"active"}}`:                   nil,
		`{"action":"hold","select":{"glob":"*"}}`:                            {"hold waits true"},
		`{"action":"release","select":{"glob":"*"}}`:                         {"hold held false"},
		`{"action":"priority","priority":0,"select":{"tags":["team=a"]}}`:    {"priority waits 0"},
		`{"action":"stop","select":{"glob":"*"},"dry_run":true}`:             nil,
		`{"action":"stop","select":{"glob":"wait","user":"user-1"}}`:         nil,
		`{"action":"stop","select":{"glob":"h?ld","status":"pending,done"}}`: {"stop held, abort false"},
	} {
		c.bulk(body)
		assert.ElementsMatch(t, want, r.control.take(), body)
	}

	outcomes := c.bulk(`{"action":"stop","select":{"status":"active"}}`)
	assert.Equal(t, "stop runs, abort false", r.control.take()[2], "waiting runs go first")
	require.Len(t, outcomes, 4)
	assert.Equal(t, api.BulkOutcome{
		RunID: theirsID, Name: "theirs", Error: "run theirs belongs to owner: only they or an admin of the project may change it",
	}, outcomes[3])

	r.control.failWith(errors.New("dial db.internal"))
	assert.Contains(t, c.bulk(`{"action":"stop","select":{"glob":"runs"}}`)[0].Error, "the server failed; its log has the cause")

	for body, words := range map[string]string{
		`{"action":"stop"}`: "the selector is empty",
		`{"action":"stop","select":{"status":" ,","tags":[]}}`:       "the selector is empty",
		`{"action":"stop","select":{"tags":"a"}}`:                    "select.tags must be a list",
		`{"action":"stop","select":{"name":"a"}}`:                    `unknown field "name"`,
		`{"action":"kill","select":{"glob":"*"}}`:                    `"kill" is not an action`,
		`{"action":"priority","select":{"glob":"*"}}`:                "give a priority",
		`{"action":"priority","priority":101,"select":{"glob":"*"}}`: "from 0 to 100",
	} {
		c.refused(400, "POST P/bulk", body, words)
	}
}

func TestABulkStopLeavesNothingToStartOnTheBlocksThatItFrees(t *testing.T) {
	r := newRig(t)
	runs := []store.Run{{Name: "try-runs", Status: api.RunRunning}}
	for i := range 20 {
		runs = append(runs, store.Run{Name: fmt.Sprint("try-", i)})
	}
	r.database.Seed(t, storetest.Rows{Runs: append(runs, store.Run{Name: "try-sweep", Status: api.RunRunning, Points: 5})})
	r.admin.bulk(`{"action":"stop","select":{"glob":"try-*"}}`)
	assert.Equal(t, []string{"stop try-sweep, abort false", "stop try-runs, abort false"}, r.control.take()[20:])
}

func TestABulkRequestReachesPastAPage(t *testing.T) {
	r := newRig(t)
	runs := make([]store.Run, app.MaxLimit+1)
	for i := range runs {
		runs[i].Name = fmt.Sprint("many-", i)
	}
	r.database.Seed(t, storetest.Rows{Runs: runs})
	assert.Len(t, r.admin.bulk(`{"action":"stop","select":{"glob":"many-*"}}`), len(runs))
	assert.Len(t, r.control.take(), len(runs))
}

func TestAFailedBulkFormCountsTheRunsThatItOfferedToChange(t *testing.T) {
	r := newRig(t)
	browser := r.user("user-1", api.RoleUser).browser()
	r.database.Seed(t, storetest.Rows{Runs: []store.Run{{Name: "first", User: "user-1"}, {Name: "second", User: "user-1"}}})
	assert.Contains(t, browser.must(200, "GET /bulk?status=active", "").text, "Stop 2 runs")
	r.control.failWith(errors.New("the disk is full"))
	assert.Contains(t, browser.must(409, "POST /bulk/change?status=active", fmt.Sprint("as_of=", time.Now().UnixMicro())).text, "0 of 2 runs were changed")
}
