package job

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/launch"
	"github.com/berth-run/berth/internal/sleep"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

const (
	// A probe that has yet to pass is tried at a pace that slows from firstEager to lastEager, or to its interval.
	firstEager = 100 * time.Millisecond
	lastEager  = 2 * time.Second
	// unreadyAfter is how many failures in a row take a ready replica out of traffic.
	unreadyAfter = 3
)

// check is one condition of a replica's readiness.
type check struct {
	try        func(context.Context) error
	interval   time.Duration
	readyAfter int
	untilReady bool
	// overdue, unless it is nil, is called for each failure once they have gone on for restartAfter.
	overdue      func(why error) error
	restartAfter time.Duration
}

// unhealthyError ends the watch of a job that has failed a probe for its restart_after.
type unhealthyError struct{ message string }

func (e unhealthyError) Error() string { return e.message }

// RunWhileHealthy is Run, and also returns when a service's job has become unhealthy.
func (a *Activities) RunWhileHealthy(ctx context.Context, order wire.JobOrder) (wire.JobResult, error) {
	result, err := a.Run(ctx, order)
	if unhealthy, ok := errors.AsType[unhealthyError](err); ok {
		return wire.JobResult{Reached: wire.Unhealthy, Outcome: wire.Outcome{Message: unhealthy.message}}, nil
	}
	return result, err
}

// probeService keeps the job's readiness current: it takes traffic while every check passes.
func (w *watch) probeService(ctx context.Context, machine *host.Host) error {
	row, err := w.Store.Job(ctx, w.job.ID)
	if err != nil {
		return err
	}
	checks := w.checks(machine)
	// Past the Ready milestone, a check that is only until_ready has passed for good.
	passing, failing := make([]bool, len(checks)), 0
	for i, c := range checks {
		if passing[i] = row.Ready || c.untilReady && w.until == wire.Ended; !passing[i] {
			failing++
		}
	}
	var mu sync.Mutex
	update := func(i int, why error) error {
		mu.Lock()
		defer mu.Unlock()
		if why != nil {
			failing++
			return w.Store.SetReady(ctx, w.run.Project, w.job, false, fmt.Sprintf("%s is out of traffic: probe %d failed: %v", w.title(), i+1, w.told(why)))
		}
		if failing--; failing > 0 {
			return nil
		}
		return w.ready(ctx)
	}
	if failing == 0 {
		if err := w.ready(ctx); err != nil {
			return err
		}
	}
	all, probing := errgroup.WithContext(ctx)
	for i, c := range checks {
		if w.until == wire.Ended { // it has been ready
			c.overdue = func(why error) error {
				return w.unhealthy(ctx, fmt.Sprintf("Probe %d failed for %s: %v", i+1, spec.Duration(c.restartAfter), w.told(why)))
			}
		}
		all.Go(func() error { return c.repeat(probing, passing[i], func(why error) error { return update(i, why) }) })
	}
	return all.Wait()
}

// unhealthy ends the watch, unless the job is being stopped already.
func (w *watch) unhealthy(ctx context.Context, message string) error {
	if row, err := w.Store.Job(ctx, w.job.ID); err != nil || row.Stopping {
		return err
	}
	return unhealthyError{message}
}

func (w *watch) ready(ctx context.Context) error {
	err := w.Store.SetReady(ctx, w.run.Project, w.job, true, w.title()+" is ready")
	if err == nil && w.until == wire.Ready {
		return errMilestone
	}
	return err
}

// repeat calls changed each time the check turns to passing, with nil, or to failing.
func (c check) repeat(ctx context.Context, passing bool, changed func(why error) error) error {
	var failingSince time.Time
	for streak, eager := 0, firstEager; !passing || !c.untilReady; {
		why := c.try(ctx)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		switch {
		case why == nil:
			failingSince = time.Time{}
		case failingSince.IsZero():
			failingSince = time.Now()
		case c.overdue != nil && time.Since(failingSince) >= c.restartAfter:
			if err := c.overdue(why); err != nil {
				return err
			}
		}
		if streak++; (why == nil) == passing {
			streak = 0
		}
		if passing && streak >= unreadyAfter || !passing && streak >= max(c.readyAfter, 1) {
			passing, streak = !passing, 0
			if err := changed(why); err != nil {
				return err
			}
		}
		pause := c.interval
		if why != nil && !passing {
			pause, eager = min(eager, c.interval), min(2*eager, lastEager)
		}
		if err := sleep.For(ctx, pause); err != nil {
			return err
		}
	}
	return nil
}

// checks are the service's probes, or else that its port has opened.
func (w *watch) checks(machine *host.Host) []check {
	config := w.plan.config
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return machine.Dial(ctx, w.job.ID, launch.ServicePort(config))
	}
	client := &http.Client{
		Transport:     &http.Transport{DialContext: dial, DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	var checks []check
	for _, probe := range config.ProbesOrDefault() {
		checks = append(checks, check{
			try:      func(ctx context.Context) error { return send(ctx, client, config.Port, probe) },
			interval: probe.Interval.Std(), readyAfter: probe.ReadyAfter, untilReady: probe.UntilReady,
			restartAfter: probe.RestartAfterOrDefault().Std(),
		})
	}
	if checks != nil {
		return checks
	}
	return []check{{interval: lastEager, untilReady: true, try: func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, hostDeadline)
		defer cancel()
		conn, err := dial(ctx, "", "")
		if err != nil {
			return err
		}
		return host.StaysOpen(conn)
	}}}
}

// send's error leaves out the URL, which may hold a secret.
func send(ctx context.Context, client *http.Client, port int, probe spec.Probe) error {
	ctx, cancel := context.WithTimeout(ctx, probe.Timeout.Std())
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, probe.Method.HTTP(), "http://localhost:"+strconv.Itoa(port)+probe.URL, strings.NewReader(probe.Body))
	if err != nil {
		return withoutURL(err)
	}
	for _, header := range probe.Headers {
		request.Header.Add(header.Name, header.Value)
	}
	reply, err := client.Do(request)
	if err != nil {
		return withoutURL(err)
	}
	defer func() { _ = reply.Body.Close() }()
	_, _ = io.CopyN(io.Discard, reply.Body, 1<<20) // spares the service a broken pipe
	if reply.StatusCode/100 != 2 {
		return fmt.Errorf("status %d", reply.StatusCode)
	}
	return nil
}

func withoutURL(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	return err
}
