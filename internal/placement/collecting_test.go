package placement_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/planner"
)

func TestAMachineIsIdleOnlyOnceItsFilesAreCollected(t *testing.T) {
	w := cloud(t, placement.Cloud{Max: 1})
	w.idleMachine(offer("one", 1, 1), shaped(func(s *placement.Shape) { s.IdleDuration = time.Minute }))
	w.edit("m1", func(h *placement.Host) { h.Collecting = true })
	w.wait(24 * time.Hour)
	require.Equal(t, planner.Plan{}, w.decide())
	w.edit("m1", func(h *placement.Host) { h.Collecting = false })
	require.Equal(t, planner.Plan{NextCheck: w.now.Add(time.Minute)}, w.decide())
}
