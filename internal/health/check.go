package health

import (
	"context"
	"errors"
	"log/slog"
	"reflect"
	"slices"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/health/condition"
	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/plant"
	"github.com/berth-run/berth/internal/store"
)

// NoAnswer is the error of a check that its host did not see through.
type NoAnswer struct{ error }

func (n NoAnswer) Unwrap() error { return n.error }

// Check examines a host, records what changed, and tells the broker. It returns the row as it then stands.
// A host that does not answer is left to the probes.
func Check(ctx context.Context, p *plant.Plant, instance store.Instance) (_ store.Instance, answered bool, err error) {
	checkup, err := Examine(ctx, p, instance)
	if errors.As(err, &NoAnswer{}) {
		slog.Warn("a host did not answer its check", "instance", instance.Name, "error", err)
		instance, err = p.Store.Instance(ctx, instance.ID)
		return instance, false, err
	}
	if err != nil {
		return instance, false, err
	}
	asked := instance.Facts.V.GPUs
	record := func(i *store.Instance) (string, bool) {
		if i.Leaving() || !reflect.DeepEqual(i.Facts.V.GPUs, asked) { // it has been inspected meanwhile
			return "", false
		}
		return Record(i, checkup)
	}
	// Nearly every check changes nothing, and so needs no lock.
	if instance, err = p.Store.Instance(ctx, instance.ID); err != nil {
		return instance, true, err
	}
	if _, changes := record(new(instance)); changes {
		instance, err = edit(ctx, p, instance.ID, record)
	}
	return instance, true, err
}

// Examine checks an instance's host, and records nothing.
func Examine(ctx context.Context, p *plant.Plant, instance store.Instance) (host.Checkup, error) {
	row, err := p.Store.Fleet(ctx, instance.Project, instance.Fleet)
	if err != nil {
		return host.Checkup{}, err
	}
	fleet, err := p.Store.FleetConfig(row)
	if err != nil {
		return host.Checkup{}, err
	}
	machine, err := p.Host(instance)
	if err != nil {
		return host.Checkup{}, err
	}
	facts := instance.Facts.V
	checkup, err := machine.Check(ctx, host.Expected{GPUs: facts.GPUs, Docker: facts.Docker, Command: fleet.HealthCheck})
	if err != nil && ctx.Err() == nil {
		err = NoAnswer{err}
	}
	return checkup, err
}

// Record applies a check to a row that is the caller's to save. It returns a line for the instance's story, if one is due.
func Record(i *store.Instance, checkup host.Checkup) (event string, changed bool) {
	before := *i
	i.Facts.V.GPUs, i.Condition.V = checkup.GPUs, i.Condition.V.After(checkup)
	if !slices.EqualFunc(before.Condition.V.Findings, i.Condition.V.Findings, func(a, b condition.Finding) bool { return a.Kind == b.Kind && a.GPU == b.GPU }) {
		event = describe(*i)
	}
	return event, !i.Condition.V.CheckedAt.Equal(before.Condition.V.CheckedAt) || !reflect.DeepEqual(checkup.GPUs, before.Facts.V.GPUs)
}

// describe is the line of its story for an instance whose health has changed.
func describe(i store.Instance) string {
	switch health := i.Health(); health.Status {
	case api.Healthy:
		return "Healthy again"
	case api.Degraded:
		return "Degraded: " + health.Message
	default:
		return "Unhealthy: " + health.Message
	}
}
