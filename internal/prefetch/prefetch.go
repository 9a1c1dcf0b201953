// Package prefetch pulls the images of the runs near the head of a queue on the hosts that they are likely to get.
// It only saves time: it keeps nothing across a restart, and a job pulls its image itself if that is still missing.
package prefetch

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/plant"
	"github.com/berth-run/berth/internal/sleep"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/temporal/signals"
)

const (
	// shortestPause comes between two looks at the queues. A look that takes long is followed by pauseFactor times as long
	// a pause, since a broker decides nothing while it answers.
	shortestPause = time.Second
	pauseFactor   = 50
	// relistEvery is how soon a new project is noticed.
	relistEvery = 10 * time.Second
)

// Prefetcher runs in each worker. A lock on each host makes the workers take turns there.
type Prefetcher struct {
	*plant.Plant
	queues map[string]*queue
	turns  turns
}

// queue is what is known of one project's queue.
type queue struct {
	changed     <-chan struct{}
	unsubscribe func()
	// stale says that likely must be asked for again.
	stale  bool
	broker string
	likely []placement.LikelyHost
}

// Run returns when ctx ends.
func (p *Prefetcher) Run(ctx context.Context) {
	p.queues = map[string]*queue{}
	var pulling sync.WaitGroup
	defer pulling.Wait()
	for listed, pause := (time.Time{}), shortestPause; sleep.For(ctx, pause) == nil; {
		began := time.Now()
		var err error
		if time.Since(listed) >= relistEvery {
			listed, err = began, p.listProjects(ctx)
		}
		if err = errors.Join(err, p.askBrokers(ctx)); err != nil && ctx.Err() == nil {
			slog.Debug("images were not prefetched", "error", err)
		}
		for _, q := range p.queues {
			for _, likely := range q.likely {
				if done, turn := p.turns.begin(likely, time.Now()); turn {
					pulling.Go(func() { done(p.pull(ctx, likely)) })
				}
			}
		}
		pause = min(max(shortestPause, pauseFactor*time.Since(began)), relistEvery)
	}
}

func (p *Prefetcher) listProjects(ctx context.Context) error {
	projects, err := p.Store.Projects(ctx)
	if err != nil {
		return err
	}
	for _, project := range projects {
		if p.queues[project] == nil {
			q := &queue{stale: true}
			q.changed, q.unsubscribe = p.Store.Subscribe(store.RunsTopic(project), store.FleetsTopic(project))
			p.queues[project] = q
		}
	}
	for project, q := range p.queues {
		if !slices.Contains(projects, project) {
			q.unsubscribe()
			delete(p.queues, project)
		}
	}
	return nil
}

// askBrokers brings the queues that have changed up to date. The projects of a pool share one answer.
func (p *Prefetcher) askBrokers(ctx context.Context) error {
	var errs []error
	answers := map[string][]placement.LikelyHost{}
	for project, q := range p.queues {
		select {
		case <-q.changed:
		default:
			if !q.stale {
				continue
			}
		}
		broker, err := p.Store.BrokerOf(ctx, project)
		likely, asked := answers[broker]
		if err == nil && !asked {
			likely, err = p.Workflows.LikelyHosts(ctx, broker)
		}
		q.broker, q.likely = broker, nil
		if q.stale = err != nil && !errors.Is(err, signals.ErrNoWorkflow); q.stale {
			errs = append(errs, err)
			continue
		}
		answers[broker] = likely
	}
	for _, q := range p.queues { // also those that did not change, whose old answer names the runs of those that did
		if likely, asked := answers[q.broker]; asked {
			q.likely = likely
		}
	}
	return errors.Join(errs...)
}
