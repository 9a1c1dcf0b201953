package web

import (
	"encoding/csv"
	"fmt"
	"html"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit/storetest"
)

func TestTheEvictButton(t *testing.T) {
	r := newRig(t)
	browser := r.admin.browser()
	assert.NotContains(t, browser.must(200, "GET /fleets", "").text, ">Evict<", "a host is drained first")

	_, err := r.database.SQL(t).Exec(`UPDATE instances SET drained = TRUE`)
	require.NoError(t, err)
	page := browser.must(200, "GET /fleets", "").text
	form := regexp.MustCompile(`(?s)action="(/fleets/drain[^"]*)"(.*?)>Evict<`).FindStringSubmatch(page)
	require.NotNil(t, form, page)
	fields := url.Values{}
	for _, field := range regexp.MustCompile(`name="(\w+)" value="([^"]*)"`).FindAllStringSubmatch(form[2], -1) {
		fields.Set(field[1], field[2])
	}
	browser.must(303, "POST "+form[1], fields.Encode())
	assert.Equal(t, []string{`drain lab "lab-0", evict true`}, r.control.take())
}

func TestAnAttemptBeyondTheNewestThousandJobs(t *testing.T) {
	r := newRig(t)
	var rows storetest.Rows
	for attempt := 2; attempt < 1200; attempt++ {
		rows.Jobs = append(rows.Jobs, store.Job{ID: fmt.Sprint("later-", attempt), RunID: theirsID, InstanceID: "lab-0", Attempt: attempt, FinishedAt: 1})
	}
	r.database.Seed(t, rows)
	page := r.admin.browser().must(200, "GET /runs/theirs?attempt=40", "").text
	assert.Contains(t, page, `download="theirs-0-40-0.log"`)
	assert.Contains(t, page, `id="job-later-40"`)
	jobs := decoded[api.List[api.Job]](r.admin.must(200, "GET P/runs/theirs/jobs?up_to_attempt=40&limit=1", ""))
	assert.Equal(t, "later-40", jobs.Items[0].ID)
	r.admin.must(200, "GET P/runs?tag=team%3Dvision&tag=nightly", "")
}

func TestAFormThatIsSentTwiceActsOnce(t *testing.T) {
	r := newRig(t)
	browser, shown := r.admin.browser(), regexp.MustCompile(`berth_[a-z0-9]{26}`)
	for line, form := range map[string]string{"POST /tokens/create": "name=laptop&once=a", "POST /members/create": "user=hasty&role=user&once=a"} {
		first := shown.FindString(browser.must(200, line, form).text)
		require.NotEmpty(t, first)
		assert.Equal(t, first, shown.FindString(browser.must(200, line, form).text), line)
		assert.NotContains(t, r.user(store.NewID(), api.RoleAdmin).browser().send(line, form).text, first, "another user is not shown it")
	}
	browser.must(200, "POST /tokens/create", "name=laptop&once=b")
	assert.Len(t, decoded[api.List[api.Token]](r.admin.must(200, "GET V/users/admin/tokens", "")).Items, 3)

	browser.must(404, "POST /members/add", "member=late&role=user&once=a")
	r.user("late", "")
	browser.must(303, "POST /members/add", "member=late&role=user&once=a")
}

func TestTheCostsDownload(t *testing.T) {
	browser := newRig(t).admin.browser()
	link := regexp.MustCompile(`href="(/costs\.csv[^"]*)"`).FindStringSubmatch(browser.must(200, "GET /costs?by=user", "").text)
	require.NotNil(t, link)
	got := browser.must(200, "GET "+html.UnescapeString(link[1]), "")
	assert.Equal(t, "text/csv; charset=utf-8", got.Header.Get("Content-Type"))
	assert.Equal(t, `attachment; filename="main-costs-by-user.csv"`, got.Header.Get("Content-Disposition"))
	rows, err := csv.NewReader(strings.NewReader(got.text)).ReadAll()
	require.NoError(t, err)
	var names []string
	for _, row := range rows {
		names = append(names, row[0])
	}
	assert.Equal(t, []string{"name", "owner", "(idle)"}, names)
}

func TestThePlanShowsWhatIsKnownOfAnOffer(t *testing.T) {
	plan := newRig(t).admin.browser().must(200, "POST /runs/new/plan", "yaml="+url.QueryEscape(task)).text
	for _, fact := range []string{"% reliable", "bps down", "CUDA 12.4", "usually starts in 2m 10s"} {
		assert.Equal(t, 1, strings.Count(plan, fact), "%s in %s", fact, plan)
	}
}
