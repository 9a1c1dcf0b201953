package console

import (
	"strconv"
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
}

var statusTabs = []struct{ label, statuses string }{
	{"All", ""},
	{"Running", "provisioning,running,terminating"},
	{"Waiting", "submitted,pending"},
	{"Done", "done"},
	{"Failed", "failed"},
	{"Stopped", "terminated"},
}

func showRuns(v *visit) error {
	query := app.RunQuery{
		Status: v.Query.Get("status"), User: strings.ToLower(strings.TrimSpace(v.Query.Get("user"))), Name: strings.ToLower(strings.TrimSpace(v.Query.Get("name"))),
		Paging: app.Paging{Limit: pageLength, Cursor: v.Query.Get("cursor")},
	}
	if tag := strings.TrimSpace(v.Query.Get("tag")); tag != "" {
		query.Tags = []string{tag}
	}
	page := runsPage{frame: v.page("Runs", "/"), Filtered: query.Status+query.User+query.Name+query.Cursor != "" || query.Tags != nil}
	runs, err := v.project.Runs(v.ctx, query)
	if refusal.KindOf(err) == refusal.Invalid { // a filter that is half typed is no reason to leave the page
		page.Problem = v.explain(err)
	} else if err != nil {
		return err
	}
	if page.Members, err = v.project.Members(v.ctx); err != nil {
		return err
	}
	counts, err := v.project.RunCounts(v.ctx)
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

type queuePage struct {
	*frame
	api.Queue
	Pager      pager
	BrokerLink string
}

func showQueue(v *visit) error {
	offset, err := number("cursor", v.Query.Get("cursor"))
	if err != nil {
		return err
	}
	queue, err := v.project.Queue(v.ctx, offset, pageLength)
	if err != nil {
		return err
	}
	next := ""
	if offset+pageLength < queue.Total {
		next = strconv.Itoa(offset + pageLength)
	}
	return render(v.c, "queue", queuePage{v.page("Queue", "/queue"), queue, v.pager(next), v.workflowLink("broker/" + v.Project.Name)})
}
