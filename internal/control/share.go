package control

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/planner"
)

// Share says how a project's users stand under fair share, and in a pool how the projects do.
func (s *Service) Share(ctx context.Context, project string) (api.Share, error) {
	state, err := s.snapshot(ctx, project, time.Now())
	if err != nil {
		return api.Share{}, err
	}
	sharing, standings := state.Sharing(), map[placement.Owner]*api.Standing{}
	of := func(owner placement.Owner) *api.Standing {
		if standings[owner] == nil {
			standings[owner] = &api.Standing{Name: cmp.Or(owner.User, owner.Project), Weight: sharing.Weight(owner)}
		}
		return standings[owner]
	}
	for _, rules := range sharing.Projects {
		of(placement.Owner{Project: rules.Name}).Quota = rules.GPUs
	}
	for owner, seconds := range planner.RecentUse(state, time.Now()) {
		of(owner).RecentGPUHours = seconds / time.Hour.Seconds()
	}
	for l := range state.EachLease {
		fleet, gpus := state.TiedUp(l)
		if of(l.Request.Owner()).GPUs += gpus; sharing.Shares(fleet) {
			of(placement.Owner{Project: l.Request.Project}).GPUs += gpus
		}
	}
	for _, class := range state.Classes() {
		of(class.Owner).Waiting += len(class.Entries)
		of(placement.Owner{Project: class.Owner.Project}).Waiting += len(class.Entries)
	}

	share := api.Share{Pool: sharing.Pool, Users: []api.Standing{}, Projects: []api.Standing{}}
	if rules := sharing.Project(project); rules != nil {
		share.HalfLifeSeconds = rules.HalfLife.Seconds()
	}
	for owner, standing := range standings {
		if owner.User == "" && sharing.Pool != "" {
			share.Projects = append(share.Projects, *standing)
		} else if owner.User != "" && owner.Project == project {
			share.Users = append(share.Users, *standing)
		}
	}
	for _, list := range [][]api.Standing{share.Users, share.Projects} {
		slices.SortFunc(list, func(a, b api.Standing) int {
			return cmp.Or(cmp.Compare(a.RecentGPUHours/a.Weight, b.RecentGPUHours/b.Weight), cmp.Compare(a.Name, b.Name))
		})
	}
	return share, nil
}
