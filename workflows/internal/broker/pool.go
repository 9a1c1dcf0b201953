package broker

import (
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/wire"
)

func (b *broker) pooled() bool { return wire.PoolOf(b.project) != "" }

// serves reports whether a project's messages are for this broker. Those that come just as the project joins or leaves
// a pool may not be, and whichever broker recovers it has them from SQL.
func (b *broker) serves(project string) bool {
	return !b.pooled() || b.State.Sharing().Project(project) != nil
}

// asKnown gives a host that the broker has the name of its fleet as the broker knows it.
func (b *broker) asKnown(update wire.HostUpdate) wire.HostUpdate {
	if known, _ := b.State.Host(update.ID); b.pooled() {
		project, _ := placement.SplitFleet(known.Fleet)
		update.Fleet = placement.QualifyFleet(project, update.Fleet)
	}
	return update
}
