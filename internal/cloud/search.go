package cloud

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/offers"
	"github.com/berth-run/berth/internal/placement"
)

// Findings are the result of a search.
type Findings struct {
	Offers   offers.List
	Warnings []string
	// Unsure means that a backend failed in a way that may pass, so asking again may find more.
	Unsure bool
}

// Search is Find for a caller that asks only once.
func (m *Market) Search(ctx context.Context, project string, shape *placement.Shape, fleets []placement.Fleet) (list offers.List, warnings []string) {
	found := m.Find(ctx, project, shape, fleets)
	return found.Offers, found.Warnings
}

// Find ranks what a project's backends could rent for a shape. Of the fleets it uses those that the
// shape could rent in. It returns within about 10 seconds: a backend that is slow or fails is named in
// a warning and hides no other's offers.
func (m *Market) Find(ctx context.Context, project string, shape *placement.Shape, fleets []placement.Fleet) Findings {
	type request struct {
		source int
		offers []backend.Offer
		err    error
	}
	var sources []offers.Source
	var requests []*request
	var pending sync.WaitGroup
	for _, p := range m.providers {
		if p.project != project {
			continue
		}
		source := offers.Source{Name: p.name, Selector: p.config.CloudSelector, Policy: p.config.OfferPolicy}
		for _, query := range offers.Queries(shape, fleets, source) {
			r := &request{source: len(sources)}
			requests = append(requests, r)
			pending.Go(func() { r.offers, r.err = p.cache.offers(ctx, p, p.coarsen(query)) })
		}
		sources = append(sources, source)
	}
	pending.Wait()

	warnings, unsure := m.unconfigured(project, shape, fleets), false
	for _, r := range requests {
		sources[r.source].Offers = append(sources[r.source].Offers, r.offers...)
		if r.err != nil {
			kind := backend.KindOf(r.err)
			warnings, unsure = append(warnings, r.err.Error()), unsure || kind == backend.Transient || kind == backend.Unavailable
		}
	}
	slices.Sort(warnings)
	return Findings{Offers: offers.Rank(shape, fleets, sources), Warnings: slices.Compact(warnings), Unsure: unsure}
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
			p.cache.start(ctx, p, backend.Query{})
		}
	}
}
