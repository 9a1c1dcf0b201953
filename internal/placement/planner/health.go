package planner

import (
	"time"

	"github.com/berth-run/berth/internal/launch"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/fit"
)

// Bar is what keeps a node, for the time being, off a host that suits it and that takes others.
type Bar uint8

// The bars.
const (
	NoBar Bar = iota
	// BarBlocks means that too few of the host's blocks are in service.
	BarBlocks
	BarDocker
	// BarWindow means that the run might still be there when the host closes, and could not be started again.
	BarWindow
)

func barOn(shape *placement.Shape, h *HostView, taken *fit.Share) Bar {
	switch {
	case shape.IgnoreDrain:
		return NoBar
	case taken.Blocks > h.Blocks-len(h.Health.BadBlocks):
		return BarBlocks
	case h.Health.DockerDown && !h.Container && needsDocker(shape, h):
		return BarDocker
	case !h.ClosesAt.IsZero() && !leavesWithin(shape, h.openFor):
		return BarWindow
	}
	return NoBar
}

func needsDocker(shape *placement.Shape, h *HostView) bool {
	mode, _ := launch.ModeOn(shape, h.Host, &h.Site.Fleet.Fleet)
	return mode != launch.Direct && mode != launch.Venv
}

func leavesWithin(shape *placement.Shape, left time.Duration) bool {
	return left > 0 && (shape.Preemptible || shape.Lifetime > 0 && shape.Lifetime <= left)
}

// barsNobody reports whether a candidate on the host is the same as on any other of its kind.
func (h *HostView) barsNobody() bool {
	return len(h.Health.BadBlocks) == 0 && !h.Health.DockerDown && h.ClosesAt.IsZero()
}

// Usable reports whether the candidate's host would take it now, if it had room.
func (s *Candidate) Usable() bool {
	return s.Bar == NoBar && (s.Host.Usable || s.AnyBlock && s.Host.testable)
}

// setBlocksAside marks the blocks that only a run with ignore_drain may have.
func (h *HostView) setBlocksAside(owners []uint8) {
	for _, b := range h.Health.BadBlocks {
		if b < len(owners) {
			owners[b] |= setAside
		}
	}
	for b := 0; h.Health.OnTrial && len(h.Allocations) > 0 && b < len(owners); b++ {
		if owners[b] == 0 {
			owners[b] = setAside
		}
	}
}

// FreeFor counts the blocks that a share could take now, holds aside.
func (p *Pass) FreeFor(h *HostView, s *fit.Share) int {
	if s.AnyBlock {
		return p.unleased(h) + h.aside
	}
	return p.unleased(h)
}
