package metrics

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	dto "github.com/prometheus/client_model/go"

	"github.com/berth-run/berth/internal/api"
)

// Project is the state of one project at the time of a scrape.
type Project struct {
	Name string
	// Runs counts the unfinished runs by status.
	Runs map[api.RunStatus]int
	// Waiting are submitted or pending, and not a service that wants no replica. LongestWait is the age of the oldest.
	Waiting     int
	LongestWait time.Duration
	Fleets      []api.Fleet
	// Utilization is the mean of each instance's GPUs, from 0 to 1, by ID. It lacks those for which that is not known.
	Utilization map[string]float64
	Strays      int
	// StuckBrokers and StuckRuns count the workflows that keep failing.
	StuckBrokers, StuckRuns int
}

// Gatherer returns the gauges of the projects, and what this process has observed of no other project.
func Gatherer(projects []Project) prometheus.Gatherer {
	scrape := prometheus.NewRegistry()
	g, shown := newGauges(scrape), map[string]bool{}
	for _, project := range projects {
		shown[project.Name] = true
		g.setProject(project)
	}
	return prometheus.Gatherers{scrape, prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) {
		families, err := registry.Gather()
		for _, family := range families {
			family.Metric = slices.DeleteFunc(family.Metric, func(metric *dto.Metric) bool {
				return slices.ContainsFunc(metric.GetLabel(), func(label *dto.LabelPair) bool {
					return label.GetName() == "project" && !shown[label.GetValue()]
				})
			})
		}
		return families, err
	})}
}

type gauges struct {
	queueDepth, longestWait, runs, stuck, strays, instances, health, blocks, spend, utilization *prometheus.GaugeVec
}

func newGauges(scrape *prometheus.Registry) gauges {
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return promauto.With(scrape).NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, append([]string{"project"}, labels...))
	}
	return gauges{
		queueDepth:  gauge("berth_queue_depth", "Runs that are submitted or pending, without the services that are scaled to zero."),
		longestWait: gauge("berth_queue_oldest_seconds", "Time since the oldest of them was submitted."),
		runs:        gauge("berth_runs", "Unfinished runs.", "status"),
		stuck:       gauge("berth_stuck_workflows", "Brokers and runs whose workflows keep failing at one point.", "kind"),
		strays:      gauge("berth_stray_machines", "Machines that carry this installation's ID but that no instance records."),
		instances:   gauge("berth_instances", "Instances that are not terminated.", "fleet", "status"),
		health:      gauge("berth_instance_health", "Instances that are healthy, degraded or unhealthy.", "fleet", "health"),
		blocks:      gauge("berth_blocks", "Blocks that are busy, free, or unavailable because they are drained, unhealthy or not ready.", "fleet", "state"),
		spend:       gauge("berth_spend_dollars_per_hour", "The sum of the prices of rented instances.", "fleet"),
		// Prometheus keeps the label "instance" for the target of a scrape.
		utilization: gauge("berth_gpu_utilization_ratio", "The mean utilisation of an instance's GPUs, from 0 to 1.", "fleet", "instance_name"),
	}
}

// Series are present at zero too, so that alerts and rates do not see gaps.
func (g gauges) setProject(project Project) {
	g.queueDepth.WithLabelValues(project.Name).Set(float64(project.Waiting))
	g.longestWait.WithLabelValues(project.Name).Set(project.LongestWait.Seconds())
	g.stuck.WithLabelValues(project.Name, "broker").Set(float64(project.StuckBrokers))
	g.stuck.WithLabelValues(project.Name, "run").Set(float64(project.StuckRuns))
	g.strays.WithLabelValues(project.Name).Set(float64(project.Strays))
	for _, status := range api.ActiveStatuses() {
		g.runs.WithLabelValues(project.Name, string(status)).Set(float64(project.Runs[status]))
	}
	for _, fleet := range project.Fleets {
		g.setFleet(project.Name, fleet)
		for _, instance := range fleet.Instances {
			if ratio, known := project.Utilization[instance.ID]; known {
				g.utilization.WithLabelValues(project.Name, fleet.Name, instance.Name).Set(ratio)
			}
		}
	}
}

func (g gauges) setFleet(project string, fleet api.Fleet) {
	blocks, spend := map[string]int{"busy": 0, "free": 0, "unavailable": 0}, 0.0
	instances := map[api.InstanceStatus]int{
		api.InstanceProvisioning: 0, api.InstanceIdle: 0, api.InstanceBusy: 0, api.InstanceUnreachable: 0, api.InstanceFailed: 0, api.InstanceTerminating: 0,
	}
	health := map[api.HealthStatus]int{api.Healthy: 0, api.Degraded: 0, api.Unhealthy: 0}
	for _, instance := range fleet.Instances {
		health[instance.Health.Status]++
		instances[instance.Status]++
		spend += instance.Price
		for _, block := range instance.Blocks {
			switch {
			case block.Taken():
				blocks["busy"]++
			case instance.InService(block.Number):
				blocks["free"]++
			default:
				blocks["unavailable"]++
			}
		}
	}
	for status, count := range health {
		g.health.WithLabelValues(project, fleet.Name, string(status)).Set(float64(count))
	}
	g.spend.WithLabelValues(project, fleet.Name).Set(spend)
	for state, count := range blocks {
		g.blocks.WithLabelValues(project, fleet.Name, state).Set(float64(count))
	}
	for status, count := range instances {
		g.instances.WithLabelValues(project, fleet.Name, string(status)).Set(float64(count))
	}
}
