package broker

import (
	"strconv"
	"time"

	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/workflows/internal/call"
)

const (
	firstRequote = 15 * time.Second
	lastRequote  = 2 * time.Minute
	// A search that finds nothing while a backend is failing is repeated searchRetries times, searchRetryPause apart,
	// before its result is acted on. The pause outlasts the market's memory of a failure.
	searchRetries    = 3
	searchRetryPause = 6 * time.Second
)

// quoting polls the clouds for offers, since they cannot signal. In each round, every shape that could rent is looked up again.
type quoting struct {
	// round is when the present one began, due when the next does, and pause the time between the two.
	round, due time.Time
	pause      time.Duration
	// abandon is set while a search runs.
	abandon func()
	// failures are by the key of a shape.
	failures map[string]failedSearches
}

// failedSearches is a streak of searches that found nothing while a backend failed.
type failedSearches struct {
	count   int
	missing string
	// retryAt is zero once the result has been acted on.
	retryAt time.Time
}

// next is when another round begins, or zero. One waits for the last search of the round before.
func (q *quoting) next() time.Time {
	if q.abandon != nil {
		return time.Time{}
	}
	return q.due
}

// accept reports whether a search's result is to be acted on.
func (q *quoting) accept(shape string, quoted wire.Quoted, now time.Time) bool {
	if quoted.Missing == "" {
		delete(q.failures, shape)
		return true
	}
	failed := failedSearches{count: q.failures[shape].count + 1, missing: quoted.Missing}
	if quoted.Unsure && failed.count <= searchRetries {
		failed.retryAt = now.Add(searchRetryPause)
	}
	if q.failures == nil {
		q.failures = map[string]failedSearches{}
	}
	q.failures[shape] = failed
	return failed.retryAt.IsZero()
}

// abandonSearch drops a search whose question has changed or whose worker may have died. The next pass starts another.
func (b *broker) abandonSearch() {
	if q := &b.quotes; q.abandon != nil {
		q.abandon()
		q.abandon, b.stale = nil, true
	}
}

// beginRequote begins a round if one is due, and reports whether it did.
func (b *broker) beginRequote() bool {
	q := &b.quotes
	if !b.due(q.next()) {
		return false
	}
	q.round, q.due, b.stale = b.Now(), time.Time{}, true
	return true
}

// followQuotes starts the search that a decision asks for, and keeps the rounds going while any shape could rent.
func (b *broker) followQuotes(d wire.Decision) {
	q := &b.quotes
	if !d.WantsQuotes {
		q.due, q.pause, q.failures = time.Time{}, 0, nil
		return
	}
	if q.due.IsZero() {
		q.pause = min(max(2*q.pause, firstRequote), lastRequote)
		q.due = b.Now().Add(q.pause)
	}
	if len(d.Search) > 0 {
		b.search(d.Search)
	}
}

func (b *broker) search(shapes []wire.ShapeSearch) {
	search := wire.OfferSearch{Project: b.project, Fleets: b.State.Fleets(), Avoid: b.State.OffersAside(b.Now())}
	var keys []string
	for _, wanted := range shapes {
		if shape, used := b.State.Shape(wanted.Shape); used { // the same decision may have denied its last request
			if fleet, _ := b.State.Fleet(wanted.Fleets[0]); len(wanted.Fleets) == 1 && fleet.Cloud != nil && fleet.Cloud.Shape == shape {
				shape = nil
			}
			keys, search.Wants = append(keys, wanted.Shape), append(search.Wants, wire.OfferWant{Shape: shape, Fleets: wanted.Fleets})
		}
	}
	q := &b.quotes
	q.abandon = call.Start(b.Loop, call.Brief("shapes: "+strconv.Itoa(len(keys))), wire.FindOffers, search, func(found wire.FoundOffers, err error) {
		q.abandon, b.stale = nil, true
		if err != nil {
			b.failure = err
		}
		for i, quoted := range found.Shapes {
			if quotes, _ := found.Quotes.List(quoted.Quotes); q.accept(keys[i], quoted, b.Now()) {
				b.State.SetQuotes(keys[i], quotes, b.Now())
			}
		}
	})
}
