package web

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/berth-run/berth/internal/metrics"
	"github.com/berth-run/berth/web/internal/auth"
	"github.com/berth-run/berth/web/internal/rest"
)

// observe counts and logs each request. The query is left out, since a sign-in link's code is in it.
func observe(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		began := time.Now()
		if err := next(c); err != nil {
			c.Error(err)
		}
		request, status, took := c.Request(), c.Response().Status, time.Since(began)
		metrics.ObserveRequest(c.Path(), strconv.Itoa(status), took)
		if slog.Default().Enabled(request.Context(), slog.LevelDebug) {
			user := ""
			if caller := auth.Known(c); caller != nil {
				user = caller.Name()
			}
			slog.DebugContext(request.Context(), "request", "method", request.Method, "path", request.URL.Path,
				"status", status, "took", took, "user", user, "from", request.RemoteAddr)
		}
		return nil
	}
}

func recoverPanics(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) (err error) {
		defer func() {
			cause := recover()
			if failure, ok := cause.(error); ok && errors.Is(failure, http.ErrAbortHandler) {
				panic(cause) // net/http cuts the connection, as was meant
			}
			if cause != nil {
				err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
			}
		}()
		return next(c)
	}
}

const (
	contentSecurityPolicy = "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
	// maxBodyBytes leaves room for a configuration of the largest size in a URL-encoded form.
	maxBodyBytes = 4 << 20
	// proxyPrefix starts the paths whose bodies and headers are a service's own.
	proxyPrefix = "/proxy/"
)

// protect gives every route of Berth's own the safe headers, a bounded body and a bounded wait for its reader.
func protect(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if strings.HasPrefix(c.Path(), proxyPrefix) {
			return next(c)
		}
		header := c.Response().Header()
		header.Set(echo.HeaderContentSecurityPolicy, contentSecurityPolicy)
		header.Set(echo.HeaderXContentTypeOptions, "nosniff")
		header.Set(echo.HeaderReferrerPolicy, "same-origin")
		header.Set(echo.HeaderCacheControl, "no-store")
		if c.Path() != rest.UploadRoute {
			c.Request().Body = http.MaxBytesReader(c.Response().Writer, c.Request().Body, maxBodyBytes)
		}
		return dropIfStalled(c, maxReplyPause, next)
	}
}
