package planner

import (
	"time"

	"github.com/berth-run/berth/internal/placement"
)

// QuoteLife is how long quotes are acted on. The broker must refresh them more often than this.
const QuoteLife = 5 * time.Minute

// QuoteWant asks for a shape's offers. Answer with SetQuotes, even when there are none.
type QuoteWant struct {
	Shape *placement.Shape
	// Key is the shape's.
	Key string
	// QuotedAt is when its present quotes were found, or zero.
	QuotedAt time.Time
	// Fleets are those that it could rent in, by name.
	Fleets []string
	// Missing means that the shape has no current quotes, so someone is waiting for the answer. Otherwise
	// they are due on the broker's timer.
	Missing bool
}

// wantQuotes asks for a shape's quotes to be kept fresh, and reports whether they are.
func (p *Pass) wantQuotes(v *ShapeView) bool {
	fresh := v.HasQuotes(p.Now)
	if !v.wanted {
		v.wanted = true
		want := v.Want()
		want.Missing = !fresh
		p.Plan.WantQuotes = append(p.Plan.WantQuotes, *want)
	}
	return fresh
}

// HasQuotes reports whether its quotes are young enough to act on.
func (v *ShapeView) HasQuotes(now int64) bool {
	return v.Quotes != nil && now < placement.After(v.Quotes.At.UnixMicro(), QuoteLife)
}

// Want asks for its quotes.
func (v *ShapeView) Want() *QuoteWant {
	want := &QuoteWant{Shape: v.Shape, Key: v.Digest, Missing: true}
	if v.Quotes != nil {
		want.QuotedAt = v.Quotes.At
	}
	for _, f := range v.RentIn {
		want.Fleets = append(want.Fleets, f.Name)
	}
	return want
}
