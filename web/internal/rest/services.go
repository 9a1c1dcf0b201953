package rest

import (
	"net/http"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/web/internal/app"
)

func scaleRun(c *call, p *app.Project) error {
	request, err := decode[api.ScaleRequest](c)
	if err != nil {
		return err
	}
	if request.Replicas == "" {
		return refusal.New(refusal.Invalid, `the body must give the replicas, as in {"replicas": "3"} or {"replicas": "0..4"}`)
	}
	return reply[api.Run](c, http.StatusOK)(p.Scale(c.ctx, c.path("run"), request.Replicas))
}

func restartRun(c *call, p *app.Project) error {
	return reply[api.Run](c, http.StatusOK)(p.Restart(c.ctx, c.path("run")))
}

func getTraffic(c *call, p *app.Project) error {
	since := c.time("since")
	if c.bad != nil {
		return c.bad
	}
	return reply[api.Traffic](c, http.StatusOK)(p.Traffic(c.ctx, c.path("run"), since))
}
