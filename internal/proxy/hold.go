package proxy

import (
	"context"
	"slices"
	"time"

	"github.com/berth-run/berth/internal/refusal"
)

// retryAfter is what a request that finds no replica is told to wait.
const retryAfter = 10 * time.Second

func unavailable(format string, args ...any) error {
	return RetryError{error: refusal.New(refusal.Unavailable, format, args...), After: retryAfter}
}

// holds reports whether a request that finds no ready replica waits for one.
func (s *Service) holds() bool { return s.config.Scaling != nil && s.config.MaxReplicas() > 0 }

// awaitReplica takes a replica for the request. If none is ready, the request is held: it counts as load, which wakes one.
func (x *exchange) awaitReplica(ctx context.Context) error {
	e, service := x.service.entry, x.service
	news, found := x.nextReplica()
	switch {
	case found:
		return nil
	case x.canMove():
		return errMoved
	case !service.holds():
		return unavailable("service %s has no ready replica; the run is %s", service.run.Name, service.run.Status)
	}
	rules := service.config.Scaling
	defer e.held.Add(-1)
	if most := rules.HoldRequestsOrDefault(); e.held.Add(1) > int64(most) {
		return unavailable("service %s has no ready replica, and %d requests already wait for one", service.run.Name, most)
	}
	timeout := time.NewTimer(rules.HoldTimeoutOrDefault().Std())
	defer timeout.Stop()
	for ; !found; news, found = x.nextReplica() {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-timeout.C:
			return unavailable("no replica of service %s became ready within %s; see `berth why %[1]s`", service.run.Name, rules.HoldTimeoutOrDefault())
		case <-news:
		}
		switch latest, err := e.current(ctx); { // news comes every freshFor at least, which serves for the other services too
		case (err != nil || len(latest.ready) == 0) && x.canMove():
			return errMoved
		case refusal.KindOf(err) != 0:
			return err
		case err == nil && !latest.holds() && len(latest.ready) == 0:
			return unavailable("service %s has no ready replica; the run is %s", latest.run.Name, latest.run.Status)
		}
	}
	return nil
}

// nextReplica moves the request to the best ready replica that it has not tried. If there is none, the channel is closed
// when there may be. Choosing and counting under one lock means that a replica which has left traffic gains no request.
func (x *exchange) nextReplica() (news <-chan struct{}, found bool) {
	e := x.service.entry
	e.mu.Lock()
	defer e.mu.Unlock()
	e.turn++
	next := leastBusy(e.service.ready, e.turn, func(r *replica) bool { return r.serves(x.model) && !slices.Contains(x.tried, r) })
	if next == nil {
		return e.news, false
	}
	x.leaveReplica()
	next.inFlight++
	x.replica, x.tried = next, append(x.tried, next)
	return nil, true
}

// leaveReplica needs the entry's lock.
func (x *exchange) leaveReplica() {
	if x.replica == nil {
		return
	}
	if x.replica.inFlight--; x.socket {
		x.replica.sockets--
	}
}
