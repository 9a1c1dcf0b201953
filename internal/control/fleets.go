package control

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/inventory"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/submission"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

const (
	// announceWait is how long the change of a fleet waits for its workflows to hear of it. The rest hear in the background.
	announceWait = 3 * time.Second
	// announceWidth is how many instances are told at once.
	announceWidth = 8
)

// editFleet changes a fleet in one transaction, and then tells the broker and the instances. Once it is
// stored the change has succeeded: what an error or a crash keeps from being told, the reconciler tells.
func (s *Service) editFleet(ctx context.Context, project, name string, edit func(*store.FleetEdit) error) error {
	if owner, plain := placement.SplitFleet(name); owner == project {
		name = plain
	} else if owner != "" {
		return refusal.New(refusal.Forbidden, "the fleet %q is not project %s's: only the admins of its own project may change it, in that project", name, project)
	}
	done, err := s.Store.EditFleet(ctx, project, name, edit)
	if err != nil || done.Fleet.Version == 0 {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	warn := func(err error) {
		if err != nil {
			slog.Warn("a fleet's change is stored, but not every workflow has heard of it yet", "project", project, "fleet", name, "error", err)
		}
	}
	warn(s.tellBroker(ctx, done.Fleet, done.Changed))
	told := make(chan struct{})
	go func() {
		defer close(told)
		warn(s.tellInstances(ctx, done.Changed))
	}()
	select {
	case <-told:
	case <-time.After(announceWait):
	}
	return nil
}

func (s *Service) tellBroker(ctx context.Context, row store.Fleet, changed []store.Instance) error {
	ctx, cancel := context.WithTimeout(ctx, startDeadline)
	defer cancel()
	defer s.snapshots.forget(row.Project)
	fleet, err := inventory.Fleet(row)
	if err != nil {
		return err
	}
	holdings := wire.Holdings{Fleets: []wire.FleetUpdate{fleet}}
	for _, instance := range changed {
		holdings.Hosts = append(holdings.Hosts, inventory.Host(instance))
	}
	return s.Workflows.AnnounceAll(ctx, row.Project, holdings)
}

// tellInstances gives each signal a deadline of its own, since their number has no bound.
func (s *Service) tellInstances(ctx context.Context, changed []store.Instance) error {
	var all errgroup.Group
	all.SetLimit(announceWidth)
	for _, instance := range changed {
		all.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, startDeadline)
			defer cancel()
			return s.Workflows.ToInstance(ctx, instance, wire.Refresh)
		})
	}
	return all.Wait()
}

// ApplyFleet creates or updates a fleet, and names one that has no name. Its hosts are checked in the background.
func (s *Service) ApplyFleet(ctx context.Context, project string, config *spec.Fleet) error {
	if config.Name == "" {
		config.Name = "fleet-" + store.NewID()[:6]
	}
	if config.Name == localFleet {
		return refusal.New(refusal.Invalid, "the name %s belongs to the built-in fleet, which berthd's --local-blocks sets", localFleet)
	}
	if err := submission.CheckFleet(ctx, s.Store, project, config); err != nil {
		return err
	}
	kind := api.FleetCloud
	if config.SSHConfig != nil {
		kind = api.FleetSSH
	}
	return s.editFleet(ctx, project, config.Name, func(e *store.FleetEdit) error {
		if (e.Exists() || len(e.Instances) > 0) && e.Fleet.Kind != kind {
			return refusal.New(refusal.Conflict, "fleet %s is of the kind %s: delete it first, or choose another name", config.Name, e.Fleet.Kind)
		}
		if err := checkShared(e, config); err != nil {
			return err
		}
		if err := e.Apply(kind, config); err != nil || kind == api.FleetCloud {
			return err
		}
		var members []member
		for _, h := range config.Hosts() {
			members = append(members, member{target: targetOf(h), internalIP: h.InternalIP, blocks: blocksOf(h.Blocks)})
		}
		return s.setMembers(e, members)
	})
}

