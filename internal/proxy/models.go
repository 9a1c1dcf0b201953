package proxy

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"math"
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

// UnknownModelError is the refusal of a model that no service has.
type UnknownModelError struct{ error }

func (e UnknownModelError) Unwrap() error { return e.error }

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
		Statuses: api.ActiveStatuses(), // which a restart passes through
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
		list.Data = append(list.Data, modelOf(name, runs[name][0]))
	}
	return list, err
}

// Model returns one entry of Models.
func (p *Proxy) Model(ctx context.Context, project, name string) (Model, error) {
	runs, err := p.catalog(ctx, project, time.Now())
	if err != nil {
		return Model{}, err
	}
	if len(runs[name]) == 0 {
		return Model{}, unknownModel(project, name, runs)
	}
	return modelOf(name, runs[name][0]), nil
}

func modelOf(name string, oldest store.Run) Model {
	return Model{ID: name, Object: "model", Created: oldest.SubmittedAt.Time().Unix(), OwnedBy: oldest.User}
}

// ServeModel is Service.Serve for one of the services that have the model which the request's body names.
// The endpoint is a path of OpenAI's API, such as /chat/completions.
func (p *Proxy) ServeModel(w http.ResponseWriter, request *http.Request, caller Caller, project, endpoint string) error {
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
	ctx := request.Context()
	service, model, err := p.findModel(ctx, project, asked.Model, time.Now().Add(-freshFor), nil)
	if refusal.KindOf(err) != 0 || err == nil && len(service.ready) == 0 {
		service, model, err = p.findModel(ctx, project, asked.Model, time.Now(), nil)
	}
	if err != nil {
		return err
	}
	var tried []string
	elsewhere := func() bool {
		other, its, err := p.findModel(ctx, project, asked.Model, time.Now().Add(-freshFor), tried)
		if err != nil || !slices.ContainsFunc(other.ready, func(r *replica) bool { return r.serves(asked.Model) }) {
			return false
		}
		service, model = other, its
		return true
	}
	path := func(r *replica) string { return r.model.PrefixOrDefault() + endpoint }
	for {
		if err := service.checkRate(ctx, caller, unescaped(model.PrefixOrDefault())+endpoint); err != nil {
			return err
		}
		tried = append(tried, service.run.ID)
		x := &exchange{service: service, model: asked.Model, elsewhere: elsewhere, body: body, path: path}
		if err := x.serve(w, request); !errors.Is(err, errMoved) {
			return err
		}
	}
}

// findModel picks the service that has the model's least busy replica. If none is ready, it picks the oldest that would wake one.
// It leaves out those whose IDs are in tried.
func (p *Proxy) findModel(ctx context.Context, project, name string, since time.Time, tried []string) (chosen *Service, model *spec.Model, err error) {
	runs, err := p.catalog(ctx, project, since)
	if err != nil {
		return nil, nil, err
	}
	var best modelRank
	for _, run := range runs[name] {
		service, err := p.Service(ctx, project, run.Name)
		if refusal.KindOf(err) != 0 || err == nil && slices.Contains(tried, service.run.ID) {
			continue
		} else if err != nil {
			return nil, nil, err
		}
		if rank, its := service.rankFor(name); its != nil && (chosen == nil || rank.before(best)) {
			chosen, model, best = service, its, rank
		}
	}
	if chosen == nil {
		return nil, nil, unknownModel(project, name, runs)
	}
	return chosen, model, nil
}

// modelRank is how well a service could take a request. Of those that are equally busy, the one that was used longest ago does.
type modelRank struct {
	busyness int
	used     time.Time
}

// These rank a service with no ready replica behind all others.
const (
	asleep = math.MaxInt - 1
	down   = math.MaxInt
)

func (a modelRank) before(b modelRank) bool {
	return a.busyness < b.busyness || a.busyness == b.busyness && a.used.Before(b.used)
}

// rankFor also returns the service's model of that name, or nil if it has none any more.
func (s *Service) rankFor(name string) (modelRank, *spec.Model) {
	e := s.entry
	e.mu.Lock()
	defer e.mu.Unlock()
	switch r := leastBusy(s.ready, 0, func(r *replica) bool { return r.serves(name) }); {
	case r != nil && e.meter != nil:
		return modelRank{r.busyness(), e.meter.used}, r.model
	case r != nil:
		return modelRank{busyness: r.busyness()}, r.model
	case s.config.Model == nil || s.config.Model.Name != name:
		return modelRank{}, nil
	case s.holds():
		return modelRank{busyness: asleep}, s.config.Model
	default:
		return modelRank{busyness: down}, s.config.Model
	}
}

func unknownModel(project, name string, runs map[string][]store.Run) error {
	known := "none"
	if len(runs) > 0 {
		known = strings.Join(slices.Sorted(maps.Keys(runs)), ", ")
	}
	return UnknownModelError{refusal.New(refusal.NotFound, "no service in project %s has the model %.200q; its models are: %s", project, name, known)}
}
