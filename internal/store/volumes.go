package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"strings"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/spec"
)

// Content is what is known of a disk's content.
type Content string

// The states of a disk's content, in order. Only ContentBlank may be formatted.
const (
	// ContentNew is that of a disk that Berth made, and has yet to look at.
	ContentNew Content = "new"
	// ContentBlank was seen to hold nothing, and no job has had it.
	ContentBlank Content = "blank"
	// ContentUsed may hold data.
	ContentUsed Content = "used"
)

// Volume is a row of volumes.
type Volume struct {
	ID           string                  `db:"id"`
	Project      string                  `db:"project"`
	Name         string                  `db:"name"`
	Config       JSON[spec.VolumeConfig] `db:"config"`
	Kind         string                  `db:"kind"`
	Status       api.VolumeStatus        `db:"status"`
	Message      string                  `db:"message"`
	Failure      string                  `db:"failure"`
	ProviderName string                  `db:"provider_name"`
	Journal      string                  `db:"journal"`
	ProviderID   string                  `db:"provider_id"`
	Zone         string                  `db:"zone"`
	Serial       string                  `db:"serial"`
	SizeGB       int                     `db:"size_gb"`
	Price        float64                 `db:"price"`
	Content      Content                 `db:"content"`
	Attachment   api.Attachment          `db:"attachment"`
	AttachmentAt Micros                  `db:"attachment_at"`
	InstanceID   string                  `db:"instance_id"`
	CreatedBy    string                  `db:"created_by"`
	CreatedAt    Micros                  `db:"created_at"`
	AppliedAt    Micros                  `db:"applied_at"`
	BilledAt     Micros                  `db:"billed_at"`
	DeletedAt    Micros                  `db:"deleted_at"`
}

// External reports whether it existed before Berth was told of it.
func (v Volume) External() bool { return v.ProviderName == "" }

// IsDisk reports whether it is attached to one machine at a time.
func (v Volume) IsDisk() bool { return v.Kind == "disk" }

// SetAttachment begins a stage of its attachment to an instance.
func (v *Volume) SetAttachment(stage api.Attachment, instanceID string) {
	v.Attachment, v.InstanceID, v.AttachmentAt, v.Message = stage, instanceID, Now(), ""
}

// ErrVolumeKnown means that another row has the provider's volume.
var ErrVolumeKnown = errors.New("the provider's volume has a name in Berth already")

// VolumeTopic covers one volume's row, and the jobs that ask for it.
func VolumeTopic(id string) Topic { return Topic("volume/" + id) }

// Volume returns a volume by ID, even a deleted one.
func (s *Store) Volume(ctx context.Context, id string) (Volume, error) {
	var volume Volume
	err := s.get(ctx, &volume, `SELECT * FROM volumes WHERE id = ?`, id)
	return volume, orNotFound(err, "there is no volume with the ID %s", id)
}

// FindVolume returns a project's volume by name.
func (s *Store) FindVolume(ctx context.Context, project, name string) (Volume, error) {
	var volume Volume
	err := s.get(ctx, &volume, `SELECT * FROM volumes WHERE project = ? AND name = ? AND deleted_at = 0`, project, name)
	return volume, orNotFound(err, "project %s has no volume %.64q", project, name)
}

// Volumes lists a project's, by name.
func (s *Store) Volumes(ctx context.Context, project string) ([]Volume, error) {
	var volumes []Volume
	err := s.list(ctx, &volumes, `SELECT * FROM volumes WHERE project = ? AND deleted_at = 0 ORDER BY name`, project)
	return volumes, err
}

// AllVolumes lists those of every project.
func (s *Store) AllVolumes(ctx context.Context) ([]Volume, error) {
	var volumes []Volume
	err := s.list(ctx, &volumes, `SELECT * FROM volumes WHERE deleted_at = 0 ORDER BY created_at`)
	return volumes, err
}

// ActiveVolumes are those that a project's runs can mount.
func (s *Store) ActiveVolumes(ctx context.Context, project string) (placement.Volumes, error) {
	rows, err := s.Volumes(ctx, project)
	active := placement.Volumes{}
	for _, v := range rows {
		if v.Status == api.VolumeActive {
			at := placement.Location{Backend: v.Config.V.Backend, Region: v.Config.V.Region, Zone: v.Zone}
			active[v.Name] = placement.Volume{Location: at, ID: v.ID, Name: v.Name, Disk: v.IsDisk()}
		}
	}
	return active, err
}

