package metrics

import (
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

var (
	serviceRequests = promauto.With(registry).NewCounterVec(prometheus.CounterOpts{
		Name: "berth_service_requests_total",
		Help: "Requests to a service that passed authentication, by the status of their reply.",
	}, []string{"project", "service", "code"})

	serviceLatency = promauto.With(registry).NewHistogramVec(prometheus.HistogramOpts{
		Name:    "berth_service_latency_seconds",
		Help:    "Time from a request to the start of the service's reply, with any wait for a replica.",
		Buckets: []float64{0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 25, 100, 250},
	}, []string{"project", "service"})

	serviceInFlight = promauto.With(registry).NewGaugeVec(prometheus.GaugeOpts{
		Name: "berth_service_requests_in_flight",
		Help: "Requests to a service that are held or being answered, streams and WebSockets included.",
	}, []string{"project", "service"})
)

// Service observes the requests that this process passes to one service.
type Service struct {
	InFlight      prometheus.Gauge
	project, name string
	latency       prometheus.Observer
}

// ObserveService returns a service's observer.
func ObserveService(project, name string) Service {
	return Service{project: project, name: name, InFlight: serviceInFlight.WithLabelValues(project, name), latency: serviceLatency.WithLabelValues(project, name)}
}

// Count records a request without its latency.
func (s Service) Count(status int) {
	serviceRequests.WithLabelValues(s.project, s.name, strconv.Itoa(status)).Inc()
}

// Answered records the start of a reply.
func (s Service) Answered(status int, latency time.Duration) {
	s.Count(status)
	s.latency.Observe(latency.Seconds())
}
