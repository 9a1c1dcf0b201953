// Package web is berthd's HTTP side: the JSON API, the pages, Temporal UI and metrics, behind one sign-in.
package web

import (
	"errors"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/proxy"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/web/internal/app"
	"github.com/berth-run/berth/web/internal/auth"
	"github.com/berth-run/berth/web/internal/console"
	"github.com/berth-run/berth/web/internal/rest"
	"github.com/berth-run/berth/web/internal/traffic"
)

// Config is what the handler serves.
type Config struct {
	Store   *store.Store
	Control app.Control
	Outputs app.Outputs
	// TemporalUI serves the paths under /temporal, and sees only server admins' requests. It may be nil.
	TemporalUI http.Handler
	// TemporalEnv is given to server admins who ask for it.
	TemporalEnv api.TemporalEnv
	// MaxUploadBytes bounds one archive of files.
	MaxUploadBytes int64
	// Origins says where services have origins of their own. With the zero value they have none.
	Origins proxy.Origins
}

// New returns the handler of every route. Log streams and long polls end with their request's context,
// so cancel the server's base context to shut down, and set no timeout on whole requests.
func New(config Config) (http.Handler, error) {
	if config.Store == nil || config.Control == nil {
		return nil, errors.New("the web server needs a store and a control service")
	}
	a := &app.App{
		Store: config.Store, Control: config.Control, Outputs: config.Outputs, TemporalEnv: config.TemporalEnv,
		MaxUploadBytes: config.MaxUploadBytes,
	}
	gate := auth.NewGate(a)
	if config.Origins.HostOnlyCookies() {
		gate.UseHostOnlyCookie()
	}

	e := echo.New()
	e.HTTPErrorHandler = writeError
	e.Use(observe, recoverPanics, protect)
	rest.Mount(e, a, gate)
	console.Mount(e, gate, config.TemporalEnv.Namespace)
	traffic.Mount(e, a, gate, config.Origins, observe, recoverPanics)
	mountTemporalUI(e, gate, config.TemporalUI)
	return e, nil
}

// writeError gives a browser a page, OpenAI's clients their own shape, and everything else a problem in JSON.
func writeError(err error, c echo.Context) {
	path := c.Request().URL.Path
	if strings.HasPrefix(path, traffic.ModelsPrefix) && !c.Response().Committed {
		traffic.WriteModelError(err, c)
		return
	}
	page := strings.Contains(c.Request().Header.Get(echo.HeaderAccept), echo.MIMETextHTML) &&
		!strings.HasPrefix(path, "/api/") && !strings.HasPrefix(path, proxyPrefix) && !strings.HasPrefix(c.Path(), proxyPrefix)
	if !page || c.Response().Committed || console.ShowError(c, err) != nil {
		rest.WriteError(err, c)
	}
}
