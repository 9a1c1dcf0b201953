package spec

import (
	"time"

	"github.com/berth-run/berth/spec/internal/document"
)

var replicaRange = rangeOf("replicaRange", integer(0, MaxJobs)).form()

var replicas = form[Range[int]]{
	read: func(v value) (r Range[int]) {
		if v.Kind == document.List {
			if len(v.Items) > 0 && v.Items[0].Kind == document.Scalar {
				v.fail("expected a number or a range, but found a list", "write it like 2 or 0..4")
			} else {
				v.refuse("replica groups", "make each group a service of its own")
			}
			return r
		}
		switch ok := v.succeeds(func() { r = replicaRange.read(v) }); {
		case !ok:
		case r.Max == nil:
			v.fail("the range of replicas has no maximum", "write it like 1..4")
		case r.Min == nil:
			return Range[int]{Min: new(0), Max: r.Max}
		default:
			return r
		}
		return Range[int]{}
	},
	write:  countRange.write,
	schema: countRange.schema,
}

var (
	metric = enum("a metric", nil, MetricRPS, MetricConcurrency)
	target = number(0.001, 1e9, "write the load that one replica should carry, such as 10 or 0.5")
	delay  = optional(duration(0))
)

var scalingObject = object[Scaling]{
	name: "scaling",
	keys: func(s *Scaling) []key {
		return []key{
			field("metric", &s.Metric, metric, "What is measured: rps is requests a second, and concurrency is requests in flight."),
			field("target", &s.Target, target, "The load that one replica should carry."),
			field("window", &s.Window, duration(time.Second), "The time over which the load is averaged. The default is 1m."),
			field("scale_up_delay", &s.ScaleUpDelay, delay, "How long a higher load must last before replicas are added. The default is 5m."),
			field("scale_down_delay", &s.ScaleDownDelay, delay, "How long a lower load must last before replicas are removed. The default is 10m."),
			field("hold_timeout", &s.HoldTimeout, delay, "How long a request waits for a ready replica. The default is 5m."),
			field("hold_requests", &s.HoldRequests, integer(1, 10_000), "How many requests may wait so in each web process. The default is 100."),
		}
	},
	check: func(v value, _ *Scaling) {
		v.require("metric", "write metric: rps or metric: concurrency")
		v.require("target", "give the load that one replica should carry")
	},
}

var scaling = optional(scalingObject.form())

func checkScaling(v value, r *Run) {
	switch {
	case r.Replicas.Min == nil && v.has("replicas"): // it has been refused
	case r.MaxReplicas() > r.ReplicaCount():
		v.require("scaling", "say what a range of replicas follows, as in scaling: {metric: rps, target: 10}")
	case r.Scaling != nil:
		v.get("scaling").key().warn("the number of replicas is fixed, so scaling does not change it", "give a range, such as replicas: 0..4")
	}
}

// WithReplicas returns a service with a number or a range of replicas that is written as in a file. The error is a Problems.
func (r Run) WithReplicas(text string) (Run, error) {
	v := value{writeText(text), newReader(), "replicas"}
	if v.succeeds(func() { r.Replicas = replicas.read(v) }) && r.MaxReplicas() > r.ReplicaCount() && r.Scaling == nil {
		v.fail("the service has no scaling for a range to follow", "give one number, or apply its file with scaling")
	}
	_, err := v.reader.result()
	return r, err
}
