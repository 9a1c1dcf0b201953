// Package metrics defines what Prometheus scrapes: what this process has observed, and gauges read from the database.
package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

var (
	registry = prometheus.NewRegistry()

	waits = promauto.With(registry).NewHistogramVec(prometheus.HistogramOpts{
		Name:    "berth_run_wait_seconds",
		Help:    "Time from a run's request for capacity to its grant.",
		Buckets: []float64{0.1, 1, 5, 15, 60, 300, 900, 3600, 4 * 3600, 24 * 3600},
	}, []string{"project"})

	handOffs = promauto.With(registry).NewHistogram(prometheus.HistogramOpts{
		Name:    "berth_handoff_seconds",
		Help:    "Time from one job's end to the start of the waiting job that takes its blocks.",
		Buckets: prometheus.ExponentialBuckets(0.005, 2, 12),
	})

	providerErrors = promauto.With(registry).NewCounterVec(prometheus.CounterOpts{
		Name: "berth_provider_errors_total",
		Help: "Calls to a cloud provider that failed.",
	}, []string{"backend", "kind"})

	brokerReplacements = promauto.With(registry).NewCounterVec(prometheus.CounterOpts{
		Name: "berth_broker_replacements_total",
		Help: "Brokers that were stuck, and that this process replaced.",
	}, []string{"project"})

	notifications = promauto.With(registry).NewCounterVec(prometheus.CounterOpts{
		Name: "berth_notifications_total",
		Help: "Messages that were delivered, attempts that failed, and messages that were given up.",
	}, []string{"project", "notification", "outcome"})

	requests = promauto.With(registry).NewHistogramVec(prometheus.HistogramOpts{
		Name:    "berth_http_request_seconds",
		Help:    "Time taken to answer an HTTP request, streams and long polls included.",
		Buckets: []float64{0.005, 0.025, 0.1, 0.5, 2.5, 10},
	}, []string{"route", "code"})
)

func init() {
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
}

// Process gathers all that this process has observed, of every project.
func Process() prometheus.Gatherer { return registry }

// ObserveWait records how long a run waited for capacity.
func ObserveWait(project string, wait time.Duration) {
	waits.WithLabelValues(project).Observe(wait.Seconds())
}

// ObserveHandOff records how long blocks lay unused between two jobs.
func ObserveHandOff(gap time.Duration) { handOffs.Observe(gap.Seconds()) }

// ProviderError counts a failed call to a backend, by the kind of its error.
func ProviderError(backend, kind string) { providerErrors.WithLabelValues(backend, kind).Inc() }

// BrokerReplacements counts those of one project.
func BrokerReplacements(project string) prometheus.Counter {
	return brokerReplacements.WithLabelValues(project)
}

// Deliveries counts what became of the messages for one notification.
type Deliveries struct{ Delivered, Failed, GivenUp prometheus.Counter }

// Notification returns a notification's counters, which are scraped from then on.
func Notification(project, name string) Deliveries {
	counter := func(outcome string) prometheus.Counter { return notifications.WithLabelValues(project, name, outcome) }
	return Deliveries{Delivered: counter("delivered"), Failed: counter("failed"), GivenUp: counter("given_up")}
}

// ObserveRequest records an HTTP request. The route is its pattern, never its path, which bounds the labels.
func ObserveRequest(route, code string, took time.Duration) {
	requests.WithLabelValues(route, code).Observe(took.Seconds())
}
