// Package problem turns errors into what a client may be told of them.
package problem

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/spec"
)

var statuses = map[refusal.Kind]int{
	refusal.Invalid:         http.StatusBadRequest,
	refusal.Unauthenticated: http.StatusUnauthorized,
	refusal.Forbidden:       http.StatusForbidden,
	refusal.NotFound:        http.StatusNotFound,
	refusal.Conflict:        http.StatusConflict,
	refusal.TooLarge:        http.StatusRequestEntityTooLarge,
	refusal.TooMany:         http.StatusTooManyRequests,
	refusal.Unavailable:     http.StatusServiceUnavailable,
}

// From describes the error that ended a request. One that is not the caller's fault may hold anything,
// so it goes to the log, and the caller gets a reference to it.
func From(request *http.Request, err error) api.Problem {
	if faults, ok := errors.AsType[spec.Problems](err); ok {
		problem := with(http.StatusBadRequest, faults.Error())
		problem.Errors = faults
		return problem
	}
	if status, ok := statuses[refusal.KindOf(err)]; ok {
		return with(status, err.Error())
	}
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return with(http.StatusRequestEntityTooLarge, fmt.Sprintf("the request's body is over the limit of %d bytes", tooLarge.Limit))
	}
	if routing, ok := errors.AsType[*echo.HTTPError](err); ok && routing.Code < http.StatusInternalServerError {
		return with(routing.Code, fmt.Sprintf("%s %.200q: %v", request.Method, request.URL.Path, routing.Message))
	}
	if errors.Is(request.Context().Err(), context.Canceled) {
		return with(http.StatusServiceUnavailable, "the request was cancelled, or the server is stopping")
	}
	reference := store.NewID()
	slog.ErrorContext(request.Context(), "a request failed", "reference", reference, "method", request.Method, "path", request.URL.Path, "error", err)
	return with(http.StatusInternalServerError, "the server failed; its log has the cause under the reference "+reference)
}

func with(status int, detail string) api.Problem {
	return api.Problem{Title: http.StatusText(status), Status: status, Detail: detail}
}
