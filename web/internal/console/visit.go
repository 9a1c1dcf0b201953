package console

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/control"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/web/internal/app"
	"github.com/berth-run/berth/web/internal/auth"
	"github.com/berth-run/berth/web/internal/problem"
)

const (
	// projectCookie remembers the project for addresses that name none.
	projectCookie = "berth_project"
	frameKey      = "console.frame"
)

// visit is one request of a signed-in user.
type visit struct {
	*frame
	c      echo.Context
	ctx    context.Context
	caller *app.Caller
	// project is nil outside inProject.
	project *app.Project
}

// handler shows a page, or does an action: the change that a posted form asks for.
type handler func(*visit) error

// signedIn sends anybody else to the sign-in page.
func (s *console) signedIn(handle handler) echo.HandlerFunc {
	return func(c echo.Context) error {
		caller, err := s.gate.Caller(c)
		if refusal.KindOf(err) == refusal.Unauthenticated {
			return auth.ToSignIn(c)
		}
		if err != nil {
			return err
		}
		v := &visit{frame: &frame{path: c.Request().URL.Path, Query: c.Request().URL.Query(), namespace: s.namespace}, c: c, ctx: c.Request().Context(), caller: caller}
		if v.Me, err = caller.Whoami(v.ctx); err != nil {
			return err
		}
		v.chooseProject()
		c.Set(frameKey, v.frame)
		if err := readForm(c); err != nil {
			return err
		}
		v.Posted = c.Request().PostForm
		return handle(v)
	}
}

// inProject also opens the project that the address names, or else the one last used.
func (s *console) inProject(handle handler) echo.HandlerFunc {
	return s.signedIn(func(v *visit) (err error) {
		name := cmp.Or(v.Query.Get("project"), v.Project.Name)
		if name == "" {
			return refusal.New(refusal.Forbidden, "%s is not in any project yet: ask an admin to add you to one", v.Me.User)
		}
		if v.project, err = v.caller.Project(v.ctx, name); err != nil {
			return err
		}
		v.Query.Set("project", name)
		return handle(v)
	})
}

func readForm(c echo.Context) error {
	err := c.Request().ParseForm()
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); err == nil || tooLarge {
		return err
	}
	return refusal.New(refusal.Invalid, "the form cannot be read: %v", err)
}

func (v *visit) rememberedProject() string {
	if cookie, err := v.c.Cookie(projectCookie); err == nil {
		return cookie.Value
	}
	return ""
}

func (v *visit) chooseProject() {
	for _, name := range []string{v.Query.Get("project"), v.rememberedProject(), control.MainProject} {
		if at := slices.IndexFunc(v.Me.Projects, func(p api.Project) bool { return p.Name == name }); at >= 0 {
			v.Project = v.Me.Projects[at]
			return
		}
	}
	if len(v.Me.Projects) > 0 {
		v.Project = v.Me.Projects[0]
	}
}

// page completes the frame for a whole page. Pairs are parameters of its stream of changes.
func (v *visit) page(title, section string, pairs ...string) *frame {
	v.Title, v.Section, v.Address = title, section, v.with()
	if v.Project.Name == "" {
		return v.frame
	}
	v.Stream = v.Link("/live", pairs...)
	// Another tab that refreshes itself must not change where this one starts next time.
	if v.rememberedProject() != v.Project.Name && v.c.Request().Header.Get("Berth-Refresh") == "" {
		auth.SetCookie(v.c, projectCookie, v.Project.Name, 365*24*3600)
	}
	return v.frame
}

// act handles a form that is posted to a path under its page's. It leads back to the page, or shows it
// at once if there is something to say that no later request could: a failure or a new token.
func (s *console) act(action, show handler) handler {
	return func(v *visit) error {
		v.path, v.action = path.Dir(v.path), path.Base(v.path)
		err := s.outcomes.once(v, action)
		if err == nil && v.Issued == nil {
			return v.c.Redirect(http.StatusSeeOther, v.with())
		}
		if err != nil {
			v.fail(err)
		} else {
			v.Posted = nil
		}
		return show(v)
	}
}

func (v *visit) fail(err error) {
	failure := problem.From(v.c.Request(), err)
	v.status, v.Failure, v.Faults = failure.Status, failure.Detail, failure.Errors
}

// explain puts an error into words for a page that goes on without what failed.
func (v *visit) explain(err error) string { return problem.From(v.c.Request(), err).Detail }

// text returns a posted value with the line ends that were typed, which browsers send as CRLF.
func (v *visit) text(name string) string { return strings.ReplaceAll(v.Posted.Get(name), "\r\n", "\n") }

// number reads a whole number from 0 up, which is 0 if the text is empty.
func number(name, text string) (int, error) {
	n, err := strconv.Atoi(cmp.Or(text, "0"))
	if err != nil || n < 0 {
		return 0, refusal.New(refusal.Invalid, "%s must be a whole number from 0 up, not %.64q", name, text)
	}
	return n, nil
}
