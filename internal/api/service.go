package api

import (
	"strconv"
	"strings"
	"time"
)

// WhyIdle is the code of a service that wants no replica.
const WhyIdle WhyCode = "idle"

// OpenPath follows a run's ServicePath. It leads a browser to the service's own origin, or to ServicePath where services have none.
const OpenPath = ".berth/open"

// HostOnlyPrefix starts the name of a cookie that browsers take only over HTTPS, and from no other host of the domain.
const HostOnlyPrefix = "__Host-"

// IsBerthCookie reports whether a cookie's name is one that services may neither read nor set.
func IsBerthCookie(name string) bool {
	return strings.HasPrefix(strings.TrimPrefix(name, HostOnlyPrefix), "berth_")
}

// Replicas counts those of an active service.
type Replicas struct {
	// Ready take traffic. During an update there may be one more than Wanted.
	Ready  int `json:"ready"`
	Wanted int `json:"wanted"`
	// Min and Max differ if Wanted follows the load.
	Min int `json:"min"`
	Max int `json:"max"`
}

// String writes ready out of wanted, such as 1/2.
func (r Replicas) String() string { return strconv.Itoa(r.Ready) + "/" + strconv.Itoa(r.Wanted) }

// ScaleRequest gives a service another number or range of replicas.
type ScaleRequest struct {
	// Replicas is written as in a configuration: 3, or 0..4.
	Replicas string `json:"replicas"`
}

// Traffic is what a service has been asked, through every web process.
type Traffic struct {
	// Total covers all of Minutes, which are oldest first and leave out those without a request.
	Total   TrafficFigures  `json:"total"`
	Minutes []TrafficMinute `json:"minutes"`
}

// TrafficMinute is the traffic of the minute that starts at Time.
type TrafficMinute struct {
	Time    time.Time      `json:"time"`
	Figures TrafficFigures `json:"figures"`
}

// TrafficFigures describe the requests that passed authentication.
type TrafficFigures struct {
	Requests int64 `json:"requests"`
	// Errors got a status of 500 or more, and Limited were refused by a rate limit.
	Errors  int64 `json:"errors"`
	Limited int64 `json:"limited"`
	// The median and the 95th percentile of the time until a reply began, estimated from a histogram. They leave out Limited.
	MedianSeconds float64 `json:"median_seconds"`
	P95Seconds    float64 `json:"p95_seconds"`
}

// Latency writes one of TrafficFigures' times with about the precision that it has.
func Latency(seconds float64) string {
	value, unit := seconds, " s"
	if seconds < 1 {
		value, unit = seconds*1000, " ms"
	}
	if value < 10 {
		return strconv.FormatFloat(value, 'f', 1, 64) + unit
	}
	return strconv.FormatFloat(value, 'f', 0, 64) + unit
}
