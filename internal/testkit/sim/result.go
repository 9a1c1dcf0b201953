package sim

import (
	"slices"
	"time"
)

// Result is what a simulation measured.
type Result struct {
	// Utilisation is the share of all GPU time that was leased, up to the last arrival.
	Utilisation float64
	// Inversions counts the starts that took room in which a waiting run of a higher priority could have started.
	Inversions int
	// Starts counts leases, and Tries the times that a run was woken or woke to get one.
	Starts, Tries       int
	Evictions, Failures int

	runs []*run
}

// Wait sums up how long some runs spent in the queue, over all their attempts.
type Wait struct{ Mean, P95, Max time.Duration }

// Wait is that of the runs that a filter selects, of which there must be some.
func (r Result) Wait(selects func(priority int, size Size) bool) Wait {
	var waits []time.Duration
	var total time.Duration
	for _, run := range r.runs {
		if selects(run.request.Priority, run.size) {
			waits, total = append(waits, run.waited), total+run.waited
		}
	}
	slices.Sort(waits)
	return Wait{Mean: total / time.Duration(len(waits)), P95: waits[len(waits)*95/100], Max: waits[len(waits)-1]}
}

type tally struct {
	Result
	from, until     time.Time
	gpuMilliseconds int64
}

func (t *tally) elapse(from, to time.Time, busy int) {
	if from.Before(t.until) {
		t.gpuMilliseconds += int64(busy) * min(to.Sub(from), t.until.Sub(from)).Milliseconds()
	}
}

func (t *tally) result(runs []*run, gpus int) Result {
	t.runs = runs
	t.Utilisation = float64(t.gpuMilliseconds) / float64(int64(gpus)*t.until.Sub(t.from).Milliseconds())
	for _, r := range runs {
		t.Starts += r.attempt
	}
	return t.Result
}
