package submission

import (
	"cmp"
	"context"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/state"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

// AddShapes gives each request of a report the shape of its replica's revision, and its part in a sweep.
func AddShapes(ctx context.Context, db *store.Store, report wire.RunReport) error {
	shapes := map[int]*placement.Shape{}
	for i, demand := range report.Demands {
		if demand.Request == nil {
			continue
		}
		number := report.Shapes[demand.Key.Replica]
		if shapes[number] == nil {
			run, err := db.Run(ctx, report.RunID)
			if err != nil {
				return err
			}
			revision, err := db.Revision(ctx, run.ID, number)
			if err != nil {
				return err
			}
			if shapes[number], err = ShapeOf(ctx, db, run.Project, revision.Config, run.ByAdmin); err != nil {
				return err
			}
			if err := joinSweep(ctx, db, run, &report.Demands[i]); err != nil { // a task has one replica
				return err
			}
		}
		demand.Request.Shape, demand.Request.Project = shapes[number], report.Project
		// A second copy of a large shape might not fit in the queue, which is worse than a retry on the same host.
		if host := report.Avoid[demand.Key.Replica]; host != "" && shapes[number].EncodedSize() <= state.LargeShape {
			demand.Request.Shape = shapes[number].Avoiding(host)
		}
	}
	return nil
}

// joinSweep completes the demand of a sweep or a point. A sweep with no point left to start asks for nothing.
func joinSweep(ctx context.Context, db *store.Store, run store.Run, demand *wire.Demand) error {
	if run.Points == 0 && run.SweepID == "" {
		return nil
	}
	sweep, err := db.Sweep(ctx, cmp.Or(run.SweepID, run.ID))
	if err != nil {
		return err
	}
	request := demand.Request
	request.Sweep = &placement.Sweep{ID: sweep.RunID, MaxRunning: sweep.MaxRunning}
	switch {
	case run.SweepID != "": // a change of its sweep's priority reaches a point's row, and not its workflow
		request.Priority, demand.PriorityVersion = run.Priority, run.PriorityVersion
	case sweep.Waiting() == 0:
		demand.Request = nil
	default:
		request.Sweep.Points = sweep.Waiting()
	}
	return nil
}

// ShapeOf is a run's shape in its project, with the places to which its volumes confine it. If there is none, it fits nowhere.
func ShapeOf(ctx context.Context, db *store.Store, project string, run *spec.Run, ownerIsServerAdmin bool) (*placement.Shape, error) {
	shape := placement.ShapeOf(run, ownerIsServerAdmin).InProject(project)
	if !shape.Runtime.NamedVolumes {
		return shape, nil
	}
	active, err := db.ActiveVolumes(ctx, project)
	shape.Volumes, _ = active.SitesFor(run) // CheckVolumes says why
	return shape, err
}
