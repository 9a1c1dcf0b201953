// Package auth finds out who sent an HTTP request, from a bearer token or a session cookie.
package auth

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/web/internal/app"
)

// Gate admits callers. Its errors are refusals: Unauthenticated, Forbidden for a forged request, or TooMany.
type Gate struct {
	app      *app.App
	failures *throttle
	// cookie is the name of the session's.
	cookie string
}

// NewGate returns a gate to the app.
func NewGate(a *app.App) *Gate {
	return &Gate{app: a, failures: newThrottle(), cookie: api.SessionCookie}
}

// UseHostOnlyCookie keeps the pages of neighbouring hosts from planting a session in a browser. It needs HTTPS, and comes before any request.
func (g *Gate) UseHostOnlyCookie() { g.cookie = api.HostOnlyPrefix + api.SessionCookie }

// ErrAnonymous is the refusal of a request that has no credentials.
var ErrAnonymous = refusal.New(refusal.Unauthenticated, "sign in, or send the header Authorization: Bearer TOKEN")

const callerKey = "berth.caller"

var apiTokens = []store.TokenKind{store.TokenAPI, store.TokenBootstrap}

// Caller returns the sender of a request. An Authorization header wins over a cookie, and a request that
// changes something on the strength of a cookie must come from one of Berth's own pages.
func (g *Gate) Caller(c echo.Context) (*app.Caller, error) {
	if caller := Known(c); caller != nil {
		return caller, nil
	}
	caller, err := g.identify(c)
	if err == nil {
		c.Set(callerKey, caller)
	}
	return caller, err
}

// Known returns the caller whom the gate has already admitted for this request, or nil.
func Known(c echo.Context) *app.Caller {
	caller, _ := c.Get(callerKey).(*app.Caller)
	return caller
}

func (g *Gate) identify(c echo.Context) (*app.Caller, error) {
	request := c.Request()
	scheme, token, _ := strings.Cut(request.Header.Get(echo.HeaderAuthorization), " ")
	if strings.EqualFold(scheme, "Bearer") {
		return g.try(c, strings.TrimSpace(token), apiTokens...)
	}
	session := g.Session(request)
	if session == "" {
		return nil, ErrAnonymous
	}
	return g.BySession(request, session)
}

// Session returns the token in a request's session cookie, or nothing.
func (g *Gate) Session(request *http.Request) string {
	if cookie, err := request.Cookie(g.cookie); err == nil {
		return cookie.Value
	}
	return ""
}

// BySession returns the holder of a session, for a request that is safe or that a page of its own origin has sent.
func (g *Gate) BySession(request *http.Request, session string) (*app.Caller, error) {
	caller, err := g.app.Authenticate(request.Context(), session, store.TokenSession)
	if refusal.KindOf(err) == refusal.Unauthenticated {
		return nil, refusal.New(refusal.Unauthenticated, "the session has ended: sign in again")
	}
	if err != nil {
		return nil, err
	}
	if err := checkOrigin(request); err != nil {
		return nil, err
	}
	return caller, nil
}

// try checks a token that may be a guess.
func (g *Gate) try(c echo.Context, token string, kinds ...store.TokenKind) (*app.Caller, error) {
	from := NetworkOf(c.Request().RemoteAddr)
	caller, err := g.app.Authenticate(c.Request().Context(), token, kinds...)
	switch {
	case refusal.KindOf(err) == refusal.Unauthenticated:
		if g.failures.fail(from) {
			return nil, err
		}
	case err != nil:
		return nil, err
	// Only the admin's token can have been chosen by a person. The others cannot be guessed, so they
	// pass even from a throttled address, which a whole team may share.
	case caller.TokenKind() != store.TokenBootstrap || g.failures.admit(from):
		return caller, nil
	}
	c.Response().Header().Set(echo.HeaderRetryAfter, strconv.Itoa(int(failureInterval.Seconds())))
	return nil, refusal.New(refusal.TooMany, "too many unknown, revoked or expired tokens came from this address: check yours, and try again in %s", failureInterval)
}

// checkOrigin is the defence against cross-site request forgery. Browsers set these headers, and pages cannot.
// A sandboxed page, such as a service's, has no origin and so is refused too.
func checkOrigin(request *http.Request) error {
	safe := request.Method == http.MethodGet || request.Method == http.MethodHead || request.Method == http.MethodOptions
	if safe && request.Header.Get(echo.HeaderUpgrade) == "" {
		return nil
	}
	site := request.Header.Get("Sec-Fetch-Site")
	if site == "" { // not sent over plain HTTP, except to localhost
		if origin, err := url.Parse(request.Header.Get(echo.HeaderOrigin)); err == nil && origin.Host != "" && origin.Host == request.Host {
			return nil
		}
	}
	if site != "same-origin" {
		return refusal.New(refusal.Forbidden, "the request did not come from one of Berth's own pages, or on a service's origin from that service's; a program should send Authorization: Bearer TOKEN")
	}
	return nil
}
