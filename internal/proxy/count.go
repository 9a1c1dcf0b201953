package proxy

import (
	"errors"
	"net/http"
	"time"
)

// statusCancelled is nginx's for a request whose client went away before its reply began.
const statusCancelled = 499

// begin counts the request as load.
func (x *exchange) begin() {
	e := x.service.entry
	e.mu.Lock()
	defer e.mu.Unlock()
	x.began = time.Now()
	e.metered(x.began).begin(x.began)
	e.observer.InFlight.Inc()
}

// answered records the start of a reply.
func (x *exchange) answered(status int) {
	e := x.service.entry
	e.mu.Lock()
	defer e.mu.Unlock()
	if x.counted {
		return
	}
	now := time.Now()
	e.meter.answered(now, status, now.Sub(x.began))
	e.observer.Answered(status, now.Sub(x.began))
	if x.counted, x.socket = true, status == http.StatusSwitchingProtocols; x.socket {
		x.replica.sockets++
	}
}

func (x *exchange) end() {
	e := x.service.entry
	e.mu.Lock()
	defer e.mu.Unlock()
	x.leaveReplica()
	e.meter.end(time.Now())
	e.observer.InFlight.Dec()
}

// statusOf is that of a request which no replica answered.
func statusOf(request *http.Request, err error) int {
	switch {
	case request.Context().Err() != nil:
		return statusCancelled
	case errors.Is(err, ErrNoReply):
		return http.StatusBadGateway
	default:
		return http.StatusServiceUnavailable
	}
}

// countLimited records a request that a rate limit has refused. It is no load.
func (e *entry) countLimited() {
	e.mu.Lock()
	defer e.mu.Unlock()
	now := time.Now()
	e.metered(now).minute(now).Limited++
	e.observer.Count(http.StatusTooManyRequests)
}
