// Package vastai rents containers on the Vast.ai marketplace.
package vastai

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/cloud/rest"
)

// Backend is one Vast.ai account.
type Backend struct {
	Quota Quota

	api                                *rest.Client
	datacenterOnly                     bool
	search, create, get, list, destroy []*rate.Limiter
}

// New returns a backend. With datacenterOnly it leaves out hosts outside certified data centres.
func New(options rest.Options, datacenterOnly bool) *Backend {
	limit := func(gap time.Duration, burst int) []*rate.Limiter {
		return []*rate.Limiter{options.Speed.Limit(gap, burst)}
	}
	return &Backend{
		api:            rest.New("https://console.vast.ai", options, classify),
		datacenterOnly: datacenterOnly,
		search:         limit(12*time.Second, 5), // at most 10 in any minute
		create:         limit(4500*time.Millisecond, 1),
		get:            limit(2*time.Second, 1),
		list:           limit(time.Second, 1),
		destroy:        limit(3*time.Second, 1),
	}
}

// problem is an error's body. Any field may be missing, and a 200 can carry one.
type problem struct {
	Error   string `json:"error"`
	Msg     string `json:"msg"`
	Message string `json:"message"`
	Detail  string `json:"detail"`
}

func readProblem(body []byte) problem {
	var p problem
	_ = json.Unmarshal(body, &p) // a body that is not JSON is classified by its status
	return p
}

func classify(status int, body []byte) (backend.ErrorKind, string) {
	p := readProblem(body)
	message := cmp.Or(p.Msg, p.Message, p.Detail, p.Error)
	text := strings.ToLower(p.Error + " " + message)
	switch {
	case status >= http.StatusInternalServerError:
		return "", message
	case strings.Contains(text, "no_such_ask"):
		return backend.NoCapacity, message
	case p.Error == "auth_error", strings.Contains(text, "invalid user key"):
		return backend.Auth, message
	case p.Error == "insufficient_credit", p.Error == "search_quota_exceeded", strings.Contains(text, "spend"):
		return backend.Quota, message
	case strings.Contains(text, "too frequent"):
		return backend.Unavailable, message
	}
	return "", message
}
