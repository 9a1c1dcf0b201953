package traffic

import (
	"errors"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/proxy"
	"github.com/berth-run/berth/web/internal/app"
	"github.com/berth-run/berth/web/internal/problem"
)

// ModelsPrefix starts the paths of OpenAI's API, whose errors WriteModelError writes.
const ModelsPrefix = "/proxy/models/"

func (h handler) mountModels(e *echo.Echo) {
	forMember := func(serve func(echo.Context, *app.Project) error) echo.HandlerFunc {
		return func(c echo.Context) error {
			member, err := h.members.admit(c, c.Param("project"))
			if err != nil {
				return err
			}
			return serve(c, member)
		}
	}
	for _, base := range []string{ModelsPrefix + ":project", ModelsPrefix + ":project/v1"} {
		e.GET(base+"/models", forMember(h.listModels))
		e.GET(base+"/models/*", forMember(h.getModel))
		for _, endpoint := range []string{"/chat/completions", "/completions", "/embeddings", "/responses"} {
			e.POST(base+endpoint, forMember(func(c echo.Context, member *app.Project) error {
				return pass(c, member, func(passed *http.Request, caller proxy.Caller) error {
					return h.proxy.ServeModel(c.Response(), passed, caller, member.Name(), endpoint)
				})
			}))
		}
	}
}

func (h handler) listModels(c echo.Context, member *app.Project) error {
	list, err := h.proxy.Models(c.Request().Context(), member.Name())
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, list)
}

// getModel reads the name from the unescaped path, since clients differ on whether to escape the slash in it.
func (h handler) getModel(c echo.Context, member *app.Project) error {
	_, name, _ := strings.Cut(strings.TrimPrefix(c.Request().URL.Path, ModelsPrefix), "/models/")
	model, err := h.proxy.Model(c.Request().Context(), member.Name(), name)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, model)
}

// modelError is an error in OpenAI's shape. It also has the fields of a Problem, which earlier clients read.
type modelError struct {
	api.Problem
	Error struct {
		Message string  `json:"message"`
		Type    string  `json:"type"`
		Param   *string `json:"param"`
		Code    *string `json:"code"`
	} `json:"error"`
}

// WriteModelError answers a request under ModelsPrefix whose reply has not begun.
func WriteModelError(err error, c echo.Context) {
	reply := modelError{Problem: badGateway(err)}
	if !errors.Is(err, proxy.ErrNoReply) {
		reply.Problem = problem.From(c.Request(), err)
	}
	reply.Error.Message, reply.Error.Type = reply.Detail, "invalid_request_error"
	switch {
	case errors.As(err, &proxy.UnknownModelError{}):
		reply.Error.Param, reply.Error.Code = new("model"), new("model_not_found")
	case reply.Status == http.StatusUnauthorized:
		reply.Error.Code = new("invalid_api_key")
		c.Response().Header().Set(echo.HeaderWWWAuthenticate, `Bearer realm="berth"`)
	case reply.Status == http.StatusTooManyRequests:
		reply.Error.Type, reply.Error.Code = "requests", new("rate_limit_exceeded")
	case reply.Status >= http.StatusInternalServerError:
		reply.Error.Type = "server_error"
	}
	c.Response().Header().Set(echo.HeaderContentType, api.ProblemType)
	_ = c.JSON(reply.Status, reply) // the client may have gone
}
