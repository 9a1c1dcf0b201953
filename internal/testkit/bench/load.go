package main

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/control"
	"github.com/berth-run/berth/internal/testkit/berthtest"
)

// queue compares the hand-off with 100 and with 10,000 runs waiting, and measures the server at rest with those.
func (b *bench) queue() error {
	return b.withBerth(slots, func(t *trial) error {
		release, err := t.hold("hold", slots)
		if err != nil {
			return err
		}
		free, waiting := func() error { return release(0) }, 0
		for _, want := range []int{100, 10_000} {
			began := time.Now()
			if err := t.backlog(waiting, want); err != nil {
				return err
			}
			report(fmt.Sprintf("queued %d more runs", want-waiting), "%.0f a second", float64(want-waiting)/time.Since(began).Seconds())
			waiting = want
			if err := t.reportRest(fmt.Sprintf("with %d waiting", waiting)); err != nil {
				return err
			}
			var gaps sample
			if gaps, free, err = t.handOff("past"+strconv.Itoa(want)+"x", free); err != nil {
				return err
			}
			report(fmt.Sprintf("hand-off with %d waiting", waiting), "%s", gaps)
		}
		return t.reportPS()
	})
}

func (t *trial) backlog(from, to int) error {
	var all errgroup.Group
	all.SetLimit(4)
	for i := from; i < to; i++ {
		all.Go(func() error {
			return t.Call("POST", "runs", berthtest.Task("waits-"+strconv.Itoa(i), "true").Queued(), nil)
		})
	}
	if err := all.Wait(); err != nil {
		return err
	}
	return t.awaitNone("submitted")
}

func (t *trial) reportPS() error {
	var took sample
	for range 21 {
		began := time.Now()
		if output, err := t.ClientCommand("ps").CombinedOutput(); err != nil {
			return fmt.Errorf("berth ps: %w: %s", err, output)
		}
		took = append(took, time.Since(began))
	}
	report("berth ps", "%s", took)
	return nil
}

// log measures the hand-off of other jobs, first alone and then while one job writes 100 MB in about as long as they take.
// The job shares the cores, so it runs once with its output in a file, which shows what part of the delay is Berth's.
func (b *bench) log() error {
	const megabytes = 100
	return b.withBerth(slots, func(t *trial) error {
		if _, err := t.batch(); err != nil { // until the heap has cycled, any work at all raises the peak
			return err
		}
		writers := []struct{ name, redirect, target string }{
			{"control", "> '" + t.Path("control.out") + "'", "a file"},
			{"loud", "", "its log"},
		}
		release, err := t.hold("hold", slots-len(writers))
		if err != nil {
			return err
		}
		for _, w := range writers {
			// Gate polls four times as often, which would slow the hand-off that the others are compared with.
			script := fmt.Sprintf("until [ -e '%s' ]; do sleep 0.2; done; for i in $(seq %d); do yes 'a line of a training log' | head -c 1000000; sleep 0.04; done %s; sleep 3600",
				t.Path(w.name+".go"), megabytes, w.redirect)
			if err := t.submit(w.name, script); err != nil {
				return err
			}
		}
		gaps, free, err := t.handOff("quiet", func() error { return release(0) })
		if err != nil {
			return err
		}
		report("hand-off", "%s", gaps)
		var before usage
		for _, w := range writers {
			if before, err = usageOf(t.Server.PID()); err != nil {
				return err
			}
			gaps, free, err = t.handOff("beside-"+w.name, func() error { return errors.Join(t.OpenGate(w.name), free()) })
			if err != nil {
				return err
			}
			report(fmt.Sprintf("hand-off beside %d MB written to %s", megabytes, w.target), "%s", gaps)
		}
		if err := t.awaitLog("loud", megabytes*1_000_000); err != nil {
			return err
		}
		after, err := usageOf(t.Server.PID())
		report("berthd's peak memory", "%d MB before, %d MB after storing and serving the log", before.peak>>20, after.peak>>20)
		return err
	})
}

func (t *trial) awaitLog(run string, size int) error {
	var err error
	if late := berthtest.Poll("the whole log", func() bool {
		time.Sleep(time.Second)
		var reply berthtest.Reply
		reply, err = t.Do(berthtest.Request{Method: "GET", Path: "runs/" + run + "/logs"})
		return err != nil || len(reply.Body) == size
	}); late != nil {
		return late
	}
	return err
}

// full fills the queue to its limit, and restarts berthd.
func (b *bench) full() error {
	return b.withBerth(1, func(t *trial) error {
		release, err := t.hold("hold", 1)
		if err != nil {
			return err
		}
		if err := t.submit("next", t.Stamp(berthtest.Started, "next")+"; sleep 3600"); err != nil {
			return err
		}
		if err := t.backlog(1, control.MaxWaiting); err != nil {
			return err
		}
		refused := t.submit("one-more", "true")
		if refused == nil {
			return errors.New("a run past the limit was accepted")
		}
		report("one run past the limit", "%v", refused)
		began, err := t.killAndLaunch(func() error { return release(0) })
		if err != nil {
			return err
		}
		if err := t.reportStart("from a restart until a waiting run has started", began, "next", 0); err != nil {
			return err
		}
		var queue api.Queue
		err = t.Call("GET", "queue", nil, &queue)
		report("still in the queue", "%d of %d", queue.Total, control.MaxWaiting-1)
		return err
	})
}
