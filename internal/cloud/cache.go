package cloud

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/cloud/rest"
)

const (
	// freshFor is how long an answer is reused, and failedFor how long a failure is.
	freshFor  = 15 * time.Second
	failedFor = 5 * time.Second
	// patience is how long a search waits for a provider, counted from when it was first asked.
	patience = 10 * time.Second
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
	// browsing joins the line only if its turn comes within its patience, so that it cannot use up the limit for renting.
	browsing
)

// cache shares a provider's answers, and the requests for them, among searches.
type cache struct {
	mu      sync.Mutex
	fetches map[string]*fetch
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
}

type answer struct {
	offers []backend.Offer
	err    error
	at     time.Time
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
func (f *fetch) serves(purpose purpose) bool {
	switch {
	case !f.finished():
		return true
	case f.err == nil:
		return time.Since(f.at) < freshFor
	case purpose == renting && errors.Is(f.err, rest.ErrGaveWay):
		return false
	}
	return time.Since(f.at) < failedFor
}

// offers may return some beside an error. Callers must not change them.
func (c *cache) offers(ctx context.Context, p *provider, query backend.Query, purpose purpose) ([]backend.Offer, error) {
	f := c.start(ctx, p, query, purpose)
	if !f.finished() {
		select {
		case <-f.done:
		case <-time.After(time.Until(f.started.Add(patience))):
		case <-ctx.Done():
		}
	}
	var late error
	switch {
	case f.finished() && !errors.Is(f.err, rest.ErrThrottled):
		return f.offers, f.err
	case f.finished():
		if late = f.err; len(f.offers) > 0 {
			return f.offers, late
		}
	case f.turn.Waiting():
		late = fmt.Errorf("%s is %w", p.name, rest.ErrThrottled)
	default:
		late = fmt.Errorf("%s is %w", p.name, errSlow)
	}
	if age := time.Since(f.previous.at); len(f.previous.offers) > 0 && age < staleFor {
		return f.previous.offers, fmt.Errorf("%w, so its offers are %s old", late, age.Round(time.Second))
	}
	return nil, fmt.Errorf("%w, so its offers are missing", late)
}

// start returns the current fetch for a query. A fetch outlives the search that began it.
func (c *cache) start(ctx context.Context, p *provider, query backend.Query, purpose purpose) *fetch {
	key := fmt.Sprint(query)
	c.mu.Lock()
	defer c.mu.Unlock()
	last := c.fetches[key]
	if last != nil && last.serves(purpose) {
		return last
	}
	if c.fetches == nil {
		c.fetches = map[string]*fetch{}
	}
	maps.DeleteFunc(c.fetches, func(_ string, f *fetch) bool { return f.finished() && time.Since(f.at) >= staleFor })
	f := &fetch{started: time.Now(), done: make(chan struct{})}
	if purpose == browsing {
		f.turn.Deadline = f.started.Add(patience)
	}
	if last != nil {
		if f.previous = last.answer; errors.Is(last.err, rest.ErrThrottled) {
			f.previous = last.previous
		}
	}
	c.fetches[key] = f
	go func() {
		defer close(f.done)
		f.offers, f.err = p.Offers(rest.WithTurn(context.WithoutCancel(ctx), &f.turn), query)
		f.at = time.Now()
		if !errors.Is(f.err, rest.ErrGaveWay) {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.last = answer{err: f.err, at: f.at}
		}
	}()
	return f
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
