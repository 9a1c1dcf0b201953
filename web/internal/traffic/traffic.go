// Package traffic admits requests to services and models, and hands them to the proxy.
package traffic

import (
	"errors"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/proxy"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/web/internal/app"
	"github.com/berth-run/berth/web/internal/auth"
)

const services = "/proxy/services/"

var methods = []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions}

type handler struct {
	proxy   *proxy.Proxy
	store   *store.Store
	gate    *auth.Gate
	members *memberCache
	origins proxy.Origins
}

// Mount adds the routes under /proxy/. It also takes every request to a service's own origin, which reaches
// no route of Berth's, and passes through only the middleware that is given.
func Mount(e *echo.Echo, a *app.App, gate *auth.Gate, origins proxy.Origins, middleware ...echo.MiddlewareFunc) {
	h := handler{proxy: proxy.New(a.Store, a.Control), store: a.Store, gate: gate, members: newMemberCache(a.Store, gate), origins: origins}
	e.Match(methods, services+"*", h.serveService)
	h.mountModels(e)
	serveOrigin := h.serveOrigin
	for _, wrap := range slices.Backward(middleware) {
		serveOrigin = wrap(serveOrigin)
	}
	e.Pre(func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			if _, _, found := origins.Find(c.Request().Host); !found {
				return next(c)
			}
			c.SetPath(services + "*")
			return serveOrigin(c)
		}
	})
}

func (h handler) serveService(c echo.Context) error {
	request := c.Request()
	project, rest, _ := strings.Cut(strings.TrimPrefix(request.URL.EscapedPath(), services), "/")
	run, path, slash := strings.Cut(rest, "/")
	prefix := services + project + "/" + run

	service, err := h.proxy.Service(request.Context(), project, run)
	var member *app.Project
	if err != nil || !service.Open() || project == "" { // only a member learns whether there is such a service
		var refused error
		member, refused = h.members.admit(c, project)
		if refusal.KindOf(refused) == refusal.Unauthenticated && isBrowsing(request) {
			return auth.ToSignIn(c)
		}
		if refused != nil {
			return refused
		}
	}
	switch {
	case err != nil:
		return err
	case !slash: // or a page's relative links would lead out of the service
		return c.Redirect(http.StatusTemporaryRedirect, strings.TrimSuffix(prefix+"/?"+request.URL.RawQuery, "?"))
	case path == api.OpenPath:
		return h.open(c, service, prefix)
	}
	return orBadGateway(c, pass(c, member, func(passed *http.Request, caller proxy.Caller) error {
		return service.Serve(c.Response(), passed, caller, prefix)
	}))
}

func isBrowsing(request *http.Request) bool {
	return request.Method == http.MethodGet && request.Header.Get(echo.HeaderAuthorization) == "" &&
		strings.Contains(request.Header.Get(echo.HeaderAccept), echo.MIMETextHTML)
}

// pass calls serve with a request that has no credentials, and that ends if the member, where there is one, loses access.
func pass(c echo.Context, member *app.Project, serve func(*http.Request, proxy.Caller) error) error {
	request := c.Request()
	ctx, caller := request.Context(), proxy.Caller{Network: auth.NetworkOf(request.RemoteAddr), Header: request.Header.Get}
	if member != nil {
		var cancel func()
		ctx, cancel = member.WhileAllowed(ctx)
		defer cancel()
		caller.User = member.UserName()
	}
	passed := request.WithContext(ctx)
	passed.Header = request.Header.Clone()
	auth.StripCredentials(passed.Header)
	err := serve(passed, caller)
	if retry, ok := errors.AsType[proxy.RetryError](err); ok {
		c.Response().Header().Set(echo.HeaderRetryAfter, strconv.Itoa(int(math.Ceil(retry.After.Seconds()))))
	}
	return err
}

func badGateway(err error) api.Problem {
	return api.Problem{Title: http.StatusText(http.StatusBadGateway), Status: http.StatusBadGateway, Detail: err.Error()}
}

func orBadGateway(c echo.Context, err error) error {
	if !errors.Is(err, proxy.ErrNoReply) {
		return err
	}
	c.Response().Header().Set(echo.HeaderContentType, api.ProblemType)
	return c.JSON(http.StatusBadGateway, badGateway(err))
}
