package submission

import (
	"context"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/state"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/wire"
)

// AddShapes gives each request of a report the shape of its replica's revision.
func AddShapes(ctx context.Context, db *store.Store, report wire.RunReport) error {
	shapes := map[int]*placement.Shape{}
	for _, demand := range report.Demands {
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
			shapes[number] = placement.ShapeOf(revision.Config, run.ByAdmin)
		}
		demand.Request.Shape = shapes[number]
		// A second copy of a large shape might not fit in the queue, which is worse than a retry on the same host.
		if host := report.Avoid[demand.Key.Replica]; host != "" && shapes[number].EncodedSize() <= state.LargeShape {
			demand.Request.Shape = shapes[number].Avoiding(host)
		}
	}
	return nil
}
