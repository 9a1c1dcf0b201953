package console

import (
	"cmp"
	"time"

	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/web/internal/app"
)

const day = 24 * time.Hour

// period is a stretch of time up to now that a page offers.
type period struct {
	name   string
	length time.Duration
}

// choosePeriod reads the parameter period, and returns the tabs that lead to the others.
func (f *frame) choosePeriod(offered []period, usual string) (chosen app.Period, tabs []tab, err error) {
	name := cmp.Or(f.Query.Get("period"), usual)
	for _, p := range offered {
		tabs = append(tabs, f.tab(p.name, "period", p.name, name))
		if p.name == name {
			chosen.To = time.Now()
			chosen.From = chosen.To.Add(-p.length)
		}
	}
	if chosen.To.IsZero() {
		err = refusal.New(refusal.Invalid, "%.64q is not one of this page's periods, such as %s", name, usual)
	}
	return chosen, tabs, err
}
