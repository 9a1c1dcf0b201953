package state

import (
	"cmp"

	"github.com/berth-run/berth/internal/placement"
)

// SortKey is what decides a request's place in the queue.
type SortKey struct {
	priority  int
	submitted int64
	request   *placement.Request
}

// SortKeyOf is the sort key of a request, which must then stay as it is.
func SortKeyOf(r *placement.Request) SortKey {
	return SortKey{priority: r.Priority, submitted: r.Submitted.UnixMicro(), request: r}
}

// Priority is the request's.
func (a *SortKey) Priority() int { return a.priority }

// Compare is the one order of the queue: the higher priority first, and then the earlier submission. A sweep's points
// share its submission, and those that try again go ahead of the new.
func (a *SortKey) Compare(b *SortKey) int {
	switch {
	case a.priority != b.priority:
		return cmp.Compare(b.priority, a.priority)
	case a.submitted != b.submitted:
		return cmp.Compare(a.submitted, b.submitted)
	}
	return cmp.Or(cmp.Compare(flag(a.request.NewPoints() > 0), flag(b.request.NewPoints() > 0)), a.request.Key.Compare(b.request.Key))
}
