// Package plant gathers what one berthd process works with, for its activities and its control plane alike.
package plant

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/berth-run/berth/internal/cloud"
	"github.com/berth-run/berth/internal/courier"
	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

// Plant is the database, Temporal, the hosts and the clouds, with the server's settings for them.
type Plant struct {
	Store   *store.Store
	Courier *courier.Courier
	Hosts   *host.Pool
	Market  *cloud.Market

	// LocalDir holds the state of the local fleet's host.
	LocalDir string
	Images   Images
	// LogLimit is the most bytes of one job's log that are kept.
	LogLimit int64
	// LostAfter is how long a host may be unreachable before its jobs count as lost.
	LostAfter time.Duration
}

// The defaults of a Plant's settings.
const (
	DefaultLogLimit  = 128 << 20
	DefaultLostAfter = 2 * time.Minute
)

// Host returns an instance's machine, without connecting to it.
func (p *Plant) Host(instance store.Instance) (*host.Host, error) {
	target, err := p.Store.Target(instance)
	if err != nil {
		return nil, err
	}
	if target.LocalDir != "" {
		target.LocalDir = p.LocalDir // the data folder may have moved
	}
	return p.Hosts.Host(target), nil
}

// HostByID is Host for an instance that has not been read yet.
func (p *Plant) HostByID(ctx context.Context, instanceID string) (*host.Host, error) {
	instance, err := p.Store.Instance(ctx, instanceID)
	if err != nil {
		return nil, err
	}
	return p.Host(instance)
}

// Suspect takes a host out of service until its workflow has cleared it, and tells the broker.
func (p *Plant) Suspect(ctx context.Context, instanceID, why string) (store.Instance, error) {
	instance, err := p.Store.SuspectInstance(ctx, instanceID, why)
	if err != nil {
		return instance, err
	}
	return instance, p.Courier.Announce(ctx, instance)
}

// Images are those of runs that ask for python, nvcc or docker and name none. {python} stands for the version.
type Images struct{ Default, NVCC, Docker string }

// DefaultImages are public.
var DefaultImages = Images{
	Default: "ghcr.io/astral-sh/uv:python{python}-bookworm",
	NVCC:    "nvidia/cuda:12.8.1-devel-ubuntu24.04",
	Docker:  "docker:dind",
}

const defaultPython = "3.12"

// For returns the image of a run that is launched in a mode. It is empty where the mode has none.
func (i Images) For(mode placement.Mode, run *spec.Run, fleet *spec.Fleet) string {
	image := i.Default
	switch {
	case mode == placement.OwnImage:
		return run.Image
	case mode == placement.FleetImage:
		return fleet.DefaultImage
	case mode != placement.ServerImage:
		return ""
	case run.Docker:
		image = i.Docker
	case run.NVCC:
		image = i.NVCC
	}
	return strings.ReplaceAll(image, "{python}", cmp.Or(run.Python, defaultPython))
}

// ServicePort is the port by which a service's host knows it.
func ServicePort(run *spec.Run) int {
	if placement.ChoosesPort(run) {
		return host.AnyPort
	}
	return run.Port
}

// Demand writes demands ahead in SQL, from which a new broker recovers, and then signals them.
func (p *Plant) Demand(ctx context.Context, project string, demands []wire.Demand) error {
	if len(demands) == 0 {
		return nil
	}
	if err := p.Store.RecordDemands(ctx, demands); err != nil {
		return err
	}
	for _, demand := range demands {
		if err := p.Courier.Demand(ctx, project, demand); err != nil {
			return err
		}
	}
	return nil
}

// Holdings reads all of a project's fleets and live instances, as its broker is told of them.
func (p *Plant) Holdings(ctx context.Context, project string) (wire.Holdings, error) {
	var holdings wire.Holdings
	fleets, err := p.Store.Fleets(ctx, project)
	if err != nil {
		return holdings, err
	}
	for _, fleet := range fleets {
		update, err := fleet.Update()
		if err != nil {
			return holdings, err
		}
		holdings.Fleets = append(holdings.Fleets, update)
	}
	instances, err := p.Store.Instances(ctx, project)
	for _, instance := range instances {
		holdings.Hosts = append(holdings.Hosts, instance.Update())
	}
	return holdings, err
}

// Pause waits for a while, or returns the cause of the context's end.
func Pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}

// probeDeadline is how long a host has to answer a probe.
const probeDeadline = 10 * time.Second

// Probe checks that an instance's host answers.
func (p *Plant) Probe(ctx context.Context, instance store.Instance) error {
	machine, err := p.Host(instance)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, min(probeDeadline, p.LostAfter))
	defer cancel()
	return machine.Probe(ctx)
}

// AttachBeat is how often an open connection to a job is noted, for inactivity_duration.
const AttachBeat = 5 * time.Second
