package rest

import (
	"net/http"
	"strings"

	"github.com/coder/websocket"
	"github.com/labstack/echo/v4"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/web/internal/app"
)

// enterJob carries SSH over a WebSocket, which passes through whatever passes HTTP to berthd.
func enterJob(c *call, p *app.Project) error {
	query := store.JobQuery{Replica: c.optionalInt("replica"), Rank: c.int("job")}
	if c.bad != nil {
		return c.bad
	}
	run, err := p.RunToEnter(c.ctx, c.path("run"))
	if err != nil {
		return err
	}
	if !strings.EqualFold(c.Request().Header.Get(echo.HeaderUpgrade), "websocket") {
		return echo.NewHTTPError(http.StatusUpgradeRequired, "this route is a WebSocket; a proxy in front of berthd must pass the Upgrade header on")
	}
	access, err := p.Enter(c.ctx, run, query)
	if err != nil {
		return err
	}
	c.Response().Header().Set(api.HeaderHostKey, access.HostKey)
	if socket, err := websocket.Accept(c.Response(), c.Request(), nil); err == nil { // otherwise it has answered
		access.Serve(c.ctx, websocket.NetConn(c.ctx, socket, websocket.MessageBinary))
	}
	return nil
}
