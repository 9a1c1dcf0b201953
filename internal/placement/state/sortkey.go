package state

import (
	"cmp"

	"github.com/berth-run/berth/internal/placement"
)

// SortKey is what decides a request's place in the queue.
type SortKey struct {
	priority  int
	submitted int64
	key       *placement.Key
}

// SortKeyOf is the sort key of a request, whose Key must then stay as it is.
func SortKeyOf(r *placement.Request) SortKey {
	return SortKey{priority: r.Priority, submitted: r.Submitted.UnixMicro(), key: &r.Key}
}

// Compare is the one order of the queue: the higher priority first, and then the earlier submission.
func (a *SortKey) Compare(b *SortKey) int {
	switch {
	case a.priority != b.priority:
		return cmp.Compare(b.priority, a.priority)
	case a.submitted != b.submitted:
		return cmp.Compare(a.submitted, b.submitted)
	}
	return a.key.Compare(*b.key)
}
