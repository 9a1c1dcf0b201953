package broker

import (
	"hash/fnv"
	"strconv"
	"time"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/explain"
	"github.com/berth-run/berth/internal/placement/planner"
	"github.com/berth-run/berth/internal/placement/state"
	"github.com/berth-run/berth/internal/wire"
)

// One search looks up at most so many shapes, and stops adding more once they take so many bytes.
const (
	searchShapes = 40
	searchSize   = 200_000
)

// plannerFunc is planner.Decide, or another in a test.
type plannerFunc func(s *state.State, now time.Time, limit int, word planner.Wording) planner.Plan

// plan works out the next decision, of about room parts at most. A replay skips it, so it must change nothing.
func (b *broker) plan(room int) wire.Decision {
	now := b.Now()
	if denials := b.State.Overflow(b.arrivals, room); len(denials) > 0 {
		return wire.Decision{Decision: placement.Decision{At: now, Denials: denials}, More: true}
	}
	plan := b.planner(&b.State, now, room, b.wordDenial)
	ids := planner.Sequence{Last: max(b.LastID, now.UnixMicro()), MachinePrefix: b.machinePrefix()}
	d := wire.Decision{Decision: plan.Decision(&b.State, now, &ids), More: plan.More}
	if d.LastID = ids.Last; !d.More {
		d.NextCheck, d.WantsQuotes = plan.NextCheck, len(plan.WantQuotes) > 0
		b.planSearch(&d, plan.WantQuotes)
	}
	return d
}

func (b *broker) wordDenial(p *planner.Pass, c *planner.Cursor, d planner.Diagnosis) string {
	return explain.Denial(p, c, d, b.quotes.failures[c.Shape.Digest].missing)
}

// machinePrefix keeps two projects' machines apart, since their brokers may read the same time.
func (b *broker) machinePrefix() string {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(b.project)) // never fails
	return strconv.FormatUint(uint64(hash.Sum32()>>20|0x1000), 16)
}

// planSearch picks the next shapes to look up, in queue order: those without quotes, and those whose quotes are from
// before the present round. A pass follows each search, so every shape has its turn however many are ahead of it.
func (b *broker) planSearch(d *wire.Decision, wants []planner.QuoteWant) {
	q, size := &b.quotes, 0
	if q.abandon != nil {
		return
	}
	for _, want := range wants {
		if !want.Missing && !want.QuotedAt.Before(q.round.Truncate(time.Microsecond)) {
			continue
		}
		if retryAt := q.failures[want.Key].retryAt; retryAt.After(d.At) {
			if d.NextCheck.IsZero() || retryAt.Before(d.NextCheck) {
				d.NextCheck = retryAt
			}
			continue
		}
		d.Search = append(d.Search, wire.ShapeSearch{Shape: want.Key, Fleets: want.Fleets})
		if size += want.Shape.EncodedSize(); len(d.Search) == searchShapes || size > searchSize {
			return
		}
	}
}
