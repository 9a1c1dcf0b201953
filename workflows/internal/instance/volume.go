package instance

import (
	"go.temporal.io/sdk/workflow"

	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/workflows/internal/call"
)

// Volume sees to it that one worker at a time acts on a volume. All state is in the row, so if it is cancelled or
// terminated, the inspection starts another that carries on.
func Volume(ctx workflow.Context, in wire.VolumeInput) error {
	options := call.Long("")
	options.WaitForCancellation = true // or its successor would overlap it
	_, err := call.Do(ctx, options, wire.ManageVolume, in)
	return err
}
