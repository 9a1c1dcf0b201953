package console

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/berth-run/berth/web/internal/auth"
	"github.com/berth-run/berth/web/internal/problem"
)

type signInPage struct {
	*frame
	Next string
}

type linkPage struct {
	*frame
	*auth.Switch
	Code, Next string
}

func (s *console) showSignIn(c echo.Context) error {
	next := auth.LocalPath(c.QueryParam("next"))
	var err error
	if code := c.QueryParam("code"); code != "" {
		var pending *auth.Switch
		if pending, err = s.gate.SignInByLink(c, code); pending != nil {
			return render(c, "link", linkPage{&frame{Title: "Sign in"}, pending, code, next})
		} else if err == nil {
			return c.Redirect(http.StatusSeeOther, next)
		}
	}
	if _, anonymous := s.gate.Caller(c); anonymous == nil {
		return c.Redirect(http.StatusSeeOther, next)
	}
	return askForToken(c, next, err)
}

func (s *console) signIn(c echo.Context) error {
	if err := readForm(c); err != nil {
		return err
	}
	form := c.Request().PostForm
	next := auth.LocalPath(form.Get("next"))
	var err error
	if code := form.Get("code"); code != "" {
		_, err = s.gate.SignInByLink(c, code)
	} else {
		err = s.gate.SignIn(c, form.Get("token"))
	}
	if err != nil {
		return askForToken(c, next, err)
	}
	return c.Redirect(http.StatusSeeOther, next)
}

func askForToken(c echo.Context, next string, refused error) error {
	f := &frame{Title: "Sign in"}
	if refused != nil {
		failure := problem.From(c.Request(), refused)
		f.status, f.Failure = failure.Status, failure.Detail
	}
	return render(c, "signin", signInPage{f, next})
}

func (s *console) signOut(c echo.Context) error {
	if err := s.gate.SignOut(c); err != nil {
		return err
	}
	return c.Redirect(http.StatusSeeOther, "/signin")
}
