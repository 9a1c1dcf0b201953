// Package rest translates between the JSON API and the app. It decides nothing about access.
package rest

import (
	"context"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/berth-run/berth/web/internal/app"
	"github.com/berth-run/berth/web/internal/auth"
)

const (
	root    = "/api/v1"
	project = root + "/projects/:project"
	run     = project + "/runs/:run"
	fleet   = project + "/fleets/:fleet"
	// UploadRoute bounds its own body.
	UploadRoute = project + "/uploads/:sha256"
)

// Mount adds the JSON API, /healthz and /metrics.
func Mount(e *echo.Echo, a *app.App, gate *auth.Gate) {
	e.GET("/healthz", health(a))
	e.RouteNotFound("/api/*", func(echo.Context) error {
		return echo.NewHTTPError(http.StatusNotFound, "the API has no such route; "+root+"/openapi.json lists them")
	})
	for _, route := range routes(a) {
		e.Add(route.method, route.path, func(c echo.Context) error {
			caller, err := gate.Caller(c)
			if err != nil {
				return err
			}
			if err := route.checkQuery(c.QueryString()); err != nil {
				return err
			}
			return route.serve(&call{Context: c, ctx: c.Request().Context(), caller: caller})
		})
	}
}

// call is one request from a known caller.
type call struct {
	echo.Context
	ctx    context.Context
	caller *app.Caller
	// bad is the first fault that was found in the query.
	bad error
	// configText is the body that config has read.
	configText []byte
}

type route struct {
	method, path string
	serve        func(*call) error
}

// in opens the project that the path names.
func in(serve func(*call, *app.Project) error) func(*call) error {
	return func(c *call) error {
		p, err := c.caller.Project(c.ctx, c.path("project"))
		if err != nil {
			return err
		}
		return serve(c, p)
	}
}

func routes(a *app.App) []route {
	return []route{
		{"POST", project + "/runs", in(submitRun)},
		{"GET", project + "/runs", in(listRuns)},
		{"GET", run, in(getRun)},
		{"PUT", run, in(updateRun)},
		{"PATCH", run, in(patchRun)},
		{"DELETE", run, in(deleteRun)},
		{"POST", run + "/stop", in(stopRun)},
		{"POST", run + "/retry", in(retryRun)},
		{"POST", run + "/hold", in(setHeld(true))},
		{"POST", run + "/release", in(setHeld(false))},
		{"POST", run + "/rerun", in(rerun)},
		{"GET", run + "/logs", in(getLogs)},
		{"GET", run + "/ssh", in(enterJob)},
		{"GET", run + "/why", in(getWhy)},
		{"GET", run + "/jobs", in(listJobs)},
		{"GET", run + "/usage", in(getUsage)},
		{"GET", project + "/queue", in(getQueue)},
		{"GET", project + "/events", in(listEvents)},
		{"POST", project + "/plan", in(getPlan)},
		{"POST", project + "/offers", in(listOffers)},
		{"POST", project + "/bulk", in(changeRuns)},

		{"POST", run + "/scale", in(scaleRun)},
		{"POST", run + "/restart", in(restartRun)},
		{"GET", run + "/traffic", in(getTraffic)},

		{"POST", project + "/pipelines", in(submitPipeline)},
		{"POST", project + "/pipelines/plan", in(planPipeline)},
		{"GET", run + "/graph", in(getGraph)},
		{"GET", run + "/results", in(getResults)},
		{"GET", run + "/outputs", in(listOutputs)},
		{"GET", run + "/outputs/*", in(getOutput)},

		{"POST", project + "/fleets", in(applyFleet)},
		{"GET", project + "/fleets", in(listFleets)},
		{"GET", fleet, in(getFleet)},
		{"DELETE", fleet, in(deleteFleet)},
		{"POST", fleet + "/drain", in(drainFleet)},
		{"POST", fleet + "/undrain", in(undrainFleet)},
		{"POST", fleet + "/trust", in(trustFleet)},
		{"POST", fleet + "/accept", in(acceptInstance)},
		{"GET", project + "/timeline", in(getTimeline)},
		{"GET", project + "/cost", in(getCost)},
		{"GET", project + "/strays", in(listStrays)},

		{"GET", project + "/policy", in(getPolicy)},
		{"PUT", project + "/policy", in(applyPolicy)},
		{"GET", project + "/budgets", in(listBudgets)},
		{"GET", project + "/share", in(getShare)},
		{"GET", root + "/pools", listPools},
		{"POST", root + "/pools", applyPool},
		{"DELETE", root + "/pools/:pool", deletePool},

		{"POST", project + "/volumes", in(applyVolume)},
		{"GET", project + "/volumes", in(listVolumes)},
		{"GET", project + "/volumes/:volume", in(getVolume)},
		{"DELETE", project + "/volumes/:volume", in(deleteVolume)},

		{"GET", project + "/secrets", in(listSecrets)},
		{"GET", project + "/secrets/:secret", in(getSecret)},
		{"PUT", project + "/secrets/:secret", in(setSecret)},
		{"DELETE", project + "/secrets/:secret", in(deleteSecret)},
		{"GET", project + "/personal-secrets", in(listPersonalSecrets)},
		{"GET", project + "/personal-secrets/:secret", in(getPersonalSecret)},
		{"PUT", project + "/personal-secrets/:secret", in(setPersonalSecret)},
		{"DELETE", project + "/personal-secrets/:secret", in(deletePersonalSecret)},
		{"HEAD", UploadRoute, in(findUpload)},
		{"PUT", UploadRoute, in(putUpload(a.MaxUploadBytes))},

		{"GET", root + "/whoami", whoami},
		{"POST", root + "/signin-links", createSignInLink},
		{"GET", root + "/users", listUsers},
		{"POST", root + "/users", createUser},
		{"PATCH", root + "/users/:user", patchUser},
		{"DELETE", root + "/users/:user", deleteUser},
		{"GET", root + "/users/:user/tokens", listTokens},
		{"POST", root + "/users/:user/tokens", createToken},
		{"DELETE", root + "/users/:user/tokens/:token", revokeToken},
		{"GET", root + "/projects", listProjects},
		{"POST", root + "/projects", createProject},
		{"DELETE", project, in(deleteProject)},
		{"GET", project + "/members", in(listMembers)},
		{"PUT", project + "/members/:user", in(setMember)},
		{"DELETE", project + "/members/:user", in(removeMember)},
		{"GET", project + "/audit", in(listProjectAudit)},
		{"GET", root + "/audit", listAudit},

		{"GET", root + "/temporal/env", getTemporalEnv},
		{"GET", root + "/openapi.json", getOpenAPI},
		{"GET", root + "/berth.schema.json", getConfigurationSchema},
		{"GET", "/metrics", getMetrics(a.Store)},
	}
}
