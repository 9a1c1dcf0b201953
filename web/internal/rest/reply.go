package rest

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/web/internal/app"
	"github.com/berth-run/berth/web/internal/problem"
)

// reply returns a function that sends a result, or passes its error on.
func reply[T any](c *call, status int) func(T, error) error {
	return func(result T, err error) error {
		if err != nil {
			return err
		}
		return c.JSON(status, result)
	}
}

// empty sends a status alone, or passes the error on.
func (c *call) empty(status int, err error) error {
	if err != nil {
		return err
	}
	return c.NoContent(status)
}

func list[T any](items []T, err error) (api.List[T], error) { return api.List[T]{Items: items}, err }

// replyList sends a whole list.
func replyList[T any](c *call, items []T, err error) error {
	return reply[api.List[T]](c, http.StatusOK)(list(items, err))
}

const (
	maxWaitSeconds = 60
	// reloadPause keeps a busy project from making each waiting client read the database at every change.
	reloadPause = 25 * time.Millisecond
)

// subscription is a source of changes, as app.Project.Changes returns it.
type subscription func() (changed <-chan struct{}, cancel func())

func projectChanges(p *app.Project, runIDs ...string) subscription {
	return func() (<-chan struct{}, func()) { return p.Changes(runIDs...) }
}

// watch sends what load returns, with an ETag. If the client has that already, it waits for it to differ.
func watch[T any](c *call, p *app.Project, subscribe subscription, load func() (T, error)) error {
	wait := time.Duration(min(c.int("wait"), maxWaitSeconds)) * time.Second
	if c.bad != nil {
		return c.bad
	}
	known := strings.TrimPrefix(c.Request().Header.Get("If-None-Match"), "W/") // a proxy that compresses weakens the tag
	if known == "" || wait == 0 {
		if sent, err := sendIfNew(c, known, load); sent || err != nil {
			return err
		}
		return c.NoContent(http.StatusNotModified)
	}
	changed, unsubscribe := subscribe()
	defer unsubscribe()
	allowed, cancel := p.WhileAllowed(c.ctx)
	defer cancel()
	timeout := time.After(wait)
	for {
		if sent, err := sendIfNew(c, known, load); sent || err != nil {
			return err
		}
		loadedAt := time.Now()
		select {
		case <-changed:
			time.Sleep(reloadPause - time.Since(loadedAt))
		case <-timeout:
			return c.NoContent(http.StatusNotModified)
		case <-allowed.Done():
			return context.Cause(allowed)
		}
	}
}

func sendIfNew[T any](c *call, known string, load func() (T, error)) (sent bool, err error) {
	result, err := load()
	if err != nil {
		return false, err
	}
	body, err := json.Marshal(result)
	if err != nil {
		return false, err
	}
	sum := sha256.Sum256(body)
	tag := fmt.Sprintf(`"%x"`, sum[:12])
	c.Response().Header().Set("ETag", tag)
	if tag == known {
		return false, nil
	}
	return true, c.JSONBlob(http.StatusOK, append(body, '\n'))
}

// WriteError answers with a problem. If the reply has begun, it cuts the connection, so that a part cannot pass for the whole.
func WriteError(err error, c echo.Context) {
	found := problem.From(c.Request(), err)
	if c.Response().Committed {
		panic(http.ErrAbortHandler)
	}
	if found.Status == http.StatusUnauthorized {
		c.Response().Header().Set(echo.HeaderWWWAuthenticate, `Bearer realm="berth"`)
	}
	c.Response().Header().Set(echo.HeaderContentType, api.ProblemType)
	c.Response().WriteHeader(found.Status)
	_ = json.NewEncoder(c.Response()).Encode(found) // the client may have gone
}
