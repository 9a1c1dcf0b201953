// Package control holds the operations on runs, fleets, volumes, policies and pools that the API and the pages share.
// It neither authorises nor audits. Errors that are the caller's to mend are refusals.
package control

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/inventory"
	"github.com/berth-run/berth/internal/plant"
	"github.com/berth-run/berth/internal/refusal"
)

// MainProject is the project that every installation has, and that owns the local fleet.
const MainProject = "main"

// Config is what a Service works with.
type Config struct {
	*plant.Plant
	// LocalBlocks splits the local fleet's host: a count, placement.AutoBlocks, or 0 for no local fleet.
	LocalBlocks int
}

// Service performs the operations.
type Service struct {
	Config
	snapshots snapshots
	queued    queueCounts
	arriving  arrivals
}

// New returns a Service.
func New(config Config) *Service {
	return &Service{Config: config, arriving: make(arrivals, maxArriving)}
}

// Actor is who asks.
type Actor struct {
	User string
	// Admin is a server admin, who may use the local fleet.
	Admin bool
}

// Healthy returns nil once a submitted run could start: the broker answers, and knows how the local fleet stands.
func (s *Service) Healthy(ctx context.Context) error {
	if err := s.Store.Ping(ctx); err != nil {
		return fmt.Errorf("the database does not answer: %w", err)
	}
	state, err := s.snapshot(ctx, MainProject, time.Now().Add(-snapshotLife))
	if err != nil {
		return err
	}
	instances, err := s.localInstances(ctx)
	if err != nil {
		return err
	}
	for _, instance := range instances {
		known, _ := state.Host(instance.ID)
		if instance.Status == api.InstanceReady && known.Status == inventory.Host(instance).Status {
			continue
		}
		s.snapshots.forget(MainProject)
		if instance.Status == api.InstanceFailed {
			return errors.New("the local fleet failed its check: " + instance.Message)
		}
		return refusal.New(refusal.Unavailable, "the local fleet is not ready yet")
	}
	return nil
}
