// Package traffic admits requests to services and models, and hands them to the proxy.
package traffic

import (
	"errors"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/proxy"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/web/internal/app"
	"github.com/berth-run/berth/web/internal/auth"
)

const (
	services = "/proxy/services/"
	models   = "/proxy/models/:project"
)

var methods = []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions}

type handler struct {
	proxy  *proxy.Proxy
	passes *passes
}

// Mount adds the routes under /proxy/.
func Mount(e *echo.Echo, a *app.App, gate *auth.Gate) {
	h := handler{proxy: proxy.New(a.Store, a.Control), passes: newPasses(a.Store, gate)}
	e.Match(methods, services+"*", h.serveService)
	for _, base := range []string{models, models + "/v1"} {
		e.GET(base+"/models", h.listModels)
		for _, endpoint := range []string{"/chat/completions", "/completions", "/embeddings"} {
			e.POST(base+endpoint, func(c echo.Context) error { return h.serveModel(c, endpoint) })
		}
	}
}

func (h handler) serveService(c echo.Context) error {
	request := c.Request()
	project, rest, _ := strings.Cut(strings.TrimPrefix(request.URL.EscapedPath(), services), "/")
	run, _, slash := strings.Cut(rest, "/")
	prefix := services + project + "/" + run

	service, err := h.proxy.Service(request.Context(), project, run)
	var member *app.Project
	if err != nil || !service.Open() { // only a member learns whether there is such a service
		var refused error
		member, refused = h.passes.admit(c, project)
		if refusal.KindOf(refused) == refusal.Unauthenticated && isBrowsing(request) {
			return auth.ToSignIn(c)
		}
		if refused != nil {
			return refused
		}
	}
	if err != nil {
		return err
	}
	if !slash { // or a page's relative links would lead out of the service
		return c.Redirect(http.StatusTemporaryRedirect, strings.TrimSuffix(prefix+"/?"+request.URL.RawQuery, "?"))
	}
	return pass(c, member, func(passed *http.Request) error { return service.Serve(c.Response(), passed, prefix) })
}

func isBrowsing(request *http.Request) bool {
	return request.Method == http.MethodGet && request.Header.Get(echo.HeaderAuthorization) == "" &&
		strings.Contains(request.Header.Get(echo.HeaderAccept), echo.MIMETextHTML)
}

func (h handler) listModels(c echo.Context) error {
	member, err := h.passes.admit(c, c.Param("project"))
	if err != nil {
		return err
	}
	list, err := h.proxy.Models(c.Request().Context(), member.Name())
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, list)
}

func (h handler) serveModel(c echo.Context, endpoint string) error {
	member, err := h.passes.admit(c, c.Param("project"))
	if err != nil {
		return err
	}
	return pass(c, member, func(passed *http.Request) error {
		return h.proxy.ServeModel(c.Response(), passed, member.Name(), endpoint)
	})
}

// pass calls serve with a request that has no credentials, and that ends if the member, where there is one, loses access.
func pass(c echo.Context, member *app.Project, serve func(*http.Request) error) error {
	ctx := c.Request().Context()
	if member != nil {
		var cancel func()
		ctx, cancel = member.WhileAllowed(ctx)
		defer cancel()
	}
	passed := c.Request().Clone(ctx)
	auth.StripCredentials(passed.Header)
	err := serve(passed)
	if errors.Is(err, proxy.ErrNoReply) {
		c.Response().Header().Set(echo.HeaderContentType, api.ProblemType)
		return c.JSON(http.StatusBadGateway, api.Problem{Title: http.StatusText(http.StatusBadGateway), Status: http.StatusBadGateway, Detail: err.Error()})
	}
	return err
}
