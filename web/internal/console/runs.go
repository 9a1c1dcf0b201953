package console

import (
	"strings"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/web/internal/app"
)

// pageLength is how many rows a list shows at once.
const pageLength = 50

type runsPage struct {
	*frame
	Runs     []api.Run
	Tabs     []tab
	Pager    pager
	Filtered bool
	// Problem says why the filters were refused.
	Problem string
	Members []api.Member
	// Sweep is the one whose points are listed.
	Sweep *api.Run
	// BulkLink leads to the page that changes all that the filters select.
	BulkLink string
}

const runningStatuses = "provisioning,running,terminating"

var statusTabs = []struct{ label, statuses string }{
	{"All", ""},
	{"Running", runningStatuses},
	{"Waiting", "submitted,pending"},
	{"Done", "done"},
	{"Failed", "failed"},
	{"Stopped", "terminated"},
}

// runFilters returns the names and values of the filters that are set.
func runFilters(v *visit) (pairs []string) {
	for _, name := range []string{"sweep", "status", "name", "user", "tag"} {
		if value := strings.TrimSpace(v.Query.Get(name)); value != "" {
			pairs = append(pairs, name, value)
		}
	}
	return pairs
}

func runQuery(v *visit) app.RunQuery {
	query := app.RunQuery{
		Status: v.Query.Get("status"), User: strings.ToLower(strings.TrimSpace(v.Query.Get("user"))), Name: strings.ToLower(strings.TrimSpace(v.Query.Get("name"))),
		Sweep: v.Query.Get("sweep"), Paging: app.Paging{Limit: pageLength, Cursor: v.Query.Get("cursor")},
	}
	if tag := strings.TrimSpace(v.Query.Get("tag")); tag != "" {
		query.Tags = []string{tag}
	}
	return query
}

func showRuns(v *visit) error {
	query, filters := runQuery(v), runFilters(v)
	page := runsPage{frame: v.page("Runs", "/"), Filtered: filters != nil || query.Cursor != ""}
	if filters != nil && v.MaySubmit() {
		page.BulkLink = v.Link("/bulk", filters...)
	}
	runs, err := v.project.Runs(v.ctx, query)
	if refusal.KindOf(err) == refusal.Invalid { // a filter that is half typed is no reason to leave the page
		page.Problem = v.explain(err)
	} else if err != nil {
		return err
	}
	if page.Members, err = v.project.Members(v.ctx); err != nil {
		return err
	}
	var counts map[api.RunStatus]int
	if query.Sweep == "" {
		counts, err = v.project.RunCounts(v.ctx)
	} else {
		page.Sweep = new(api.Run)
		*page.Sweep, err = v.project.Run(v.ctx, query.Sweep)
	}
	if err != nil {
		return err
	}
	page.Runs, page.Pager = runs.Items, v.pager(runs.NextCursor)
	for _, choice := range statusTabs {
		t := v.tab(choice.label, "status", choice.statuses, query.Status)
		for status := range strings.SplitSeq(choice.statuses, ",") {
			t.Count += counts[api.RunStatus(status)]
		}
		page.Tabs = append(page.Tabs, t)
	}
	return render(v.c, "runs", page)
}
