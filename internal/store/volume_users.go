package store

import (
	"context"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/spec"
)

// keepVolumes keeps the volumes that a configuration names from being deleted while its run is active.
func (t *tx) keepVolumes(runID string, config *spec.Run) error {
	for _, name := range config.VolumeNames() {
		var ids []string
		err := t.list(&ids, t.forShare(`SELECT id FROM volumes WHERE project = (SELECT project FROM runs WHERE id = ?) AND name = ?
			AND deleted_at = 0 AND status = 'active'`), runID, name)
		if err == nil && len(ids) > 0 {
			err = t.exec(`INSERT INTO volume_runs (volume_id, run_id) VALUES (?, ?) ON CONFLICT DO NOTHING`, ids[0], runID)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// VolumeUser is a job that needs a volume on its machine.
type VolumeUser struct {
	JobID      string `db:"job_id"`
	Run        string `db:"run"`
	InstanceID string `db:"instance_id"`
	// Ended is set for one that only has files to be collected, or that keeps its blocks for a retry.
	Ended   bool   `db:"ended"`
	Refusal string `db:"refusal"`
}

// Awaits reports whether the volume is to be brought to its machine.
func (u VolumeUser) Awaits() bool { return !u.Ended && u.Refusal == "" }

// needsVolume is true of a job j for as long as its files may be used.
const needsVolume = `(j.finished_at = 0 OR j.uncollected OR j.kept_from > 0 AND j.kept_until = 0)`

// VolumeUsers lists the jobs that need a volume, oldest first.
func (s *Store) VolumeUsers(ctx context.Context, id string) ([]VolumeUser, error) {
	return volumeUsers(s.lister(ctx), id)
}

func volumeUsers(list lister, id string) (users []VolumeUser, err error) {
	err = list(&users, `SELECT u.job_id, r.name AS run, j.instance_id, j.finished_at > 0 AS ended, u.refusal
		FROM volume_jobs u JOIN jobs j ON j.id = u.job_id JOIN runs r ON r.id = j.run_id
		WHERE u.volume_id = ? AND `+needsVolume+` ORDER BY j.created_at, j.id`, id)
	return users, err
}

// UseVolume records that a job needs a volume. From then on it is not detached from the job's machine, unless that had begun.
func (s *Store) UseVolume(ctx context.Context, id, jobID string) error {
	_, err := s.editVolume(ctx, id, func(t *tx, _ *Volume) (string, error) {
		err := t.exec(`DELETE FROM volume_jobs WHERE volume_id = ? AND NOT EXISTS (SELECT 1 FROM jobs j WHERE j.id = job_id AND `+needsVolume+`)`, id)
		if err != nil {
			return "", err
		}
		return "", t.exec(`INSERT INTO volume_jobs (volume_id, job_id) VALUES (?, ?) ON CONFLICT DO NOTHING`, id, jobID)
	})
	return err
}

// RefuseAttachment tells the jobs that wait for an attachment why it cannot be made, and begins to undo it.
func (s *Store) RefuseAttachment(ctx context.Context, read Volume, why string) error {
	_, err := s.editVolume(ctx, read.ID, func(t *tx, v *Volume) (string, error) {
		if v.AttachmentAt != read.AttachmentAt {
			return "", ErrUnchanged
		}
		v.SetAttachment(api.Detaching, v.InstanceID)
		return "could not be attached: " + why, t.exec(`UPDATE volume_jobs SET refusal = ? WHERE volume_id = ?
			AND EXISTS (SELECT 1 FROM jobs j WHERE j.id = job_id AND j.instance_id = ?)`, storable(why), v.ID, v.InstanceID)
	})
	return err
}

// AwaitedDisks lists the disks that a run's jobs have asked for, and that are not attached to their machines yet.
func (s *Store) AwaitedDisks(ctx context.Context, run Run) ([]Volume, error) {
	var volumes []Volume
	err := s.list(ctx, &volumes, `SELECT * FROM volumes v WHERE project = ? AND deleted_at = 0 AND kind = 'disk' AND EXISTS (
			SELECT 1 FROM volume_jobs u JOIN jobs j ON j.id = u.job_id WHERE u.volume_id = v.id AND j.run_id = ? AND j.finished_at = 0
			AND (v.attachment <> 'attached' OR v.instance_id <> j.instance_id)
		) ORDER BY name`, run.Project, run.ID)
	return volumes, err
}
