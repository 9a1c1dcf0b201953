package rest

import (
	"net/http"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/web/internal/app"
)

func findUpload(c *call, p *app.Project) error {
	return c.empty(http.StatusOK, p.KeepUpload(c.ctx, c.path("sha256")))
}

func putUpload(limit int64) func(*call, *app.Project) error {
	tooLarge := refusal.New(refusal.TooLarge,
		"an upload may be %.4g MB at most on this server: list large files in .gitignore or .dstackignore, and fetch them in the job", float64(limit)/(1<<20))
	return func(c *call, p *app.Project) error {
		body, err := c.body(limit, tooLarge)
		if err != nil {
			return err
		}
		return reply[api.Upload](c, http.StatusCreated)(p.Upload(c.ctx, c.path("sha256"), body))
	}
}
