package rest

import (
	"cmp"
	"net/http"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/web/internal/app"
	"github.com/berth-run/berth/web/internal/readmodel"
)

func submitPipeline(c *call, p *app.Project) error {
	configs, _, err := c.pipeline()
	if err != nil {
		return err
	}
	return reply[api.List[api.Run]](c, http.StatusCreated)(list(p.SubmitAll(c.ctx, configs, c.idempotencyKey())))
}

func planPipeline(c *call, p *app.Project) error {
	offers := c.intOr("max_offers", 3)
	configs, warnings, err := c.pipeline()
	if err := cmp.Or(c.bad, err); err != nil {
		return err
	}
	plans, err := p.PlanAll(c.ctx, configs, offers)
	if err != nil {
		return err
	}
	for _, warning := range warnings { // each has its line in the whole body
		plans[0].Warnings = append(plans[0].Warnings, warning.String())
	}
	return replyList(c, plans, nil)
}

func getGraph(c *call, p *app.Project) error {
	runs, err := p.Graph(c.ctx, c.path("run"))
	return replyList(c, runs, err)
}

func getResults(c *call, p *app.Project) error {
	order := readmodel.Order{By: c.QueryParam("sort"), Descending: c.choice("order", "asc", "desc") == "desc"}
	query := app.ResultsQuery{Order: order, Offset: c.int("offset"), Limit: c.int("limit")}
	if c.choice("format", "json", "csv") == "json" {
		return watchRun(c, p, func(sweep string) (api.ResultsTable, error) { return p.Results(c.ctx, sweep, query) })
	}
	sweep, err := p.FindRun(c.ctx, c.path("run"))
	if err := cmp.Or(c.bad, err); err != nil {
		return err
	}
	return p.WriteResultsCSV(c.ctx, c.attachment(sweep.Name+"-results.csv", csvType), sweep.ID, order)
}
