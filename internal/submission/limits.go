package submission

import (
	"context"
	"encoding/json"
	"maps"
	"math"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/spec"
)

// Limits is what a project's policy and pool ask of one user.
type Limits struct {
	// Admin is one of the project or of the server.
	Admin bool
	// MaxPriority is math.MaxInt if there is none, and PriorityLimit names it.
	MaxPriority   int
	PriorityLimit string
	// MaxDuration may be Off, and MaxWaiting is 0 for no limit.
	MaxDuration spec.Duration
	MaxWaiting  int

	project  string
	defaults spec.Defaults
}

// LimitsOf returns those of a user as they are now. Anybody who is no admin has those of the role user.
func LimitsOf(ctx context.Context, db *store.Store, project, user string) (Limits, error) {
	rules, err := db.RulesOfUser(ctx, project, user)
	policy := rules.Policy.V
	l := Limits{
		Admin: rules.ServerAdmin || rules.Role == api.RoleAdmin, MaxPriority: math.MaxInt, MaxDuration: spec.Off, project: project, defaults: policy.Defaults,
	}
	if member := rules.InPool(); member != nil && member.MaxPriority != nil && !rules.ServerAdmin {
		l.MaxPriority, l.PriorityLimit = *member.MaxPriority, "the max_priority that the pool "+rules.Pool+" gives project "+project
	}
	if l.Admin {
		return l, err
	}
	if policy.MaxPriority != nil && *policy.MaxPriority < l.MaxPriority {
		l.MaxPriority, l.PriorityLimit = *policy.MaxPriority, "the max_priority of project "+project
	}
	if l.MaxWaiting = policy.MaxWaitingPerUser; policy.MaxDuration != nil {
		l.MaxDuration = *policy.MaxDuration
	}
	return l, err
}

// CheckPriority refuses a priority that passes the limit.
func (l Limits) CheckPriority(priority int) error {
	if priority <= l.MaxPriority {
		return nil
	}
	return refusal.New(refusal.Forbidden, "priority %d is above %s, which is %d: ask for that or less", priority, l.PriorityLimit, l.MaxPriority)
}

// TooLong reports whether an attempt of a run could last longer than the limit.
func (l Limits) TooLong(run *spec.Run) bool {
	return run.Type != spec.TypeService && run.MaxDurationOrDefault().Std() > l.MaxDuration.Std()
}

// CheckDuration refuses a run that is TooLong, or that could get round the limit by ignoring its signals.
func (l Limits) CheckDuration(run *spec.Run) error {
	if !l.TooLong(run) {
		return l.checkTimeToStop(run)
	}
	return refusal.New(refusal.Forbidden, "max_duration %s is beyond the max_duration of project %s, which is %s: ask for that or less",
		run.MaxDurationOrDefault(), l.project, l.MaxDuration)
}

// checkTimeToStop allows as long again as the limit, and always what a run gets without asking.
func (l Limits) checkTimeToStop(run *spec.Run) error {
	if run.Type == spec.TypeService || run.StopDurationOrDefault().Std() <= l.MaxDuration.Std() {
		return nil
	}
	usual, _, err := l.defaults.Fill(spec.Run{})
	longest := max(l.MaxDuration.Std(), usual.StopDurationOrDefault().Std())
	if err != nil || run.StopDurationOrDefault().Std() <= longest {
		return err
	}
	return refusal.New(refusal.Forbidden, "stop_duration %s would let a job go on far beyond the max_duration of project %s: ask for %s or less",
		run.StopDurationOrDefault(), l.project, spec.Duration(longest))
}

// Shorten returns a revision with the limit as its max_duration, which counts as a default from then on.
func (l Limits) Shorten(revision store.Revision) store.Revision {
	config := *revision.Config
	config.MaxDuration, revision.Config, revision.Defaults = &l.MaxDuration, &config, l.withMaxDuration(revision.Defaults)
	return revision
}

func (l Limits) withMaxDuration(defaults spec.Defaults) spec.Defaults {
	limit, _ := json.Marshal(l.MaxDuration) // a Duration always encodes
	with := spec.Defaults{}
	maps.Copy(with, defaults)
	with["max_duration"] = limit
	return with
}
