package submission

import (
	"context"

	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/spec"
)

// CheckPolicy returns a spec.Problems for a policy whose defaults would have every run refused.
func CheckPolicy(ctx context.Context, db *store.Store, project string, policy spec.Policy) error {
	var problems spec.Problems
	for _, key := range []string{"fleets", "instances"} {
		if policy.Defaults[key] == nil {
			continue
		}
		run, _, err := spec.Defaults{key: policy.Defaults[key]}.Fill(spec.Run{})
		if err == nil {
			err = CheckFleetNames(ctx, db, project, &run)
		}
		if refusal.KindOf(err) == refusal.Invalid {
			problems = append(problems, spec.Problem{Path: "defaults." + key, Message: err.Error(), Fix: "remove it"})
		} else if err != nil {
			return err
		}
	}
	if len(problems) > 0 {
		return problems
	}
	return nil
}
