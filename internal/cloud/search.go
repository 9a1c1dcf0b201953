package cloud

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/cloud/rest"
	"github.com/berth-run/berth/internal/offers"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/fit"
	"github.com/berth-run/berth/spec"
)

// Findings are the result of a search.
type Findings struct {
	Offers   offers.List
	Warnings []string
	// Partial names the backends that have more offers than they listed.
	Partial []string
	// State is empty if no backend suits the search, and so none was asked.
	State api.OfferState
	// Unsure means that a backend failed in a way that may pass, so asking again may find more.
	Unsure bool
}

// Browse is Find for a person who looks. It gives way under a provider's rate limit.
func (m *Market) Browse(ctx context.Context, project string, shape *placement.Shape, fleets []placement.Fleet) Findings {
	return m.search(ctx, project, shape, fleets, browsing)
}

// Find ranks what a project's backends could rent for a shape. Of the fleets it uses those that the
// shape could rent in. It returns within about 10 seconds: a backend that is slow or fails is named in
// a warning and hides no other's offers.
func (m *Market) Find(ctx context.Context, project string, shape *placement.Shape, fleets []placement.Fleet) Findings {
	return m.search(ctx, project, shape, fleets, renting)
}

func (m *Market) search(ctx context.Context, project string, shape *placement.Shape, fleets []placement.Fleet, purpose purpose) Findings {
	type request struct {
		source int
		answer
	}
	var sources []offers.Source
	var requests []*request
	var pending sync.WaitGroup
	for _, p := range m.providers {
		if p.project != project {
			continue
		}
		source := offers.Source{Name: p.name, Selector: p.config.CloudSelector, Policy: p.config.OfferPolicy, Seen: m.experience.get(ctx)}
		rank := func(found []backend.Offer) offers.List {
			alone := source
			alone.Offers = found
			return offers.Rank(shape, fleets, []offers.Source{alone})
		}
		for _, query := range offers.Queries(shape, fleets, source) {
			r := &request{source: len(sources)}
			requests = append(requests, r)
			pending.Go(func() { r.answer = p.find(ctx, query, purpose, rank) })
		}
		sources = append(sources, source)
	}
	pending.Wait()

	found := Findings{Warnings: m.unconfigured(project, shape, fleets)}
	var gaps []api.OfferState
	for _, r := range requests {
		sources[r.source].Offers = append(sources[r.source].Offers, r.offers...)
		if name := sources[r.source].Name; r.partial && !slices.Contains(found.Partial, name) {
			found.Partial = append(found.Partial, name)
		}
		if r.err != nil {
			gap := gapOf(r.err)
			gaps, found.Warnings = append(gaps, gap), append(found.Warnings, r.err.Error())
			found.Unsure = found.Unsure || gap != api.OffersRefused
		} else if age := time.Since(r.at); purpose == browsing && age >= staleFor {
			found.Warnings = append(found.Warnings, fmt.Sprintf("%s was last asked %s ago, to save its search quota", sources[r.source].Name, spec.Duration(age.Round(time.Minute))))
		}
	}
	slices.Sort(found.Warnings)
	found.Offers, found.Warnings = offers.Rank(shape, fleets, sources), slices.Compact(found.Warnings)
	switch {
	case len(gaps) > 0:
		found.State = slices.MinFunc(gaps, func(a, b api.OfferState) int { return slices.Index(soonestOver, a) - slices.Index(soonestOver, b) })
	case len(found.Offers) > 0:
		found.State = api.OffersListed
	case len(requests) > 0:
		found.State = api.OffersEmpty
	}
	return found
}

// LastGap says why this process's latest search failed at a backend that a shape may use, and is empty if none did. It asks nobody.
func (m *Market) LastGap(project string, shape *placement.Shape) api.OfferState {
	for _, p := range m.providers {
		if p.project != project || !fit.Allows(shape.Selector.Backends, p.name) {
			continue
		}
		if err := p.cache.lastFailure(); err != nil {
			return gapOf(err)
		}
	}
	return ""
}

// soonestOver orders the reasons for which offers are missing. Of several, a search reports the first.
var soonestOver = []api.OfferState{api.OffersLoading, api.OffersThrottled, api.OffersFailed, api.OffersRefused}

func gapOf(err error) api.OfferState {
	switch {
	case errors.Is(err, errSlow):
		return api.OffersLoading
	case errors.Is(err, rest.ErrThrottled):
		return api.OffersThrottled
	case Retryable(err):
		return api.OffersFailed
	}
	return api.OffersRefused
}

// unconfigured warns of backends that the run, or a fleet that it may use, names in vain.
func (m *Market) unconfigured(project string, shape *placement.Shape, fleets []placement.Fleet) []string {
	named := slices.Clone(shape.Selector.Backends)
	for _, f := range fleets {
		if f.Cloud != nil && f.Cloud.Shape != nil && (len(shape.Fleets) == 0 || slices.Contains(shape.Fleets, f.Name)) {
			named = append(named, f.Cloud.Shape.Selector.Backends...)
		}
	}
	known := append(m.Names(project), "remote", "ssh", "local") // the last three mean the team's own hosts
	var warnings []string
	for _, name := range named {
		if !slices.Contains(known, name) {
			warnings = append(warnings, fmt.Sprintf("backend %s is %s", name, ErrNotConfigured))
		}
	}
	return warnings
}

// Warm starts loading the price lists that take longer than a search waits. It returns at once.
func (m *Market) Warm(ctx context.Context) {
	for _, p := range m.providers {
		if p.config.Type == AWS {
			p.cache.start(ctx, p, p.coarsen(backend.Query{}), renting)
		}
	}
}
