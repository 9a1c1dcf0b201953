package control

import (
	"context"
	"fmt"
	"strings"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/reconcile"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/submission"
	"github.com/berth-run/berth/internal/wire"
)

// Restart replaces a service's replicas one at a time, with the configuration that it has.
func (s *Service) Restart(ctx context.Context, run store.Run) error {
	next, err := submission.ServiceRevision(ctx, s.Store, run, "restarted")
	if err != nil {
		return err
	}
	if err := submission.CheckRun(ctx, s.Plant, run.Project, run.User, next.Config); err != nil {
		return err
	}
	if shared, err := submission.ShareDisk(ctx, s.Store, run.Project, next.Config, next.Config); err != nil {
		return err
	} else if shared {
		return refusal.New(refusal.Conflict, "service %s has a disk, so a new replica cannot start beside the old one: scale it to 0, and back once that has stopped", run.Name)
	}
	next.Generation = 0 // which begins a new one
	if next, err = s.Store.AddRevision(ctx, run.ID, next); err != nil {
		return err
	}
	return reconcile.Signal(context.WithoutCancel(ctx), s.Plant, run, wire.Update, submission.TermsOf(run, next))
}

// withReplicas puts ahead of a service's explanation how many of its replicas are ready, and names those that run but are not.
func (s *Service) withReplicas(ctx context.Context, run store.Run, why api.Why) (api.Why, error) {
	counts, err := s.Store.ReplicaCounts(ctx, []store.Run{run})
	count := counts[run.ID]
	if err != nil || count.Wanted == 0 {
		return why, err
	}
	jobs, err := s.Store.LiveJobs(ctx, run.ID)
	sentences := []string{fmt.Sprintf("%d of %d replicas are ready.", count.Ready, count.Wanted)}
	for _, job := range jobs {
		if job.Status == api.JobRunning && !job.Ready && !job.Stopping {
			sentences = append(sentences, fmt.Sprintf("Replica %d runs, but does not pass its probes: see `berth logs %s --replica %[1]d`.", job.Replica, run.Name))
			break
		}
	}
	why.Message = strings.Join(append(sentences, why.Message), " ")
	return why, err
}
