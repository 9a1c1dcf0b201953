package web

import (
	"net/http"
	"regexp"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/web/internal/auth"
)

// A workflow's query is posted, but changes nothing. The path is still escaped, so a workflow's ID is one segment.
var temporalQuery = regexp.MustCompile(`/workflows/[^/]+/query/[^/]+$`)

func mountTemporalUI(e *echo.Echo, gate *auth.Gate, ui http.Handler) {
	e.GET("/temporal", func(c echo.Context) error { return c.Redirect(http.StatusSeeOther, "/temporal/") })
	methods := []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}
	e.Match(methods, "/temporal/*", func(c echo.Context) error {
		request := c.Request()
		caller, err := gate.Caller(c)
		if refusal.KindOf(err) == refusal.Unauthenticated && strings.Contains(request.Header.Get(echo.HeaderAccept), echo.MIMETextHTML) {
			return auth.ToSignIn(c)
		}
		if err != nil {
			return err
		}
		if err := caller.NeedAdmin("open Temporal UI"); err != nil {
			return err
		}
		if ui == nil {
			return refusal.New(refusal.NotFound, "this server does not serve Temporal UI")
		}
		c.Response().Header().Del(echo.HeaderContentSecurityPolicy) // the UI brings its own
		if !strings.HasPrefix(request.URL.Path, "/temporal/api/") {
			c.Response().Header().Set(echo.HeaderCacheControl, "private")
		}
		passed := request.Clone(request.Context())
		auth.StripCredentials(passed.Header)
		ui.ServeHTTP(c.Response(), passed)

		reads := request.Method == http.MethodGet || request.Method == http.MethodHead || temporalQuery.MatchString(request.URL.EscapedPath())
		if !reads && c.Response().Status < http.StatusBadRequest {
			caller.Record(request.Context(), "temporal.change", request.URL.Path, request.Method)
		}
		return nil
	})
}
