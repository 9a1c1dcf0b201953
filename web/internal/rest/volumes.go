package rest

import (
	"net/http"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/web/internal/app"
)

func applyVolume(c *call, p *app.Project) error {
	config, _, err := c.config()
	if err != nil {
		return err
	}
	return reply[api.Volume](c, http.StatusAccepted)(p.ApplyVolume(c.ctx, config))
}

func listVolumes(c *call, p *app.Project) error {
	return watch(c, p, projectChanges(p), func() (api.List[api.Volume], error) { return list(p.Volumes(c.ctx)) })
}

func getVolume(c *call, p *app.Project) error {
	return watch(c, p, projectChanges(p), func() (api.Volume, error) { return p.Volume(c.ctx, c.path("volume")) })
}

func deleteVolume(c *call, p *app.Project) error {
	return c.empty(http.StatusAccepted, p.DeleteVolume(c.ctx, c.path("volume"), c.QueryParam("id")))
}
