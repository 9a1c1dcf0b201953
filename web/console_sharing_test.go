package web

import (
	"html"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/spec"
)

func TestARefusedPolicyOrPoolKeepsItsTextAndNamesItsLine(t *testing.T) {
	r := newRig(t)
	browser := r.admin.browser()
	for line, c := range map[string]struct{ text, key, at string }{
		"POST /sharing/apply": {policyConfig + "defaults: {fleets: [lab]}\n", "defaults.fleets", `data-line="3"`},
		"POST /pools/apply":   {poolConfig, "projects[1]", `data-line="4"`},
	} {
		r.control.failWith(nil)
		typed := "# </textarea><b>\n" + c.text + "typo: 1\n"
		page := browser.must(400, line, "yaml="+url.QueryEscape(typed)).text
		assert.Contains(t, page, html.EscapeString(typed)+"</textarea>")
		assert.Contains(t, page, "<code>typo</code>")
		assert.Contains(t, browser.must(400, line, "yaml="+url.QueryEscape(task)).text, "the configuration of a task")
		assert.Empty(t, r.control.take())

		r.control.failWith(spec.Problems{{Path: c.key, Message: "only the server knows this"}})
		assert.Contains(t, browser.must(400, line, "yaml="+url.QueryEscape(c.text)).text, c.at)
		r.control.take()
	}
}

func TestTheFormPassesOnALimitsRefusal(t *testing.T) {
	r := newRig(t)
	browser := r.user("user-1", api.RoleUser).browser()
	r.control.failWith(refusal.New(refusal.Forbidden, "it is above max_priority"))
	page := browser.must(403, "POST /runs/new", "yaml="+url.QueryEscape(task+"priority: 80\n")).text
	assert.Contains(t, page, "it is above max_priority")
	assert.Contains(t, page, "priority: 80")
}

func TestTheCostsPage(t *testing.T) {
	r := newRig(t)
	browser := r.user("user-1", api.RoleViewer).browser()
	page := browser.must(200, "GET /costs?by=user", "").text
	assert.Contains(t, page, "$20.00 used</b> · forecast $60.00")
	assert.NotContains(t, page, "By project")

	month := time.Now().UTC().Format("2006-01")
	assert.Contains(t, page, "period="+month)
	assert.Contains(t, browser.must(200, "GET /costs?by=user&period="+month, "").text, ">owner<")
	assert.NotContains(t, browser.must(200, "GET /costs?by=user&period=2001-02", "").text, ">owner<")
	assert.Regexp(t, `aria-current="true">Feb 2001<`, browser.must(200, "GET /costs?period=2001-02", "").text)
	assert.NotRegexp(t, `>\w{3} \d{4}</a>`, browser.must(200, "GET /costs?period="+month, "").text, "this month has its tab already")
	browser.must(400, "GET /costs?period=2999-01", "")
	browser.must(400, "GET /costs?period=2001-13", "")

	assert.Contains(t, browser.must(200, "GET /costs?by=tag&tag=team", "").text, ">(none)<")
	assert.Contains(t, browser.must(200, "GET /costs?by=tag&tag=a+b", "").text, "letters, digits")
	assert.Contains(t, browser.must(200, "GET /costs.csv?by=tag&tag=team", "").Header.Get("Content-Disposition"), `"main-costs-by-tag-team.csv"`)
	assert.Equal(t, "attachment; filename=main-cost-by-tag-team.csv", browser.must(200, "GET P/cost?by=tag:team&format=csv", "").Header.Get("Content-Disposition"))
}

func TestOnlyThoseWhoMayEnterARunAreToldHow(t *testing.T) {
	r := newRig(t)
	owner, admin := r.user("owner", api.RoleUser).browser(), r.admin.browser()
	assert.Contains(t, admin.must(200, "GET /runs/theirs", "").text, "berth attach")

	db := r.database.SQL(t)
	db.MustExec(`INSERT INTO private_runs (run_id) VALUES (?)`, theirsID)
	db.MustExec(`UPDATE users SET created_at = 0`) // so that the run is this owner's, and no earlier one's
	assert.NotContains(t, admin.must(200, "GET /runs/theirs", "").text, "berth attach")
	assert.Contains(t, owner.must(200, "GET /runs/theirs", "").text, "berth attach")
}
