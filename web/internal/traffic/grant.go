package traffic

import (
	"crypto/rand"
	"html"
	"net/http"
	"net/url"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/proxy"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/web/internal/app"
	"github.com/berth-run/berth/web/internal/auth"
)

// Signing in carries over to a service's origin in three steps. The origin gives the browser a nonce (askForGrant). Berth's own
// origin seals the session and that nonce into a short-lived code (open). The service's origin swaps the code for a cookie
// (acceptGrant). The nonce makes the code useless in any other browser, so it can be neither stolen nor planted.
const (
	grantPath   = "/.berth/grant"
	grantCookie = "berth_grant"
	nonceCookie = "berth_nonce"
	codeLife    = time.Minute
	// nonceLife leaves time to find a token and sign in.
	nonceLife = time.Hour
)

func (h handler) cookieName(name string) string {
	if h.origins.HostOnlyCookies() {
		return api.HostOnlyPrefix + name
	}
	return name
}

func (h handler) cookie(request *http.Request, name string) string {
	if cookie, err := request.Cookie(h.cookieName(name)); err == nil {
		return cookie.Value
	}
	return ""
}

// grantedSession returns the session behind a request's grant for a service, or nothing.
func (h handler) grantedSession(request *http.Request, service *proxy.Service) string {
	if cookie := h.cookie(request, grantCookie); cookie != "" && service != nil {
		if grant, valid := h.store.OpenGrant(service.Run().ID, cookie); valid && grant.Nonce == "" {
			return grant.Session
		}
	}
	return ""
}

func (h handler) askForGrant(c echo.Context, project, run string) error {
	nonce := h.cookie(c.Request(), nonceCookie) // tabs that open together share one
	if nonce == "" {
		nonce = rand.Text()
	}
	auth.SetCookie(c, h.cookieName(nonceCookie), nonce, int(nonceLife.Seconds()))
	target := h.origins.Berth
	target.Path = services + project + "/" + run + "/" + api.OpenPath
	target.RawQuery = url.Values{"nonce": {nonce}, "next": {auth.PageOf(c.Request())}}.Encode()
	c.Response().Header().Set(echo.HeaderCacheControl, "no-store")
	return c.Redirect(http.StatusSeeOther, target.String())
}

// open sends a browser on to a service, which the caller may use. Its origin asks for a grant if it needs one.
func (h handler) open(c echo.Context, service *proxy.Service, prefix string) error {
	if h.origins.Domain == "" {
		return c.Redirect(http.StatusSeeOther, prefix+"/")
	}
	next, nonce := auth.LocalPath(c.QueryParam("next")), c.QueryParam("nonce")
	if session := h.gate.Session(c.Request()); nonce != "" && session != "" {
		code, err := h.store.SealGrant(service.Run().ID, store.ServiceGrant{Session: session, Nonce: nonce, ExpiresAt: time.Now().Add(codeLife)})
		if err != nil {
			return err
		}
		next = grantPath + "?" + url.Values{"code": {code}, "next": {next}}.Encode()
	}
	// A page and not a redirect, which the sign-in form's policy would forbid to lead to another origin.
	target, header := h.origins.Of(service)+next, c.Response().Header()
	header.Set("Refresh", "0; url="+target)
	header.Set(echo.HeaderContentSecurityPolicy, "default-src 'none'")
	header.Set(echo.HeaderCacheControl, "no-store")
	header.Set(echo.HeaderReferrerPolicy, "no-referrer")
	name := html.EscapeString(service.Run().Name)
	return c.HTML(http.StatusOK, `<!doctype html><title>`+name+`</title><a href="`+html.EscapeString(target)+`">Open `+name+`</a>`)
}

func (h handler) acceptGrant(c echo.Context, service *proxy.Service) error {
	runID := service.Run().ID
	grant, valid := h.store.OpenGrant(runID, c.QueryParam("code"))
	if !valid || grant.Nonce == "" || grant.Nonce != h.cookie(c.Request(), nonceCookie) {
		return refusal.New(refusal.Forbidden, "the link has expired, is another browser's, or this one refuses cookies: open %s/ again", h.origins.Of(service))
	}
	cookie, err := h.store.SealGrant(runID, store.ServiceGrant{Session: grant.Session, ExpiresAt: time.Now().Add(app.SessionLifetime)})
	if err != nil {
		return err
	}
	auth.SetCookie(c, h.cookieName(grantCookie), cookie, int(app.SessionLifetime.Seconds()))
	c.Response().Header().Set(echo.HeaderCacheControl, "no-store")
	return c.Redirect(http.StatusSeeOther, auth.LocalPath(c.QueryParam("next")))
}
