// Package reconcile brings workflows, brokers and clouds back in line with SQL, after a crash or after someone
// has terminated a workflow. It also notices workflows that are stuck and budgets that are spent, and expires old data.
package reconcile

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/berth-run/berth/internal/budget"
	"github.com/berth-run/berth/internal/plant"
	"github.com/berth-run/berth/internal/sleep"
)

// DefaultInspectEvery is the pause between looks for workflows that were terminated.
const DefaultInspectEvery = 15 * time.Second

const (
	// strayFactor times the inspection's pause is that between looks for stray machines.
	strayFactor = 20
	expireEvery = time.Hour
)

// Reconciler does that work in the background of a worker.
type Reconciler struct {
	*plant.Plant
	// Retention is how long finished runs and their logs are kept. Zero is for ever.
	Retention time.Duration
	// InspectEvery is the pause between looks for workflows that were terminated. Zero is DefaultInspectEvery.
	InspectEvery time.Duration

	began time.Time
}

// Run repairs what crashes and people have broken, and expires old data, until the context ends.
// Several processes may run it at once.
func (r *Reconciler) Run(ctx context.Context) {
	r.began = time.Now()
	err := r.resume(ctx)
	every := cmp.Or(r.InspectEvery, DefaultInspectEvery)
	inspection := &inspection{Reconciler: r, every: every, failing: map[string]bool{}, synced: map[string]versions{}}
	var all sync.WaitGroup
	all.Go(func() { // beside the rest, so that one project's fault leaves no other without its inspection
		for pause := time.Second; err != nil && sleep.For(ctx, pause) == nil; pause = min(2*pause, time.Minute) {
			slog.Warn("resuming after the start failed, and is tried again", "error", err)
			err = r.resume(ctx)
		}
	})
	all.Go(func() {
		if err := r.resumeMonitors(ctx); err != nil && ctx.Err() == nil {
			slog.Warn("some hosts are monitored again only after a timeout", "error", err)
		}
	})
	all.Go(func() { repeat(ctx, every, "inspect workflows", inspection.once) })
	all.Go(func() { repeat(ctx, min(every, budget.CheckEvery), "check budgets", r.watchBudgets()) })
	all.Go(func() { repeat(ctx, every, "enforce limits", r.finishLimits) })
	all.Go(func() { repeat(ctx, strayFactor*every, "look for stray machines", r.sweepMachines) })
	all.Go(func() { repeat(ctx, every, "inspect volumes", r.auditVolumes) })
	all.Go(func() { repeat(ctx, strayFactor*every, "describe volumes", r.describeVolumes) })
	all.Go(func() { repeat(ctx, strayFactor*every, "look for stray volumes", r.sweepVolumes) })
	all.Go(func() { repeat(ctx, expireEvery, "expire old data", r.expire) })
	all.Wait()
}

func repeat(ctx context.Context, every time.Duration, what string, do func(context.Context) error) {
	for {
		if err := do(ctx); err != nil && ctx.Err() == nil {
			slog.Warn("maintenance failed, and is tried again later", "task", what, "error", err)
		}
		if sleep.For(ctx, every) != nil {
			return
		}
	}
}
