package cloud

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/berth-run/berth/activities/backend"
)

const (
	// freshFor is how long an answer is reused, and failedFor how long a failure is.
	freshFor  = 15 * time.Second
	failedFor = 5 * time.Second
	// patience is how long a search waits for a provider, counted from when it was first asked.
	patience = 10 * time.Second
	// staleFor is how long an old answer stands in for a slow provider. Without that, one that is always
	// slow would never be heard by searches that come minutes apart.
	staleFor = 5 * time.Minute
)

// cache shares a provider's answers, and the requests for them, among searches.
type cache struct {
	mu      sync.Mutex
	fetches map[string]*fetch
}

// fetch is one request for offers. Its answer is set before done closes.
type fetch struct {
	started time.Time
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

func (f *fetch) expired() bool {
	return f.finished() && (time.Since(f.at) >= freshFor || f.err != nil && time.Since(f.at) >= failedFor)
}

// offers may return some beside an error. Callers must not change them.
func (c *cache) offers(ctx context.Context, p *provider, query backend.Query) ([]backend.Offer, error) {
	f := c.start(ctx, p, query)
	if !f.finished() {
		select {
		case <-f.done:
		case <-time.After(time.Until(f.started.Add(patience))):
		case <-ctx.Done():
		}
	}
	if f.finished() {
		return f.offers, f.err
	}
	if age := time.Since(f.previous.at); len(f.previous.offers) > 0 && age < staleFor {
		return f.previous.offers, fmt.Errorf("%s is slow to answer, so its offers are %s old", p.name, age.Round(time.Second))
	}
	return nil, fmt.Errorf("%s is slow to answer, so its offers are missing", p.name)
}

// start returns the current fetch for a query. A fetch outlives the search that began it.
func (c *cache) start(ctx context.Context, p *provider, query backend.Query) *fetch {
	key := fmt.Sprint(query)
	c.mu.Lock()
	defer c.mu.Unlock()
	last := c.fetches[key]
	if last != nil && !last.expired() {
		return last
	}
	if c.fetches == nil {
		c.fetches = map[string]*fetch{}
	}
	maps.DeleteFunc(c.fetches, func(_ string, f *fetch) bool { return f.finished() && time.Since(f.at) >= staleFor })
	f := &fetch{started: time.Now(), done: make(chan struct{})}
	if last != nil {
		f.previous = last.answer
	}
	c.fetches[key] = f
	go func() {
		defer close(f.done)
		f.offers, f.err = p.Offers(context.WithoutCancel(ctx), query)
		f.at = time.Now()
	}()
	return f
}
