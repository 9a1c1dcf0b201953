package readmodel

import (
	"cmp"
	"math"
	"slices"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/store"
)

// untagged names the line of the runs that lack the tag by which a report is grouped.
const untagged = "(none)"

// tally is one line of a report, or its total, while it is added up.
type tally struct {
	api.CostLine
	waits []float64
}

// report adds up charges, waits and idle time.
type report struct {
	by    api.CostGroup
	lines map[string]*tally
	total tally
}

// talliesOf returns the payer's line and the total.
func (r *report) talliesOf(payer store.Payer) [2]*tally {
	var line api.CostLine
	switch r.by {
	case api.CostByRun:
		line = api.CostLine{Name: payer.Run, RunID: payer.RunID, User: payer.User}
	case api.CostByUser:
		line.Name = payer.User
	case api.CostByFleet:
		line.Name = payer.Fleet
	case api.CostByProject:
		line.Name = payer.Project
	default:
		tag, _ := r.by.Tag()
		line.Name = cmp.Or(payer.Tagged.V.Tags[tag], untagged)
	}
	key := cmp.Or(line.RunID, line.Name)
	if r.lines[key] == nil {
		r.lines[key] = &tally{CostLine: line}
	}
	return [2]*tally{r.lines[key], &r.total}
}

func (r *report) addCharge(c store.Charge) {
	// A step counts whole in the period in which it ends, so it may bring more time than a short period has.
	scale := 1.0
	if c.MeasuredGPUHours > c.GPUHours {
		scale = c.GPUHours / c.MeasuredGPUHours
	}
	for _, t := range r.talliesOf(c.Payer) {
		t.Used = t.Used.Plus(spendOf(c))
		t.Busy.GPUHours += c.BusyGPUHours * scale
		t.Busy.MeasuredGPUHours += c.MeasuredGPUHours * scale
	}
}

func spendOf(c store.Charge) api.Spend { return api.Spend{Dollars: c.Dollars, GPUHours: c.GPUHours} }

func (r *report) addWait(wait store.Wait) {
	for _, t := range r.talliesOf(wait.Payer) {
		t.waits = append(t.waits, wait.Seconds)
	}
}

func (r *report) addIdle(project, fleet string, idle api.Spend) {
	r.total.Idle = r.total.Idle.Plus(idle)
	if r.by.HasIdle() {
		line := r.talliesOf(store.Payer{Project: project, Fleet: fleet})[0]
		line.Idle = line.Idle.Plus(idle)
	}
}

func (t *tally) line() api.CostLine {
	if n := len(t.waits); n > 0 {
		slices.Sort(t.waits)
		t.Wait = api.Wait{Starts: n, MedianSeconds: (t.waits[(n-1)/2] + t.waits[n/2]) / 2, P95Seconds: t.waits[int(math.Ceil(float64(n*95)/100))-1]}
	}
	return t.CostLine
}

func (r *report) dearestFirst() []api.CostLine {
	sorted := []api.CostLine{}
	for _, t := range r.lines {
		sorted = append(sorted, t.line())
	}
	slices.SortFunc(sorted, func(a, b api.CostLine) int {
		x, y := a.Used.Plus(a.Idle), b.Used.Plus(b.Idle)
		return cmp.Or(cmp.Compare(y.Dollars, x.Dollars), cmp.Compare(y.GPUHours, x.GPUHours), cmp.Compare(a.Name, b.Name), cmp.Compare(a.RunID, b.RunID))
	})
	return sorted
}
