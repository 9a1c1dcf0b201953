package web

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit/storetest"
	"github.com/berth-run/berth/spec"
)

// seededPoint has the parameter lr, and results as JSON.
type seededPoint struct{ lr, results string }

// seedSweep stores a running sweep of the user owner, with those points done and one more to come.
func (r *rig) seedSweep(name string, points []seededPoint) {
	sweep := store.Run{
		ID: store.NewID(), Name: name, User: "owner", Status: api.RunRunning, Points: len(points) + 1,
		Config: `{"type":"task","commands":["ls"],"sweep":{"grid":{"lr":["1"]}}}`,
	}
	runs := []store.Run{sweep}
	for i, point := range points {
		run := store.Run{Name: fmt.Sprint(name, "_", i), User: "owner", Status: api.RunDone, SweepID: sweep.ID, PointIndex: i}
		run.Params.V = spec.Params{"lr": point.lr}
		require.NoError(r.t, run.Results.Scan(point.results))
		runs = append(runs, run)
	}
	r.database.Seed(r.t, storetest.Rows{Runs: runs})
	db := r.database.SQL(r.t)
	_, err := db.Exec(db.Rebind(`INSERT INTO sweeps (run_id, started, done) VALUES (?, ?, ?)`), sweep.ID, len(points), len(points))
	require.NoError(r.t, err)
	require.NoError(r.t, db.Close())
}

func TestResultsAreSortedByValue(t *testing.T) {
	storetest.EachDatabase(t, func(t *testing.T, database storetest.Database) {
		r := newRigOn(t, database)
		r.seedSweep("lr", []seededPoint{
			{"0.01", `{"loss": 10}`}, {"1e-4", `{"loss": 9.5}`}, {"auto", ``}, {"3E-3", `{"loss": "NaN"}`},
			{"-1", `{"loss": -2e1}`}, {".5", `{"loss": null, "ok": true}`}, {"1e-2", `{"loss": "1e1"}`},
		})
		r.seedSweep("shared", []seededPoint{{"1", `{"lr": 2}`}, {"2", `{"lr": 1}`}})
		r.seedSweep("early", []seededPoint{{"1", ``}})
		for query, want := range map[string][]int{
			"lr/results":                            {0, 1, 2, 3, 4, 5, 6},
			"lr/results?order=desc&limit=2":         {6, 5},
			"lr/results?sort=loss":                  {4, 1, 0, 6, 3, 2, 5},
			"lr/results?sort=loss&order=desc":       {0, 6, 1, 4, 3, 2, 5},
			"lr/results?sort=loss&offset=1&limit=2": {1, 0},
			"lr/results?sort=loss&offset=99":        nil,
			"lr/results?sort=lr":                    {4, 1, 3, 0, 6, 5, 2},
			"shared/results?sort=lr":                {1, 0},
			"shared/results?sort=params.lr":         {0, 1},
			"early/results?sort=loss":               {0},
		} {
			var got []int
			for _, row := range decoded[api.ResultsTable](r.admin.must(200, "GET P/runs/"+query, "")).Items {
				got = append(got, row.Index)
			}
			assert.Equal(t, want, got, query)
		}
		table := decoded[api.ResultsTable](r.admin.must(200, "GET P/runs/lr/results?limit=1", ""))
		assert.Equal(t, api.ResultsTable{Params: []string{"lr"}, Keys: []string{"loss", "ok"}, Total: 7, Items: []api.ResultsRow{{
			RunID: table.Items[0].RunID, Name: "lr_0", Status: api.RunDone, Params: spec.Params{"lr": "0.01"}, Results: api.Results{"loss": json.RawMessage("10")},
		}}}, table)
		r.admin.refused(400, "GET P/runs/lr/results?sort=los&format=csv", "", `no parameter or result "los": sort by one of index, lr, loss, ok`)
		r.admin.refused(400, "GET P/runs/lr/results?order=up", "", "order must be asc or desc")
		r.admin.refused(400, "GET P/runs/theirs/results", "", "theirs is not a sweep")
	})
}

