package store

import (
	"context"
	"slices"

	"github.com/berth-run/berth/internal/api"
)

// Downtime is a stretch of time in which an instance, or some of its blocks, took no new jobs.
type Downtime struct {
	InstanceID string           `db:"instance_id"`
	Kind       api.DowntimeKind `db:"kind"`
	Message    string           `db:"message"`
	Blocks     JSON[[]int]      `db:"blocks"`
	StartedAt  Micros           `db:"started_at"`
	EndedAt    Micros           `db:"ended_at"`
}

// downtimes returns those that the instance is in now.
func (i Instance) downtimes() (current []Downtime) {
	if i.Status == api.InstanceTerminated {
		return nil
	}
	if status := i.ShownStatus(); status == api.InstanceUnreachable || status == api.InstanceFailed {
		current = append(current, Downtime{Kind: api.DowntimeOutage, Message: i.Message})
	}
	if i.Drained {
		current = append(current, Downtime{Kind: api.DowntimeDrained, Message: i.Maintenance.V.Reason})
	}
	switch health := i.Health(); health.Status {
	case api.Unhealthy:
		current = append(current, Downtime{Kind: api.DowntimeUnhealthy, Message: health.Message})
	case api.Degraded:
		current = append(current, Downtime{Kind: api.DowntimeDegraded, Message: health.Message, Blocks: JSON[[]int]{V: health.BadBlocks}})
	}
	return current
}

// recordDowntimes begins those that an instance has entered, and ends those that it has left. Each is reported when it first
// counts as a fault, which may be long after it began.
func (t *tx) recordDowntimes(i Instance) error {
	var open []struct {
		Downtime
		Reported bool `db:"reported"`
	}
	if err := t.list(&open, `SELECT kind, blocks, reported FROM downtimes WHERE instance_id = ? AND ended_at = 0`, i.ID); err != nil {
		return err
	}
	const ofOpen = ` WHERE instance_id = ? AND kind = ? AND ended_at = 0`
	current := i.downtimes()
	for _, old := range open {
		at := slices.IndexFunc(current, func(d Downtime) bool { return d.Kind == old.Kind && slices.Equal(d.Blocks.V, old.Blocks.V) })
		if at < 0 {
			if err := t.exec(`UPDATE downtimes SET ended_at = ?`+ofOpen, Now(), i.ID, old.Kind); err != nil {
				return err
			}
			continue
		}
		if !old.Reported && i.atFault(old.Kind) {
			if err := t.notifyDowntime(i, current[at]); err != nil {
				return err
			}
			if err := t.exec(`UPDATE downtimes SET reported = TRUE`+ofOpen, i.ID, old.Kind); err != nil {
				return err
			}
		}
		current = slices.Delete(current, at, at+1)
	}
	for _, d := range current {
		atFault := i.atFault(d.Kind)
		if atFault {
			if err := t.notifyDowntime(i, d); err != nil {
				return err
			}
		}
		if err := t.exec(`INSERT INTO downtimes (instance_id, kind, message, blocks, started_at, reported) VALUES (?, ?, ?, ?, ?, ?)`,
			i.ID, d.Kind, storable(d.Message), d.Blocks, Now(), atFault); err != nil {
			return err
		}
	}
	return nil
}

// ListDowntimes returns the downtimes in a window: those that still last, then the most recent.
func (s *Store) ListDowntimes(ctx context.Context, window Window, limit int) ([]Downtime, error) {
	where := window.covers("d.started_at", "d.ended_at")
	var downtimes []Downtime
	err := s.list(ctx, &downtimes, `SELECT d.instance_id, d.kind, d.message, d.blocks, d.started_at, d.ended_at
		FROM instances i JOIN downtimes d ON d.instance_id = i.id`+where.sql()+` ORDER BY d.ended_at = 0 DESC, d.ended_at DESC, d.id LIMIT ?`,
		append(where.args, limit)...)
	return downtimes, err
}
