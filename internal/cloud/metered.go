package cloud

import (
	"context"
	"time"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/cloud/vastai"
	"github.com/berth-run/berth/internal/offers"
)

// enoughOffers is how many dependable ones a shape must find in a shared answer to do without a search of its own.
const enoughOffers = 4

// metered returns the client if it pays for each offer that it lists, and so lists only some.
func (p *provider) metered() (*vastai.Backend, bool) {
	client, ok := p.client.(*vastai.Backend)
	return client, ok
}

// find asks what many shapes share. Where that lists only some offers, and not certainly the ones that rank puts first,
// it has the provider apply the query's own limits, and keeps to that search from then on.
func (p *provider) find(ctx context.Context, query offers.Query, purpose purpose, rank func([]backend.Offer) offers.List) answer {
	ctx, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	if !p.cache.has(query) {
		shared := p.cache.answer(ctx, p, p.coarsen(query.Query), purpose)
		if !shared.partial || shared.err != nil {
			return shared
		}
		first := rank(shared.offers).Summary(enoughOffers).Shown
		if query.Limits.Dependable == offers.NoLimits().Dependable && len(first) == enoughOffers && first[enoughOffers-1].Dependable {
			return shared
		}
	}
	return p.cache.answer(ctx, p, query, purpose)
}

// ask makes one search.
func (p *provider) ask(ctx context.Context, query offers.Query) answer {
	client, ok := p.metered()
	if !ok {
		found, err := p.Offers(ctx, query.Query)
		return answer{offers: found, err: err}
	}
	listing, err := call(ctx, p, client.Search, query)
	return answer{offers: listing.Offers, rows: listing.Rows, partial: listing.Partial, err: err}
}

// keepFor is how long an answer is reused: long enough to save rows, and for the queries that are polled to leave others a turn.
// Each of its offers that Berth has since tried to rent leaves it less worth keeping.
func (p *provider) keepFor(rows, tried, polled int) time.Duration {
	client, ok := p.metered()
	if !ok {
		return freshFor
	}
	thrifty := max(client.Quota.KeepFor(rows), 3*client.SearchGap()*time.Duration(polled-1))
	return max(freshFor, thrifty/time.Duration((1+tried)*(1+tried)))
}

// standsInFor is how long an old answer stands in for one that cannot be had.
func (p *provider) standsInFor() time.Duration {
	if _, ok := p.metered(); ok {
		return vastai.LongestKept + staleFor
	}
	return staleFor
}

// checkBrowsing refuses a person's search that would cost rows which renting needs. One that last found nothing is likely to be free.
func (p *provider) checkBrowsing(previous answer) error {
	client, ok := p.metered()
	if !ok || previous.rows == 0 && previous.err == nil && !previous.at.IsZero() {
		return nil
	}
	return client.Quota.CheckBrowsing()
}
