package rest

import (
	"cmp"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/spec"
	"github.com/berth-run/berth/web/internal/app"
	"github.com/berth-run/berth/web/internal/problem"
)

// configFrom is config for a route that takes the parameter from, which names a run to resubmit.
func configFrom(c *call, p *app.Project) (config spec.Config, warnings []spec.Problem, err error) {
	if c.QueryParam("from") == "" {
		return c.config()
	}
	template, err := p.Template(c.ctx, c.QueryParam("from"))
	if err != nil {
		return config, nil, err
	}
	if c.Request().ContentLength == 0 {
		config = template.Config()
	} else if config, warnings, err = c.config(); err != nil {
		return config, nil, err
	}
	return config, warnings, template.Complete(config)
}

func submitRun(c *call, p *app.Project) error {
	config, _, err := configFrom(c, p)
	if err != nil {
		return err
	}
	return c.created(p.Submit(c.ctx, config, c.idempotencyKey()))
}

func rerun(c *call, p *app.Project) error {
	request, err := decode[api.RerunRequest](c)
	if err != nil {
		return err
	}
	return c.created(p.Rerun(c.ctx, c.path("run"), request.Failed, c.idempotencyKey()))
}

// created sends a new run, or passes the error on.
func (c *call) created(run api.Run, err error) error {
	if err != nil {
		return err
	}
	c.Response().Header().Set(echo.HeaderLocation, root+"/projects/"+run.Project+"/runs/"+run.ID)
	return c.JSON(http.StatusCreated, run)
}

func listRuns(c *call, p *app.Project) error {
	query := app.RunQuery{
		Status: c.QueryParam("status"), User: c.QueryParam("user"), Type: spec.Type(c.QueryParam("type")), Name: c.QueryParam("name"),
		Glob: c.QueryParam("glob"), Sweep: c.QueryParam("sweep"), Tags: c.QueryParams()["tag"], Paging: c.paging(),
	}
	return watch(c, p, projectChanges(p), func() (api.Page[api.Run], error) { return p.Runs(c.ctx, query) })
}

// watchRun is watch for something about the run that the path names. A wait stays with that run, even if a newer one takes its name.
func watchRun[T any](c *call, p *app.Project, load func(run string) (T, error)) error {
	id := c.path("run")
	if c.QueryParam("wait") != "" {
		row, err := p.FindRun(c.ctx, id)
		if err != nil {
			return err
		}
		id = row.ID
	}
	return watch(c, p, func() (<-chan struct{}, func()) { return p.RunChanges(id) }, func() (T, error) { return load(id) })
}

func getRun(c *call, p *app.Project) error {
	return watchRun(c, p, func(run string) (api.Run, error) { return p.Run(c.ctx, run) })
}

func listJobs(c *call, p *app.Project) error {
	upToAttempt, limit := c.int("up_to_attempt"), c.int("limit")
	return watchRun(c, p, func(run string) (api.List[api.Job], error) { return list(p.Jobs(c.ctx, run, upToAttempt, limit)) })
}

func getUsage(c *call, p *app.Project) error {
	since, points := c.time("since"), c.int("points")
	return watchRun(c, p, func(run string) (api.List[api.Usage], error) { return list(p.Usage(c.ctx, run, since, points)) })
}

func updateRun(c *call, p *app.Project) error {
	config, _, err := configFrom(c, p)
	if err != nil {
		return err
	}
	return reply[api.Run](c, http.StatusOK)(p.Update(c.ctx, c.path("run"), config))
}

func patchRun(c *call, p *app.Project) error {
	patch, err := decode[api.RunPatch](c)
	if err != nil {
		return err
	}
	if patch.Priority == nil {
		return refusal.New(refusal.Invalid, `the body must give a priority, as in {"priority": 50}`)
	}
	return reply[api.Run](c, http.StatusOK)(p.SetPriority(c.ctx, c.path("run"), *patch.Priority))
}

func deleteRun(c *call, p *app.Project) error {
	return c.empty(http.StatusNoContent, p.DeleteRun(c.ctx, c.path("run")))
}

func stopRun(c *call, p *app.Project) error {
	request, err := decode[api.StopRequest](c)
	if err != nil {
		return err
	}
	return c.empty(http.StatusAccepted, p.Stop(c.ctx, c.path("run"), request.Abort))
}

func retryRun(c *call, p *app.Project) error {
	return c.empty(http.StatusAccepted, p.Retry(c.ctx, c.path("run")))
}

func setHeld(held bool) func(*call, *app.Project) error {
	return func(c *call, p *app.Project) error {
		return reply[api.Run](c, http.StatusOK)(p.SetHeld(c.ctx, c.path("run"), held))
	}
}

func changeRuns(c *call, p *app.Project) error {
	request, err := decode[api.BulkRequest](c)
	if err != nil {
		return err
	}
	s := request.Select
	outcomes, err := p.Bulk(c.ctx, app.Bulk{
		Action: request.Action, Priority: request.Priority, DryRun: request.DryRun,
		Select:  app.RunQuery{User: s.User, Tags: s.Tags, Status: s.Status, Glob: s.Glob, Sweep: s.Sweep},
		Explain: func(err error) string { return problem.From(c.Request(), err).Detail },
	})
	return replyList(c, outcomes, err)
}

func getWhy(c *call, p *app.Project) error {
	return reply[api.Why](c, http.StatusOK)(p.Why(c.ctx, c.path("run")))
}

func getQueue(c *call, p *app.Project) error {
	offset, limit := c.int("offset"), c.int("limit")
	if c.bad != nil {
		return c.bad
	}
	return reply[api.Queue](c, http.StatusOK)(p.Queue(c.ctx, offset, limit))
}

func listEvents(c *call, p *app.Project) error {
	query := app.EventQuery{Fleet: c.QueryParam("fleet"), Since: c.time("since"), After: c.int64("after"), Paging: c.paging()}
	var runIDs []string
	if name := c.QueryParam("run"); name != "" {
		row, err := p.FindRun(c.ctx, name)
		if err != nil {
			return err
		}
		query.Run, runIDs = row.ID, []string{row.ID}
	}
	return watch(c, p, projectChanges(p, runIDs...), func() (api.Page[api.Event], error) { return p.Events(c.ctx, query) })
}

func getPlan(c *call, p *app.Project) error {
	offers := c.intOr("max_offers", 3)
	config, warnings, err := configFrom(c, p)
	if err := cmp.Or(c.bad, err); err != nil {
		return err
	}
	plan, err := p.Plan(c.ctx, config, offers)
	for _, warning := range warnings {
		plan.Warnings = append(plan.Warnings, warning.String())
	}
	return c.located(reply[api.Plan](c, http.StatusOK)(plan, err))
}

func listOffers(c *call, p *app.Project) error {
	offers := c.intOr("max_offers", 50)
	config, _, err := c.config()
	if err := cmp.Or(c.bad, err); err != nil {
		return err
	}
	return reply[api.Plan](c, http.StatusOK)(p.Offers(c.ctx, config, offers))
}
