package proxy

import (
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/spec"
)

const (
	// maxModelBody leaves room for pictures in a prompt.
	maxModelBody = 32 << 20
	maxServices  = 10000
)

// Model is an entry in OpenAI's list of models.
type Model struct {
	ID      string `json:"id"`
	Object  string `json:"object"`
	Created int64  `json:"created"`
	OwnedBy string `json:"owned_by"`
}

// ModelList is OpenAI's list of models.
type ModelList struct {
	Object string  `json:"object"`
	Data   []Model `json:"data"`
}

// catalog says which of a project's runs serve each model, oldest first.
type catalog struct {
	mu     sync.Mutex
	runs   map[string][]store.Run
	readAt time.Time
}

// catalog returns what was read no earlier than since.
func (p *Proxy) catalog(ctx context.Context, project string, since time.Time) (map[string][]store.Run, error) {
	p.mu.Lock()
	c := p.catalogs[project]
	if c == nil {
		c = &catalog{}
		p.catalogs[project] = c
	}
	p.mu.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.readAt.Before(since) {
		began := time.Now()
		runs, err := p.readCatalog(ctx, project)
		if err != nil {
			return nil, err
		}
		c.runs, c.readAt = runs, began
	}
	return c.runs, nil
}

func (p *Proxy) readCatalog(ctx context.Context, project string) (map[string][]store.Run, error) {
	rows, err := p.store.ListRuns(ctx, store.RunFilter{
		Project: project, Type: spec.TypeService, Limit: maxServices,
		Statuses: []api.RunStatus{api.RunSubmitted, api.RunPending, api.RunProvisioning, api.RunRunning},
	})
	if err != nil {
		return nil, err
	}
	runs := map[string][]store.Run{}
	for _, row := range slices.Backward(rows) {
		service, err := p.Service(ctx, project, row.Name)
		if refusal.KindOf(err) != 0 { // it has just ended
			continue
		} else if err != nil {
			return nil, err
		}
		for name := range service.models() {
			runs[name] = append(runs[name], row)
		}
	}
	return runs, nil
}

// models are the one that the service is to have, and any that its older replicas still serve.
func (s *Service) models() map[string]bool {
	names := map[string]bool{}
	if s.config.Model != nil {
		names[s.config.Model.Name] = true
	}
	for _, r := range s.ready {
		if r.model != nil {
			names[r.model.Name] = true
		}
	}
	return names
}

// Models lists the models of a project's active services.
func (p *Proxy) Models(ctx context.Context, project string) (ModelList, error) {
	runs, err := p.catalog(ctx, project, time.Now())
	list := ModelList{Object: "list", Data: []Model{}}
	for _, name := range slices.Sorted(maps.Keys(runs)) {
		first := runs[name][0]
		list.Data = append(list.Data, Model{ID: name, Object: "model", Created: first.SubmittedAt.Time().Unix(), OwnedBy: first.User})
	}
	return list, err
}

// ServeModel is Service.Serve for the service that has the model which the request's body names.
// The endpoint is a path of OpenAI's API, such as /chat/completions.
func (p *Proxy) ServeModel(w http.ResponseWriter, request *http.Request, project, endpoint string) error {
	body, err := io.ReadAll(io.LimitReader(request.Body, maxModelBody+1))
	if len(body) > maxModelBody {
		return refusal.New(refusal.TooLarge, "a request to a model may be %d MiB at most; send a larger one to the service's own path", maxModelBody>>20)
	}
	var asked struct {
		Model string `json:"model"`
	}
	if err != nil || json.Unmarshal(body, &asked) != nil || asked.Model == "" {
		return refusal.New(refusal.Invalid, `the body must be a JSON object that names its "model"`)
	}
	x, err := p.findModel(request.Context(), project, asked.Model, time.Now().Add(-freshFor))
	if refusal.KindOf(err) != 0 || err == nil && len(x.replicas) == 0 {
		x, err = p.findModel(request.Context(), project, asked.Model, time.Now())
	}
	if err != nil {
		return err
	}
	x.body, x.path = body, func(r *replica) string { return r.model.PrefixOrDefault() + endpoint }
	return x.serve(w, request)
}

// findModel picks the oldest service that is ready, so that a newer one cannot take over a model's traffic.
func (p *Proxy) findModel(ctx context.Context, project, model string, since time.Time) (*exchange, error) {
	runs, err := p.catalog(ctx, project, since)
	if err != nil {
		return nil, err
	}
	var x *exchange
	for _, run := range runs[model] {
		service, err := p.Service(ctx, project, run.Name)
		if refusal.KindOf(err) != 0 {
			continue
		} else if err != nil {
			return nil, err
		}
		x = &exchange{service: service, replicas: slices.DeleteFunc(slices.Clone(service.ready), func(r *replica) bool {
			return r.model == nil || r.model.Name != model
		})}
		if len(x.replicas) > 0 {
			break
		}
	}
	if x != nil {
		return x, nil
	}
	known := "none"
	if len(runs) > 0 {
		known = strings.Join(slices.Sorted(maps.Keys(runs)), ", ")
	}
	return nil, refusal.New(refusal.NotFound, "no service in project %s has the model %.200q; its models are: %s", project, model, known)
}
