package store

import (
	"context"
	"slices"

	"github.com/berth-run/berth/internal/launch"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/spec"
)

// RegistryLogin is a run's registry_auth as a job would have it on a fleet of the run's own project, for a pull that comes
// before any job. A reference that cannot be filled in is a refusal.
func (s *Store) RegistryLogin(ctx context.Context, run Run, config *spec.Run, fleetEnv spec.Env) (*spec.RegistryAuth, error) {
	if config.Sweep != nil {
		config = new(config.AtPoint(0))
	}
	shared, err := s.Secrets(ctx, run.Project)
	if err != nil {
		return nil, err
	}
	// Its nodes have no addresses yet, and a login cannot depend on them.
	job := spec.JobContext{Secrets: shared, FleetEnv: fleetEnv, NodeIPs: slices.Repeat([]string{"0.0.0.0"}, config.NodeCount())}
	if job.FleetEnv, err = launch.SettleFleetEnv(config, job); err != nil {
		return nil, refusal.New(refusal.Invalid, "%v", err)
	}
	if job.Secrets, err = s.HandOutSecrets(ctx, run, config); err != nil {
		return nil, err
	}
	expanded, err := config.Expand(job)
	if err != nil {
		return nil, refusal.New(refusal.Invalid, "%v", err)
	}
	return expanded.RegistryAuth, nil
}