// CreateVolume records a volume before its provider hears of it. It takes the place of a failed one of its name.
func (s *Store) CreateVolume(ctx context.Context, v Volume) error {
	v.Status, v.Content, v.CreatedAt = api.VolumeCreating, ContentNew, Now()
	if v.External() {
		v.Content = ContentUsed
	}
	err := s.write(ctx, func(t *tx) error {
		t.touch(FleetsTopic(v.Project))
		err := t.exec(`UPDATE volumes SET status = 'deleted', deleted_at = ? WHERE project = ? AND name = ? AND status = 'failed'`, v.CreatedAt, v.Project, v.Name)
		if err != nil {
			return err
		}
		return t.exec(`INSERT INTO volumes (id, project, name, config, kind, status, provider_name, content, created_by, created_at, applied_at)
			VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`, v.ID, v.Project, v.Name, v.Config, v.Kind, v.Status, v.ProviderName, v.Content, v.CreatedBy, v.CreatedAt, v.CreatedAt)
	})
	if isUniqueViolation(err) {
		return refusal.New(refusal.Conflict, "a volume named %s has just been applied: apply again to compare the two", v.Name)
	}
	return err
}

// EditVolume changes a volume under a lock, which also keeps new jobs from asking for it. edit is given the jobs that
// have it, and returns a line for the project's story, if any. It may return ErrUnchanged.
func (s *Store) EditVolume(ctx context.Context, id string, edit func(v *Volume, users []VolumeUser) (event string, err error)) (Volume, error) {
	return s.editVolume(ctx, id, func(t *tx, v *Volume) (string, error) {
		users, err := volumeUsers(t.list, id)
		if err != nil {
			return "", err
		}
		return edit(v, users)
	})
}

// editVolume leaves the journal alone, which only SwapVolumeJournal writes.
func (s *Store) editVolume(ctx context.Context, id string, edit func(*tx, *Volume) (string, error)) (v Volume, err error) {
	err = s.write(ctx, func(t *tx) error {
		if err := t.get(&v, t.forUpdate(`SELECT * FROM volumes WHERE id = ?`), id); err != nil {
			return orNotFound(err, "there is no volume with the ID %s", id)
		}
		event, err := edit(t, &v)
		if errors.Is(err, ErrUnchanged) {
			return nil
		} else if err != nil {
			return err
		}
		v.Message, v.Failure = storable(v.Message), storable(v.Failure)
		t.touch(FleetsTopic(v.Project), VolumeTopic(id))
		_, err = t.sql.NamedExecContext(t.ctx, `UPDATE volumes SET config = :config, status = :status, message = :message, failure = :failure,
			provider_id = :provider_id, zone = :zone, serial = :serial, size_gb = :size_gb, price = :price, content = :content,
			attachment = :attachment, attachment_at = :attachment_at, instance_id = :instance_id, applied_at = :applied_at,
			billed_at = :billed_at, deleted_at = :deleted_at WHERE id = :id`, v)
		if err != nil || event == "" {
			return err
		}
		return t.fleetEvent(v.Project, "", "", "Volume "+v.Name+" "+event)
	})
	if isUniqueViolation(err) {
		err = ErrVolumeKnown
	}
	return v, err
}

// DescribeVolume records what its provider says of an active volume. A size or price of 0 is unknown.
// The first price that is known counts from the volume's creation, and a later one from now.
func (s *Store) DescribeVolume(ctx context.Context, id, message string, sizeGB int, price float64) error {
	_, err := s.editVolume(ctx, id, func(t *tx, v *Volume) (string, error) {
		was := *v
		v.SizeGB, v.Price = cmp.Or(sizeGB, v.SizeGB), cmp.Or(price, v.Price)
		if v.Attachment == "" { // or else the message is that of a step
			v.Message = message
		}
		switch {
		case v.Status != api.VolumeActive, v.Message == was.Message && v.SizeGB == was.SizeGB && v.Price == was.Price:
			return "", ErrUnchanged
		case v.Price == was.Price, was.Price == 0, was.BilledAt == 0:
			return "", nil
		}
		// A deleted row of the same name keeps the time at the old price on the bill.
		v.BilledAt = Now()
		return "", t.exec(`INSERT INTO volumes (id, project, name, config, kind, status, size_gb, price, content, created_by, created_at, applied_at, billed_at, deleted_at)
			VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`, NewID(), v.Project, v.Name, v.Config, v.Kind, api.VolumeDeleted, was.SizeGB, was.Price,
			v.Content, v.CreatedBy, v.CreatedAt, v.AppliedAt, was.BilledAt, v.BilledAt)
	})
	return err
}

