package signals

import (
	"context"

	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/wire"
)

// StartVolume starts a volume's workflow unless it is running. One that is just ending may miss what has been
// written, so a caller that waits calls again, as the inspection does.
func (c *Client) StartVolume(ctx context.Context, v store.Volume) error {
	options := c.options(wire.VolumeID(v.Project, v.Name, v.ID), v.Project, "volume "+v.Name)
	_, err := c.Temporal.ExecuteWorkflow(ctx, options, wire.VolumeWorkflow, wire.VolumeInput{ID: v.ID})
	return err
}