// checkShared keeps a fleet within the rules of the pool that shares it. A nil configuration deletes the fleet.
func checkShared(e *store.FleetEdit, config *spec.Fleet) error {
	sharing, err := e.Sharing()
	return cmp.Or(err, submission.CheckSharedFleet(e.Fleet.Name, sharing, config))
}

// choose returns the named instance of an existing fleet, or all of them.
func choose(e *store.FleetEdit, project, fleet, instance string) ([]store.Instance, error) {
	if !e.Exists() {
		return nil, refusal.New(refusal.NotFound, "project %s has no fleet %q", project, fleet)
	}
	chosen := slices.DeleteFunc(e.Instances, func(i store.Instance) bool {
		return i.Leaving() || instance != "" && instance != i.Name && instance != i.Hostname
	})
	if instance != "" && len(chosen) == 0 {
		return nil, refusal.New(refusal.NotFound, "fleet %s has no instance %q", fleet, instance)
	}
	return chosen, nil
}

// editInstances changes the chosen instances.
func (s *Service) editInstances(ctx context.Context, project, fleet, instance string, edit func(*store.Instance) (event string, err error)) error {
	return s.editFleet(ctx, project, fleet, func(e *store.FleetEdit) error {
		chosen, err := choose(e, project, fleet, instance)
		if err != nil {
			return err
		}
		for _, i := range chosen {
			event, err := edit(&i)
			if err != nil {
				return err
			}
			if err := e.Save(i, event); err != nil {
				return err
			}
		}
		return nil
	})
}

// TrustHostKey forgets pinned host keys, and pins those that the hosts show next.
func (s *Service) TrustHostKey(ctx context.Context, project, fleet, instance string) error {
	return s.editInstances(ctx, project, fleet, instance, func(i *store.Instance) (string, error) {
		if i.Hostname == "" {
			return "", nil
		}
		target, err := s.Store.Target(*i)
		if err != nil {
			return "", err
		}
		if !i.Rented() {
			i.Status, i.Message = api.InstanceProvisioning, ""
		}
		return "Its next host key will be trusted", s.Store.SetTarget(i, target.Pinned())
	})
}

// DeleteFleet removes the numbered instances, or the whole fleet if none is named. It refuses while one of them is in use.
func (s *Service) DeleteFleet(ctx context.Context, project, name string, numbers []int) error {
	return s.editFleet(ctx, project, name, func(e *store.FleetEdit) error {
		switch {
		case !e.Exists():
			return refusal.New(refusal.NotFound, "project %s has no fleet %q", project, name)
		case e.Fleet.Kind == api.FleetLocal:
			return refusal.New(refusal.Conflict, "the local fleet is removed by starting berthd with --local-blocks 0")
		case len(numbers) == 0:
			if err := checkShared(e, nil); err != nil {
				return err
			}
		}
		for _, number := range numbers {
			if !slices.ContainsFunc(e.Instances, func(i store.Instance) bool { return i.Number == number }) {
				return refusal.New(refusal.NotFound, "fleet %s has no instance number %d", name, number)
			}
		}
		for _, instance := range e.Instances {
			if len(numbers) == 0 || slices.Contains(numbers, instance.Number) {
				if err := remove(e, instance); err != nil {
					return err
				}
			}
		}
		if len(numbers) > 0 {
			return nil
		}
		return e.Delete()
	})
}

func remove(e *store.FleetEdit, instance store.Instance) error {
	if instance.Leaving() {
		return nil
	}
	// A host that does not answer may be removed under its runs, which then count it as lost.
	if instance.Status != api.InstanceUnreachable {
		if err := cmp.Or(e.RefuseIfBusy(instance, "remove"), e.RefuseIfCollecting(instance, "remove")); err != nil {
			return err
		}
	}
	instance.Status, instance.Message = api.InstanceTerminating, "It was removed from its fleet"
	return e.Save(instance, "Removed from its fleet")
}
