package traffic

import (
	"net/http"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/berth-run/berth/internal/proxy"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/web/internal/app"
	"github.com/berth-run/berth/web/internal/auth"
)

// serveOrigin answers a request to a service's own origin.
func (h handler) serveOrigin(c echo.Context) error {
	request := c.Request()
	if !slices.Contains(methods, request.Method) {
		return echo.ErrMethodNotAllowed
	}
	project, run, _ := h.origins.Find(request.Host)
	service, err := h.proxy.Service(request.Context(), project, run)
	if err == nil {
		project = service.Run().Project
	} else if project == "" { // an ID cannot be guessed, so it is no secret whether one is in use
		return err
	}
	if err == nil && request.URL.Path == grantPath {
		return h.acceptGrant(c, service)
	}
	var member *app.Project
	if err != nil || !service.Open() {
		var refused error
		member, refused = h.admitToOrigin(c, service, project)
		if refusal.KindOf(refused) == refusal.Unauthenticated && isBrowsing(request) {
			return h.askForGrant(c, project, run)
		}
		if refused != nil {
			return refused
		}
	}
	if err != nil {
		return err
	}
	return orBadGateway(c, pass(c, member, func(passed *http.Request, caller proxy.Caller) error {
		if !hasBearer(request) && request.Header.Get(echo.HeaderAuthorization) != "" { // a scheme of the service's own, as Jupyter has
			passed.Header[echo.HeaderAuthorization] = request.Header[echo.HeaderAuthorization][:1]
		}
		return service.Serve(c.Response(), passed, caller, "")
	}))
}

func hasBearer(request *http.Request) bool {
	scheme, _, _ := strings.Cut(request.Header.Get(echo.HeaderAuthorization), " ")
	return strings.EqualFold(scheme, "Bearer")
}

// admitToOrigin takes a grant for the service, which may be nil, or else a token. Berth's own session counts for nothing here.
func (h handler) admitToOrigin(c echo.Context, service *proxy.Service, project string) (*app.Project, error) {
	request := c.Request()
	if session := h.grantedSession(request, service); session != "" {
		caller, err := h.gate.BySession(request, session)
		if err != nil {
			return nil, err
		}
		return caller.Project(request.Context(), project)
	}
	if !hasBearer(request) {
		return nil, auth.ErrAnonymous
	}
	return h.members.admit(c, project)
}
