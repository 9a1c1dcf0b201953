// Package cloud rents machines: it finds offers across a project's backends, and creates and deletes
// machines in steps that are safe to repeat after a crash.
package cloud

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/offers"
	"github.com/berth-run/berth/spec"
)

// ErrNotConfigured is returned, as backend.Invalid, for a backend that is not, or no longer, in server.yml.
var ErrNotConfigured = errors.New("not configured in server.yml")

// Options are a Market's hooks. Each may be nil.
type Options struct {
	// Custom connects to a backend of type custom.
	Custom func(project string, config Config) (backend.Backend, error)
	// OnError is told of every failed call to a backend.
	OnError func(project, backend string, kind backend.ErrorKind)
	// Transport carries the requests of the built-in backends.
	Transport http.RoundTripper
	// Starts returns how machines have started since a time, for the ranking to learn from.
	Starts func(ctx context.Context, since time.Time) ([]offers.Start, error)
}

// Market is every project's backends. It is safe for concurrent use, and its zero value has none.
type Market struct {
	providers  []*provider
	experience experienceCache
}

// NewMarket validates each project's backends and prepares their clients. It makes no request.
func NewMarket(projects map[string][]Config, options Options) (*Market, error) {
	m, accounts := &Market{experience: experienceCache{starts: options.Starts}}, map[string]*provider{}
	var errs []error
	for _, project := range slices.Sorted(maps.Keys(projects)) {
		for _, config := range projects[project] {
			if err := m.add(project, config, options, accounts); err != nil {
				errs = append(errs, fmt.Errorf("project %s: %w", project, err))
			}
		}
	}
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	return m, nil
}

func (m *Market) add(project string, config Config, options Options, accounts map[string]*provider) error {
	err := config.Validate()
	if err != nil {
		return err
	}
	p := &provider{
		project: project, name: config.BackendName(), noun: "machine", config: config, cache: &cache{}, onError: options.OnError,
		createTimeout: config.TimeoutOrDefault(), visibility: config.visibilityOrDefault(),
	}
	if _, err := m.provider(project, p.name); err == nil {
		return fmt.Errorf("backend %s is listed twice", p.name)
	}
	account := config.account()
	switch twin := accounts[account]; {
	case config.Type == Custom && options.Custom != nil:
		p.client, err = options.Custom(project, config)
	case twin != nil: // rate limits are the account's, not the project's
		p.client, p.cache = twin.client, twin.cache
	default:
		p.client, err = connect(config, options.Transport)
	}
	if err != nil {
		return fmt.Errorf("backend %s: %w", p.name, err)
	}
	accounts[account], m.providers = p, append(m.providers, p)
	return nil
}

// account is equal for entries that can share a client.
func (c Config) account() string {
	regions := c.Regions
	c.CloudSelector, c.OfferPolicy = spec.CloudSelector{}, spec.OfferPolicy{}
	if c.Type == AWS {
		c.Regions = regions
	}
	text, _ := json.Marshal(c) // no field of a valid Config fails to encode
	return string(text)
}

func (m *Market) provider(project, name string) (*provider, error) {
	for _, p := range m.providers {
		if p.project == project && p.name == name {
			return p, nil
		}
	}
	return nil, backend.Errorf(backend.Invalid, "backend %s of project %s is %w", name, project, ErrNotConfigured)
}

// Names lists a project's backends in the order of server.yml.
func (m *Market) Names(project string) []string {
	var names []string
	for _, p := range m.providers {
		if p.project == project {
			names = append(names, p.name)
		}
	}
	return names
}
