package sim

import (
	"slices"
	"strings"
	"time"
)

// Result is what a simulation measured.
type Result struct {
	// Utilisation is the share of all GPU time that was leased, up to the last arrival.
	Utilisation float64
	// Shares has each user's part of that time.
	Shares map[string]float64
	// Inversions counts the starts that took room in which a waiting run of a higher priority could have started.
	Inversions int
	// Starts counts leases, and Tries the times that a run was woken or woke to get one.
	Starts, Tries       int
	Evictions, Failures int

	runs []*run
}

// Wait sums up how long some runs spent in the queue, over all their attempts.
type Wait struct{ Mean, Median, P95, Max time.Duration }

// Wait is that of the runs that a filter selects, of which there must be some.
func (r Result) Wait(selects func(priority int, size Size) bool) Wait {
	return r.waitOf(func(run *run) bool { return selects(run.request.Priority, run.size) })
}

// WaitOfUsers is that of the runs whose users' names have a prefix.
func (r Result) WaitOfUsers(prefix string) Wait {
	return r.waitOf(func(run *run) bool { return strings.HasPrefix(run.request.User, prefix) })
}

func (r Result) waitOf(selects func(*run) bool) Wait {
	var waits []time.Duration
	var total time.Duration
	for _, run := range r.runs {
		if selects(run) {
			waits, total = append(waits, run.waited), total+run.waited
		}
	}
	slices.Sort(waits)
	return Wait{Mean: total / time.Duration(len(waits)), Median: waits[len(waits)/2], P95: waits[len(waits)*95/100], Max: waits[len(waits)-1]}
}

type tally struct {
	Result
	from, until     time.Time
	gpuMilliseconds int64
	byUser          map[string]int64
}

func (t *tally) elapse(from, to time.Time, g *ledger) {
	elapsed := max(min(to.Sub(from), t.until.Sub(from)).Milliseconds(), 0)
	t.gpuMilliseconds += int64(g.busy) * elapsed
	for user, gpus := range g.byUser {
		t.byUser[user] += int64(gpus) * elapsed
	}
}

func (t *tally) result(runs []*run, gpus int) Result {
	t.runs, t.Shares = runs, map[string]float64{}
	for user, used := range t.byUser {
		t.Shares[user] = float64(used) / float64(t.gpuMilliseconds)
	}
	t.Utilisation = float64(t.gpuMilliseconds) / float64(int64(gpus)*t.until.Sub(t.from).Milliseconds())
	for _, r := range runs {
		t.Starts += r.attempt
	}
	return t.Result
}