func TestResultsAsCSVHaveNoFormulaAndNoHeadingTwice(t *testing.T) {
	r := newRig(t)
	r.seedSweep("lr", []seededPoint{
		{"=1+1", `{"lr": -0.5, "status": "@home", "=key": "a,\"b\"\nc", "params.lr": false}`},
		{"-1e-4", `{"lr": -3, "loss": "-1+1"}`},
	})
	assert.Equal(t, `index,name,status,params.lr,results.=key,loss,results.lr,results.params.lr,results.status
1,lr_1,done,-1e-4,,'-1+1,-3,,
0,lr_0,done,'=1+1,"a,""b""
c",,-0.5,false,'@home
`, r.admin.must(200, "GET P/runs/lr/results?format=csv&sort=results.lr&limit=1", "").text)
}

func TestASweepIsOneItemAndItsPointsAreListedApart(t *testing.T) {
	r := newRig(t)
	r.seedSweep("lr", []seededPoint{{"1e-4", `{"loss": 1}`}})
	runs := decoded[api.Page[api.Run]](r.admin.must(200, "GET P/runs?glob=l*", "")).Items
	require.Len(t, runs, 1)
	assert.Equal(t, &api.Sweep{Total: 2, Waiting: 1, Done: 1}, runs[0].Sweep)
	points := decoded[api.Page[api.Run]](r.admin.must(200, "GET P/runs?sweep=lr", "")).Items
	require.Len(t, points, 1)
	assert.Equal(t, &api.Point{Sweep: "lr", SweepID: runs[0].ID, Params: spec.Params{"lr": "1e-4"}}, points[0].Point)
	assert.Equal(t, api.Results{"loss": json.RawMessage("1")}, points[0].Results)
	r.admin.refused(400, "GET P/runs?sweep=theirs", "", "theirs is not a sweep")
}

func TestASweepsPageIsPagedAndKeepsTextAsText(t *testing.T) {
	r := newRig(t)
	points := slices.Repeat([]seededPoint{{"<b>", `{"<i>": 1, "note": "<u>"}`}}, 51)
	r.seedSweep("lr", points)
	viewer := r.user("viewer", api.RoleViewer).browser()
	for _, path := range []string{"/runs/lr", "/runs/lr_0", "/runs/lr?sort=<b>&x=<b>"} {
		page := viewer.must(200, "GET "+path, "").text
		assert.NotRegexp(t, "<[biu]>", page, path)
		assert.Regexp(t, "(?s)&lt;b&gt;.*&lt;u&gt;", page, path)
	}
	assert.Equal(t, 50, strings.Count(viewer.must(200, "GET /runs/lr", "").text, `<tr id="point-`))
	assert.Equal(t, 1, strings.Count(viewer.must(200, "GET /runs/lr?cursor=50", "").text, `<tr id="point-`))
}

func TestASweepsPageTellsItsColumnsApart(t *testing.T) {
	r := newRig(t)
	r.seedSweep("lr", []seededPoint{{"1", `{"": 1, "index": 2, "loss": 3, "lr": 4}`}})
	page := r.admin.browser().must(200, "GET /runs/lr?y=results.lr", "").text
	texts := func(pattern string) (found []string) {
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(page, -1) {
			found = append(found, match[1])
		}
		return found
	}
	assert.Equal(t, []string{"Point", "params.lr", "results.", "results.index", "loss", "results.lr"}, texts(`>([^<]*)</a></th>`))
	assert.Equal(t, []string{"results.", "results.index", "loss", "results.lr", "params.lr", "index"}, texts(`>([^<]*)</option>`))
	assert.Equal(t, []string{"lr_0: params.lr 1, results.lr 4"}, texts(`<title>([^<]*)</title></circle>`))
}

func TestAPrivateSweepOffersItsOutputsToItsOwnerAlone(t *testing.T) {
	r := newRig(t)
	owner := r.user("owner", api.RoleUser).browser()
	r.seedSweep("lr", []seededPoint{{"1", ``}})
	db := r.database.SQL(t)
	db.MustExec(`UPDATE runs SET config = replace(config, '"sweep"', '"outputs":["model"],"sweep"') WHERE name = 'lr'`)
	db.MustExec(`UPDATE users SET created_at = 0`) // so that the run is this owner's, and no earlier one's
	admin := r.admin.browser()
	assert.Contains(t, admin.must(200, "GET /runs/lr", "").text, "Download all outputs")

	db.MustExec(`INSERT INTO private_runs (run_id) SELECT id FROM runs WHERE name = 'lr'`)
	assert.NotContains(t, admin.must(200, "GET /runs/lr", "").text, "Download all outputs")
	assert.Contains(t, owner.must(200, "GET /runs/lr", "").text, "Download all outputs")
}
