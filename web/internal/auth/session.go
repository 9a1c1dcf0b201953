package auth

import (
	"net/http"
	"net/url"
	"strings"
	"unicode"

	"github.com/labstack/echo/v4"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/web/internal/app"
)

// SignIn starts a session for the holder of an API token, which was posted from Berth's own page.
func (g *Gate) SignIn(c echo.Context, token string) error {
	if err := checkOrigin(c.Request()); err != nil {
		return err
	}
	caller, err := g.try(c, strings.TrimSpace(token), apiTokens...)
	if err != nil {
		return err
	}
	return g.startSession(c, caller)
}

// Switch is a sign-in by link that the person at the browser has yet to confirm.
type Switch struct {
	// Current is the user who is signed in, if any, and As the link's.
	Current, As string
}

// SignInByLink starts a session for the holder of a link's code, and spends the link. Anybody can send a browser
// to a link of their own, so one that would replace another user, or that a page led to, does nothing
// until it is posted from Berth's own page: it returns a Switch instead.
func (g *Gate) SignInByLink(c echo.Context, code string) (*Switch, error) {
	request := c.Request()
	if err := checkOrigin(request); err != nil {
		return nil, err
	}
	caller, err := g.try(c, code, store.TokenLink)
	if refusal.KindOf(err) == refusal.Unauthenticated {
		return nil, refusal.New(refusal.Unauthenticated, "the link has been used or has expired: sign in with your token")
	}
	if err != nil {
		return nil, err
	}
	if request.Method != http.MethodPost {
		pending := &Switch{As: caller.Name()}
		if current, err := g.Caller(c); err == nil {
			pending.Current = current.Name()
		} else if refusal.KindOf(err) != refusal.Unauthenticated {
			return nil, err
		}
		site := request.Header.Get("Sec-Fetch-Site") // none for an address that was typed, pasted or opened by a program
		if site != "" && site != "none" || pending.Current != "" && pending.Current != pending.As {
			return pending, nil
		}
	}
	return nil, g.startSession(c, caller)
}

func (g *Gate) startSession(c echo.Context, caller *app.Caller) error {
	session, err := caller.StartSession(c.Request().Context())
	if err != nil {
		return err
	}
	SetCookie(c, g.cookie, session, int(app.SessionLifetime.Seconds()))
	return nil
}

// SignOut revokes the request's session, if it has one, and clears the cookie.
func (g *Gate) SignOut(c echo.Context) error {
	caller, err := g.Caller(c)
	switch {
	case err == nil:
		err = caller.EndSession(c.Request().Context())
	case refusal.KindOf(err) == refusal.Unauthenticated:
		err = checkOrigin(c.Request())
	}
	if err == nil {
		SetCookie(c, g.cookie, "", -1)
	}
	return err
}

// SetCookie sets one that scripts cannot read, for all of the request's host. A negative maxAge removes it.
func SetCookie(c echo.Context, name, value string, maxAge int) {
	c.SetCookie(&http.Cookie{
		Name: name, Value: value, Path: "/", MaxAge: maxAge,
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: c.Scheme() == "https" || strings.HasPrefix(name, api.HostOnlyPrefix),
	})
}

// StripCredentials removes Berth's token and cookies from a request that is about to be passed on.
// Other cookies stay as they were written.
func StripCredentials(header http.Header) {
	header.Del(echo.HeaderAuthorization)
	var kept []string
	for _, line := range header.Values(echo.HeaderCookie) {
		for pair := range strings.SplitSeq(line, ";") {
			if pair = strings.TrimSpace(pair); pair != "" && !api.IsBerthCookie(pair) {
				kept = append(kept, pair)
			}
		}
	}
	header.Del(echo.HeaderCookie)
	if len(kept) > 0 {
		header.Set(echo.HeaderCookie, strings.Join(kept, "; "))
	}
}

// ToSignIn redirects a browser to the sign-in page, which sends it back afterwards.
func ToSignIn(c echo.Context) error {
	target := "/signin"
	if page := PageOf(c.Request()); page != "/" {
		target += "?next=" + url.QueryEscape(page)
	}
	return c.Redirect(http.StatusSeeOther, target)
}

// PageOf returns the address of the page that a request asks for, or that its form was sent from.
func PageOf(request *http.Request) string {
	if request.Method == http.MethodGet {
		return LocalPath(request.URL.RequestURI())
	}
	from, err := url.Parse(request.Referer())
	if err != nil {
		return "/"
	}
	return LocalPath(from.RequestURI())
}

// LocalPath returns next if it is a path on this server, and otherwise "/". Browsers read \ as /, and skip tabs and newlines.
func LocalPath(next string) string {
	if !strings.HasPrefix(next, "/") || strings.HasPrefix(next, "//") || strings.Contains(next, `\`) || strings.ContainsFunc(next, unicode.IsControl) {
		return "/"
	}
	return next
}
