package rest

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/metrics"
	"github.com/berth-run/berth/internal/reconcile"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/schema"
	"github.com/berth-run/berth/web/internal/app"
	"github.com/berth-run/berth/web/internal/readmodel"
)

// health answers anybody, so only a refusal's text is shown: other errors may name hosts and users of the database.
func health(a *app.App) echo.HandlerFunc {
	return func(c echo.Context) error {
		ctx, cancel := context.WithTimeout(c.Request().Context(), 5*time.Second)
		defer cancel()
		notice, err := reconcile.StuckNotice(ctx, a.Store)
		if err == nil {
			err = a.Control.Healthy(ctx)
		}
		switch {
		case err == nil:
			return c.String(http.StatusOK, "ok\n"+notice)
		case refusal.KindOf(err) != 0:
			return refusal.New(refusal.Unavailable, "%v", err)
		default:
			slog.WarnContext(ctx, "the health check failed", "error", err)
			return refusal.New(refusal.Unavailable, "the server cannot start runs now; its log has the cause")
		}
	}
}

func getTemporalEnv(c *call) error {
	return reply[api.TemporalEnv](c, http.StatusOK)(c.caller.TemporalEnv(c.ctx))
}

func getOpenAPI(c *call) error { return c.JSONBlob(http.StatusOK, schema.OpenAPI) }

func getConfigurationSchema(c *call) error { return c.JSONBlob(http.StatusOK, schema.Configuration) }

func getMetrics(s *store.Store) func(*call) error {
	return func(c *call) error {
		projects, err := c.caller.Projects(c.ctx)
		if err != nil {
			return err
		}
		states := make([]metrics.Project, len(projects))
		for i, project := range projects {
			if states[i], err = readmodel.Gauges(c.ctx, s, project.Name); err != nil {
				return err
			}
		}
		promhttp.HandlerFor(metrics.Gatherer(states), promhttp.HandlerOpts{}).ServeHTTP(c.Response(), c.Request())
		return nil
	}
}
