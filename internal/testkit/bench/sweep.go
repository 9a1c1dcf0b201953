package main

import (
	"strconv"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit/berthtest"
	"github.com/berth-run/berth/spec"
)

// sweep sets the largest sweep beside one waiting run, and then runs the batch as a sweep.
func (b *bench) sweep() error {
	return b.withBerth(slots, func(t *trial) error {
		release, err := t.hold("hold", slots)
		if err != nil {
			return err
		}
		waits := berthtest.Task("", "true").Queued()
		largest := waits.With("sweep", berthtest.Config{"count": spec.MaxPoints})
		for _, kind := range []struct {
			name, title string
			config      berthtest.Config
		}{{"run", "one run", waits}, {"sweep", "a sweep of 1,000,000 points", largest}} {
			if err := t.reportWaiting(kind.name, kind.title, kind.config); err != nil {
				return err
			}
		}
		for i := range slots {
			if err := release(i); err != nil {
				return err
			}
		}
		if err := t.awaitNone("active"); err != nil {
			return err
		}
		began := time.Now()
		batch := berthtest.Task("batch", t.Stamp(berthtest.Started, "point")).With("sweep", berthtest.Config{"count": batchJobs})
		if err := t.Call("POST", "runs", batch, nil); err != nil {
			return err
		}
		return t.reportStart("a batch of "+strconv.Itoa(batchJobs)+" short points", began, "point", batchJobs-1)
	})
}

// reportWaiting submits a run that cannot start a number of times, measures what each costs, and stops them.
func (t *trial) reportWaiting(name, title string, config berthtest.Config) error {
	const count = 50
	before, err := usageOf(t.Server.PID())
	if err != nil {
		return err
	}
	var took sample
	for i := range count {
		began := time.Now()
		if err := t.Call("POST", "runs", config.With("name", name+"-"+strconv.Itoa(i)), nil); err != nil {
			return err
		}
		took = append(took, time.Since(began))
		time.Sleep(100 * time.Millisecond)
	}
	after, err := usageOf(t.Server.PID())
	if err != nil {
		return err
	}
	report(title+" is accepted in", "%s", took)
	report("and costs berthd", "%.0f ms of CPU time", 1000*(after.cpu-before.cpu).Seconds()/count)
	if err := t.reportRest("while " + strconv.Itoa(count) + " of them wait"); err != nil {
		return err
	}
	if err := t.Call("POST", "bulk", api.BulkRequest{Action: api.BulkStop, Select: api.Selector{Glob: name + "-*"}}, nil); err != nil {
		return err
	}
	return t.awaitNone("pending") // or their stops would count towards the next figure
}
