package launch

import (
	"maps"

	"github.com/berth-run/berth/spec"
)

// SettleFleetEnv replaces the references in a fleet's env ahead of the run's, so that none of them finds a personal secret.
func SettleFleetEnv(config *spec.Run, job spec.JobContext) (spec.Env, error) {
	job.FleetEnv = maps.Clone(job.FleetEnv)
	maps.DeleteFunc(job.FleetEnv, func(name string, _ *string) bool { _, overridden := config.Env[name]; return overridden })
	expanded, err := spec.Run{Nodes: config.Nodes, Groups: config.Groups}.Expand(job)
	if err != nil {
		return nil, err
	}
	// Bind writes the values so that the run's own pass leaves them as they are.
	values, bare := expanded.Env.Values(), spec.Env{}
	for name := range values {
		bare[name] = nil
	}
	bound, err := spec.Config{Fleet: &spec.Fleet{Env: bare}}.Bind(nil, func(name string) (string, bool) { return values[name], true })
	return bound.Fleet.Env, err
}
