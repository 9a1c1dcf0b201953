package web

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit/storetest"
)

const diamond = task + "name: report\ndepends_on: [{run: left, when: finished}, right]\n---\n" +
	task + "name: prep\noutputs: [data]\n---\n" +
	task + "name: left\ninputs: [prep]\n---\n" +
	task + "name: right\ndepends_on: [prep]\n---\n" +
	task + "name: apart\n"

func runNames(got reply) (names []string) {
	for _, run := range decoded[api.List[api.Run]](got).Items {
		names = append(names, run.Name)
	}
	return names
}

func TestAGraphHasTheRunsThatAreConnected(t *testing.T) {
	storetest.EachDatabase(t, func(t *testing.T, database storetest.Database) {
		c := newRigOn(t, database).admin
		assert.Equal(t, []string{"prep", "left", "right", "report", "apart"}, runNames(c.must(201, "POST P/pipelines", diamond)))
		assert.Equal(t, []string{"apart"}, runNames(c.must(200, "GET P/runs/apart/graph", "")))
		graph := c.must(200, "GET P/runs/right/graph", "")
		require.Equal(t, []string{"prep", "left", "right", "report"}, runNames(graph))
		runs := decoded[api.List[api.Run]](graph).Items
		assert.Equal(t, []api.Dependency{{Run: "prep", RunID: runs[0].ID, When: "done", Status: api.RunSubmitted, Input: true}}, runs[1].DependsOn)
	})
}

func TestAPipelineIsCheckedWhole(t *testing.T) {
	r := newRig(t)
	c := r.user("user-1", api.RoleUser)
	cycle := c.refused(400, "POST P/pipelines", task+"name: aa\ndepends_on: [bb]\n---\n"+task+"name: bb\ndepends_on: [aa]\n", "cycle")
	assert.Equal(t, 9, cycle.Errors[0].Line)
	c.refused(400, "POST P/pipelines", fleetConfig, "a fleet")
	c.refused(400, "POST P/pipelines/plan", fleetConfig, "a fleet")
	assert.Empty(t, r.control.take())
	plans := decoded[api.List[api.Plan]](c.must(200, "POST P/pipelines/plan", task+"---\n"+task+onDrainedHost)).Items
	assert.Empty(t, plans[0].Refusal)
	assert.Contains(t, plans[1].Refusal, "ignore_drain")
}

func TestARerunIsForTheSubmitterAlone(t *testing.T) {
	r := newRig(t)
	owner := r.user("user-1", api.RoleAdmin)
	first := decoded[api.Run](owner.must(201, "POST P/runs", privateService+onDrainedHost))
	r.finish(first)
	r.control.take()

	keyed := owner.with("Idempotency-Key", "k")
	reply := keyed.must(201, "POST P/runs/private/rerun", `{"failed": true}`)
	again := decoded[api.Run](reply)
	assert.NotContains(t, reply.text, "private-")
	assert.Equal(t, r.storedConfig(first), r.storedConfig(again))
	assert.Equal(t, again.ID, decoded[api.Run](keyed.must(201, "POST P/runs/private/rerun", `{"failed": true}`)).ID)
	assert.Equal(t, []string{"rerun private, failed only true", `submit by user-1, admin false, key "k"`}, r.control.take())
	assert.Contains(t, r.admin.must(200, "GET P/audit", "").text, fmt.Sprintf(`"run.rerun","target":"private","detail":"%s, as %s"`, first.ID, again.ID))
	r.finish(again)

	r.admin.must(200, "PUT P/members/user-1", `{"role":"user"}`)
	owner.refused(403, "POST P/runs/private/rerun", "", "to set ignore_drain")
	r.admin.must(204, "DELETE V/users/user-1", "")
	for _, other := range []client{r.admin, r.user("user-2", api.RoleUser), r.user("user-1", api.RoleAdmin)} {
		other.refused(403, "POST P/runs/private/rerun", "", "only user-1, who submitted private, may rerun it")
	}
}
