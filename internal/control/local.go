package control

import (
	"context"
	"fmt"
	"log/slog"
	"slices"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/spec"
)

const localFleet = "local"

// Start sets up the local fleet. It belongs to a process with the worker role.
func (s *Service) Start(ctx context.Context) error {
	if err := s.applyLocalFleet(ctx); err != nil {
		return fmt.Errorf("set up the local fleet: %w", err)
	}
	return nil
}

// applyLocalFleet makes the built-in fleet match LocalBlocks. While runs hold its blocks, it stays as it is.
func (s *Service) applyLocalFleet(ctx context.Context) error {
	err := s.editFleet(ctx, MainProject, localFleet, func(e *store.FleetEdit) error {
		if s.LocalBlocks == 0 {
			if !e.Exists() {
				return nil
			}
			if err := s.setMembers(e, nil); err != nil {
				return err
			}
			return e.Delete()
		}
		config := &spec.Fleet{Type: spec.TypeFleet, Name: localFleet, Blocks: spec.Blocks(s.LocalBlocks)}
		if err := e.Apply(api.FleetLocal, config); err != nil {
			return err
		}
		target := host.Target{LocalDir: s.LocalDir, Hostname: "localhost"}
		return s.setMembers(e, []member{{target: target, internalIP: "127.0.0.1", blocks: s.LocalBlocks}})
	})
	if refusal.KindOf(err) == refusal.Conflict {
		slog.Warn("--local-blocks takes effect at a later start", "cause", err)
		return nil
	}
	return err
}

func (s *Service) localInstances(ctx context.Context) ([]store.Instance, error) {
	instances, err := s.Store.Instances(ctx, MainProject)
	return slices.DeleteFunc(instances, func(i store.Instance) bool { return i.Fleet != localFleet || i.Leaving() }), err
}
