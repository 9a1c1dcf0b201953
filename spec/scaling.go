package spec

import (
	"cmp"
	"math"
	"time"
)

// Metric is how a service's load is measured.
type Metric string

// The metrics: requests a second, and requests in flight.
const (
	MetricRPS         Metric = "rps"
	MetricConcurrency Metric = "concurrency"
)

// Scaling has the number of a service's replicas follow its load.
type Scaling struct {
	Metric Metric `json:"metric"`
	// Target is the load that one replica is to carry.
	Target         float64   `json:"target"`
	Window         Duration  `json:"window,omitempty"`
	ScaleUpDelay   *Duration `json:"scale_up_delay,omitempty"`
	ScaleDownDelay *Duration `json:"scale_down_delay,omitempty"`
	HoldTimeout    *Duration `json:"hold_timeout,omitempty"`
	HoldRequests   int       `json:"hold_requests,omitempty"`
}

// WindowOrDefault returns the time over which load is averaged, by default a minute.
func (s Scaling) WindowOrDefault() Duration { return cmp.Or(s.Window, Duration(time.Minute)) }

// ScaleUpDelayOrDefault returns how long a higher load must last to add replicas, by default 5 minutes.
func (s Scaling) ScaleUpDelayOrDefault() Duration {
	return valueOr(s.ScaleUpDelay, Duration(5*time.Minute))
}

// ScaleDownDelayOrDefault returns how long a lower load must last to remove replicas, by default 10 minutes.
func (s Scaling) ScaleDownDelayOrDefault() Duration {
	return valueOr(s.ScaleDownDelay, Duration(10*time.Minute))
}

// HoldTimeoutOrDefault returns how long a request waits for a ready replica, by default 5 minutes.
func (s Scaling) HoldTimeoutOrDefault() Duration {
	return valueOr(s.HoldTimeout, Duration(5*time.Minute))
}

// HoldRequestsOrDefault returns how many requests may wait in one web process, by default 100.
func (s Scaling) HoldRequestsOrDefault() int { return cmp.Or(s.HoldRequests, 100) }

// ReplicasFor returns how many replicas carry a load, whatever the service's range.
func (s Scaling) ReplicasFor(load float64) int {
	const roundingError = 1e-9
	return int(min(math.Ceil(load/s.Target*(1-roundingError)), MaxJobs))
}

// MaxReplicas returns the top of a service's range, of which ReplicaCount is the bottom.
func (r Run) MaxReplicas() int { return valueOr(r.Replicas.Max, r.ReplicaCount()) }
