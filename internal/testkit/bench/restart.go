package main

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/berth-run/berth/internal/testkit/berthtest"
)

// restart kills a berthd whose broker is as costly to replay as can be, and measures how soon it schedules again.
func (b *bench) restart() error {
	const (
		hosts, gpus     = 120, 8
		waiting, shapes = 5000, 1000
		rounds, between = 3, 100
		// settle lets the activities of the killed berthd time out, which would otherwise fall into the next round.
		settle = 35 * time.Second
	)
	policies := berthtest.Config{"blocks": 2, "reserve_after": "1s", "preemption": true, "max_gpus_per_user": hosts * gpus}
	return b.withHosts(hosts, gpus, policies, func(t *trial) error {
		release, err := t.hold("hold", 2*hosts)
		if err != nil {
			return err
		}
		submit := func(i int) error {
			script := t.Stamp(berthtest.Started, "next") + "; sleep 3600"
			task := berthtest.Task("waits-"+strconv.Itoa(i), script).Queued().GPUs(1<<(i%4)).With("max_duration", 3600+i%shapes)
			return t.Call("POST", "runs", task.With("priority", i%2), nil)
		}
		var all errgroup.Group
		all.SetLimit(4)
		for i := range waiting {
			all.Go(func() error { return submit(i) })
		}
		if err := all.Wait(); err != nil {
			return err
		}
		for round := range rounds {
			if round > 0 {
				time.Sleep(settle)
			}
			for i := range between { // one at a time, so that each is a pass of its own in the history
				if err := submit(waiting + round*between + i); err != nil {
					return err
				}
				time.Sleep(50 * time.Millisecond)
			}
			if err := t.awaitNone("submitted"); err != nil {
				return err
			}
			first := 2 * (round * (hosts - 1) / (rounds - 1)) // from the first jobs to be watched again to the last
			before := len(t.Events(berthtest.Started, "next"))
			began, err := t.killAndLaunch(func() error { return errors.Join(release(first), release(first+1)) })
			if err != nil {
				return err
			}
			probe := berthtest.Task("probe-"+strconv.Itoa(round), t.Stamp(berthtest.Started, "probe")).Queued().With("fleets", []string{"local"})
			if err := t.Call("POST", "runs", probe, nil); err != nil {
				return err
			}
			if err := errors.Join(
				t.reportStart("from a restart until a new run has started", began, "probe", round),
				t.reportStart("and one that waited for job "+strconv.Itoa(first), began, "next", before),
			); err != nil {
				return err
			}
		}
		return nil
	})
}

// killAndLaunch kills berthd, ends some jobs while it is down, and returns when it was started again.
func (t *trial) killAndLaunch(free func() error) (time.Time, error) {
	t.Server.Kill()
	if err := free(); err != nil {
		return time.Time{}, err
	}
	began := time.Now()
	if err := t.Launch(); err != nil {
		return began, fmt.Errorf("start berthd again: %w", err)
	}
	return began, nil
}

// reportStart reports the time until the job starts that follows so many others with the same stamp.
func (t *trial) reportStart(what string, since time.Time, stamp string, others int) error {
	started, err := t.await(berthtest.Started, stamp, others+1)
	if err == nil {
		report(what, "%.1f s", started[others].At.Sub(since).Seconds())
	}
	return err
}