// DeleteVolume begins a volume's deletion. It is refused while an active run names it.
func (s *Store) DeleteVolume(ctx context.Context, id, by string) (Volume, error) {
	return s.editVolume(ctx, id, func(t *tx, v *Volume) (string, error) {
		if v.Status == api.VolumeDeleting || v.Status == api.VolumeDeleted {
			return "", ErrUnchanged
		}
		var runs []string
		err := t.list(&runs, `SELECT r.name FROM volume_runs u JOIN runs r ON r.id = u.run_id WHERE u.volume_id = ? AND r.finished_at = 0
			ORDER BY r.number LIMIT 5`, id)
		if err != nil {
			return "", err
		}
		if len(runs) > 0 {
			return "", refusal.New(refusal.Conflict, "volume %s is needed by active runs: stop %s first", v.Name, strings.Join(runs, ", "))
		}
		v.Status, v.Message = api.VolumeDeleting, ""
		return "is being removed, as " + by + " asked", nil
	})
}

// CleanupTime is when a volume's auto_cleanup_duration runs out. It is 0 for never, and while an active run names it.
func (s *Store) CleanupTime(ctx context.Context, v Volume) (Micros, error) {
	return cleanupTime(s.lister(ctx), v)
}

// cleanupTime also counts from the last change of the duration, so that setting one never deletes a volume on the spot.
func cleanupTime(list lister, v Volume) (Micros, error) {
	keep := v.Config.V.AutoCleanupDuration
	if keep <= 0 || v.External() || v.Status != api.VolumeActive {
		return 0, nil
	}
	var ends []struct {
		First Micros `db:"first_end"`
		Last  Micros `db:"last_end"`
	}
	err := list(&ends, `SELECT COALESCE(MIN(r.finished_at), 1) AS first_end, COALESCE(MAX(r.finished_at), 0) AS last_end
		FROM volume_runs u JOIN runs r ON r.id = u.run_id WHERE u.volume_id = ?`, v.ID)
	if err != nil || ends[0].First == 0 {
		return 0, err
	}
	return At(max(ends[0].Last, v.AppliedAt, v.AttachmentAt).Time().Add(keep.Std())), nil
}

// CleanUpVolume begins to delete a volume if its CleanupTime has come.
func (s *Store) CleanUpVolume(ctx context.Context, id string, now Micros) (Volume, error) {
	return s.editVolume(ctx, id, func(t *tx, v *Volume) (string, error) {
		due, err := cleanupTime(t.list, *v)
		if err != nil {
			return "", err
		}
		if due == 0 || due > now || v.Attachment != "" {
			return "", ErrUnchanged
		}
		v.Status, v.Message = api.VolumeDeleting, ""
		return "is being deleted, as it was unused for its auto_cleanup_duration of " + v.Config.V.AutoCleanupDuration.String(), nil
	})
}

// VolumeJournal is Journal for the volume that has that name at its provider.
func (s *Store) VolumeJournal(ctx context.Context, providerName string) (journal string, recorded bool, err error) {
	err = s.get(ctx, &journal, `SELECT journal FROM volumes WHERE provider_name = ? AND provider_name <> ''`, storable(providerName))
	if errors.Is(err, sql.ErrNoRows) {
		return "", false, nil
	}
	return journal, err == nil, err
}

// SwapVolumeJournal is SwapJournal for a volume.
func (s *Store) SwapVolumeJournal(ctx context.Context, providerName, previous, next string) (swapped bool, err error) {
	err = s.write(ctx, func(t *tx) error {
		swapped, err = t.update(`UPDATE volumes SET journal = ? WHERE provider_name = ? AND provider_name <> '' AND journal = ?`, next, providerName, previous)
		return err
	})
	return swapped, err
}

// VolumeCosts lists, dearest first, what the volumes that Berth made for a project cost in a window.
func (s *Store) VolumeCosts(ctx context.Context, w Window) ([]api.VolumeCost, error) {
	var costs []api.VolumeCost
	err := s.list(ctx, &costs, `SELECT project, name, SUM(dollars) AS dollars FROM (
			SELECT v.project, v.name, v.price * `+hoursWithin("v.billed_at", "v.deleted_at")+` AS dollars
			FROM `+spanOfTime+` CROSS JOIN volumes v WHERE v.project = ?
		) AS billed WHERE dollars > 0 GROUP BY project, name ORDER BY 3 DESC, name`, w.From, w.To, w.Project)
	return costs, err
}

// HasHadVolumes reports whether Berth has ever set out to make one.
func (s *Store) HasHadVolumes(ctx context.Context) (had bool, err error) {
	err = s.get(ctx, &had, `SELECT EXISTS (SELECT 1 FROM volumes WHERE provider_name <> '')`)
	return had, err
}
