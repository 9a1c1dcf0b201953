package cloud

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/cloud/rest"
	"github.com/berth-run/berth/internal/offers"
)

const (
	// freshFor is how long an answer is reused at least, and failedFor how long a failure is.
	freshFor  = 15 * time.Second
	failedFor = 5 * time.Second
	// searchTimeout is how long a search waits for a provider, counted from when it was first asked.
	searchTimeout = 10 * time.Second
	// staleFor is how long an old answer stands in for a slow or throttled provider. Without that, one that is always
	// slow would never be heard by searches that come minutes apart.
	staleFor = 5 * time.Minute
)

var errSlow = errors.New("slow to answer")

// purpose is what a search is for.
type purpose int

const (
	// renting waits its turn under a provider's rate limit, however long the line is.
	renting purpose = iota
	// browsing joins the line only if its turn comes within searchTimeout, so that it cannot use up the limit for renting.
	browsing
)

// cache shares a provider's answers, and the requests for them, among searches.
type cache struct {
	mu      sync.Mutex
	fetches map[string]*fetch
	// polled has when each query was last wanted for renting, if that was lately.
	polled map[string]time.Time
	// last is the latest answer to any query, without its offers.
	last answer
}

// fetch is one request for offers. Its answer is set before done closes.
type fetch struct {
	started time.Time
	turn    rest.Turn
	done    chan struct{}
	answer
	previous answer
	// tried has the instance types of its offers that have since been rented or found taken. The cache's lock guards it.
	tried map[string]bool
}

type answer struct {
	offers []backend.Offer
	err    error
	at     time.Time
	// rows and partial are as in vastai.Listing.
	rows    int
	partial bool
}

func (f *fetch) finished() bool {
	select {
	case <-f.done:
		return true
	default:
		return false
	}
}

// serves reports whether a search is to use the fetch, and not to make another.
func (c *cache) serves(f *fetch, p *provider, purpose purpose) bool {
	switch gaveWay := errors.Is(f.err, rest.ErrGaveWay); {
	case gaveWay && purpose == renting:
		return false
	case f.err == nil, f.rows > 0 && !gaveWay:
		return time.Since(f.at) < p.keepFor(f.rows, len(f.tried), len(c.polled))
	}
	return time.Since(f.at) < failedFor
}

// answer may have offers beside an error. Callers must not change them.
func (c *cache) answer(ctx context.Context, p *provider, query offers.Query, purpose purpose) answer {
	f := c.start(ctx, p, query, purpose)
	if !f.finished() {
		select {
		case <-f.done:
		case <-time.After(time.Until(f.started.Add(searchTimeout))):
		case <-ctx.Done():
		}
	}
	var late error
	switch {
	case f.finished() && (!errors.Is(f.err, rest.ErrThrottled) || len(f.offers) > 0):
		return f.answer
	case f.finished():
		late = f.err
	case f.turn.Waiting():
		late = fmt.Errorf("%s is %w", p.name, rest.ErrThrottled)
	default:
		late = fmt.Errorf("%s is %w", p.name, errSlow)
	}
	if age := time.Since(f.previous.at); len(f.previous.offers) > 0 && age < p.standsInFor() {
		return answer{offers: f.previous.offers, err: fmt.Errorf("%w, so its offers are %s old", late, age.Round(time.Second))}
	}
	return answer{err: fmt.Errorf("%w, so its offers are missing", late)}
}

// has reports whether a query has been asked lately.
func (c *cache) has(query offers.Query) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.fetches[fmt.Sprint(query)] != nil
}

// start returns the current fetch for a query. A fetch outlives the search that began it.
func (c *cache) start(ctx context.Context, p *provider, query offers.Query, purpose purpose) *fetch {
	key := fmt.Sprint(query)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.fetches == nil {
		c.fetches, c.polled = map[string]*fetch{}, map[string]time.Time{}
	}
	maps.DeleteFunc(c.polled, func(_ string, at time.Time) bool { return time.Since(at) >= staleFor })
	if purpose == renting {
		c.polled[key] = time.Now()
	}
	last := c.fetches[key]
	if last != nil && (!last.finished() || c.serves(last, p, purpose)) {
		return last
	}
	maps.DeleteFunc(c.fetches, func(_ string, f *fetch) bool { return f.finished() && time.Since(f.at) >= p.standsInFor() })
	f := &fetch{started: time.Now(), done: make(chan struct{}), tried: map[string]bool{}}
	if last != nil {
		if f.previous = last.answer; errors.Is(last.err, rest.ErrThrottled) {
			f.previous = last.previous
		}
	}
	c.fetches[key] = f
	if purpose == browsing {
		f.turn.Deadline = f.started.Add(searchTimeout)
		if err := p.checkBrowsing(f.previous); err != nil {
			f.err, f.at = fmt.Errorf("%s: %w", p.name, err), f.started
			close(f.done)
			return f
		}
	}
	go func() {
		defer close(f.done)
		f.answer = p.ask(rest.WithTurn(context.WithoutCancel(ctx), &f.turn), query)
		f.at = time.Now()
		if !errors.Is(f.err, rest.ErrGaveWay) {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.last = answer{err: f.err, at: f.at}
		}
	}()
	return f
}

// noteTried marks an offer that is no longer to be had in the answers that list it.
func (c *cache) noteTried(offer backend.Offer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, f := range c.fetches {
		if f.finished() && slices.ContainsFunc(f.offers, func(o backend.Offer) bool { return o.InstanceType == offer.InstanceType }) {
			f.tried[offer.InstanceType] = true
		}
	}
}

// lastFailure returns the error of the latest search, unless that was long ago.
func (c *cache) lastFailure() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.last.at) >= staleFor {
		return nil
	}
	return c.last.err
}
