package console

import (
	"strconv"
	"strings"

	"github.com/berth-run/berth/internal/api"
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
		Status: v.Query.Get("status"), User: v.Query.Get("user"), Name: strings.ToLower(strings.TrimSpace(v.Query.Get("name"))),
		Paging: app.Paging{Limit: pageLength, Cursor: v.Query.Get("cursor")},
	}
	runs, err := v.project.Runs(v.ctx, query)
	if err != nil {
		return err
	}
	counts, err := v.project.RunCounts(v.ctx)
	if err != nil {
		return err
	}
	page := runsPage{frame: v.page("Runs", "/"), Runs: runs.Items, Pager: v.pager(runs.NextCursor), Filtered: query != app.RunQuery{Paging: app.Paging{Limit: pageLength}}}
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
