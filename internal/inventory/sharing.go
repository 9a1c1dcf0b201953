package inventory

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/wire"
)

// Sharing returns the rules of the projects that a broker serves.
func Sharing(ctx context.Context, db *store.Store, broker string) (placement.Sharing, error) {
	all, err := db.AllProjectRules(ctx)
	sharing := placement.Sharing{Pool: wire.PoolOf(broker)}
	for _, project := range all {
		if project.Pool != sharing.Pool || sharing.Pool == "" && project.Name != broker {
			continue
		}
		rules := placement.ProjectRules{Name: project.Name, Spent: project.Spent.V, Leaving: sharing.Pool != ""}
		if fair := project.Policy.V.FairShare; fair != nil {
			rules.HalfLife, rules.Weights = fair.HalfLifeOrDefault().Std(), fair.Weights
		}
		if member := project.InPool(); member != nil {
			rules.GPUs, rules.Weight, rules.Leaving, sharing.Fleets = member.GPUs, member.Weight, false, project.PoolConfig.V.Fleets
		}
		if sharing.Pool != "" || rules.HalfLife > 0 || len(rules.Spent) > 0 {
			sharing.Projects = append(sharing.Projects, rules)
		}
	}
	slices.SortFunc(sharing.Projects, func(a, b placement.ProjectRules) int { return cmp.Compare(a.Name, b.Name) }) // a database may collate otherwise
	return sharing, err
}

const (
	// After halfLivesKept, GPU time counts for a thousandth.
	halfLivesKept = 10
	// stepsPerHalfLife keeps the error of summing jobs up in SQL to about a percent.
	stepsPerHalfLife = 32
)

// PastUses works out from jobs' rows the GPU time that fair share goes by. An owner may have many entries, which add up.
func PastUses(ctx context.Context, db *store.Store, sharing *placement.Sharing, now time.Time) (uses []placement.PastUse, err error) {
	for _, project := range sharing.Projects {
		for _, ofUsers := range []bool{true, false} {
			halfLife := project.HalfLife
			if !ofUsers {
				halfLife = sharing.HalfLife(placement.Owner{Project: project.Name})
			}
			if halfLife == 0 {
				continue
			}
			since := now.Add(-time.Duration(min(halfLivesKept*float64(halfLife), float64(now.UnixNano()))))
			times, err := db.ListGPUTimes(ctx, project.Name, store.At(since), halfLife/stepsPerHalfLife)
			if err != nil {
				return nil, err
			}
			for _, t := range times {
				if ofUsers || sharing.Shares(placement.QualifyFleet(t.FleetProject, t.Fleet)) {
					uses = append(uses, pastUseOf(t, project.Name, ofUsers, halfLife))
				}
			}
		}
	}
	return uses, nil
}

func pastUseOf(t store.GPUTime, project string, ofUser bool, halfLife time.Duration) placement.PastUse {
	held := max(time.Duration(t.Until-t.From)*time.Microsecond, time.Second)
	use := placement.PastUse{
		Project: project, At: store.Micros(t.Until).Time(),
		GPUSeconds: t.GPUMicros / float64(held.Microseconds()) * placement.Accrued(1, held, halfLife),
	}
	if ofUser {
		use.User = t.User
	}
	return use
}
