// Package runpod rents containers, which it calls pods, from RunPod's v2 API.
package runpod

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

// Backend is one RunPod account.
type Backend struct {
	api       *rest.Client
	limits    []*rate.Limiter
	community bool
}

// New returns a backend. With community it also offers Community Cloud, whose hosts may lack a public port.
func New(options rest.Options, community bool) *Backend {
	return &Backend{
		api:       rest.New("https://api.runpod.io/v2", options, classify),
		limits:    []*rate.Limiter{options.Speed.Limit(1500*time.Millisecond, 20)}, // at most 60 in any minute
		community: community,
	}
}

type problem struct {
	Title  string
	Status int
	Detail string
	// Errors say which fields of a request are wrong.
	Errors json.RawMessage
}

func readProblem(body []byte) problem {
	var p problem
	_ = json.Unmarshal(body, &p) // a body that is not JSON is classified by its status
	return p
}

func classify(status int, body []byte) (backend.ErrorKind, string) {
	p := readProblem(body)
	message, detail := cmp.Or(p.Detail, p.Title), strings.ToLower(p.Detail)
	if len(p.Errors) > len("null") {
		message += " " + string(p.Errors)
	}
	switch {
	case status != http.StatusBadRequest:
		return "", message
	case strings.Contains(detail, "instances available"):
		return backend.NoCapacity, message
	case strings.Contains(detail, "spend"):
		return backend.Quota, message
	}
	return "", message
}

// notFound is true only of RunPod's own word: a proxy also gives a 404.
func notFound(err error) bool {
	body, _ := rest.Failure(err, http.StatusNotFound)
	return readProblem(body).Status == http.StatusNotFound
}
