package store

import (
	"context"
	"database/sql"
	"errors"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/health/condition"
	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/wire"
)

// Instance is one machine's row. Every change raises its version.
type Instance struct {
	ID           string             `db:"id"`
	Project      string             `db:"project"`
	Fleet        string             `db:"fleet"`
	Number       int                `db:"number"`
	Name         string             `db:"name"`
	Version      int64              `db:"version"`
	Status       api.InstanceStatus `db:"status"`
	Message      string             `db:"message"`
	Drained      bool               `db:"drained"`
	Evicting     bool               `db:"evicting"`
	Hostname     string             `db:"hostname"`
	InternalIP   string             `db:"internal_ip"`
	BlocksWanted int                `db:"blocks_wanted"`
	Blocks       int                `db:"blocks"`
	SealedTarget []byte             `db:"sealed_target"`
	Facts        JSON[host.Facts]   `db:"facts"`
	WorkflowID   string             `db:"workflow_id"`
	Backend      string             `db:"backend"`
	Region       string             `db:"region"`
	InstanceType string             `db:"instance_type"`
	Spot         bool               `db:"spot"`
	Price        float64            `db:"price"`
	Rental       JSON[*Rental]      `db:"rental"`
	MachineName  string             `db:"machine_name"`
	Journal      string             `db:"journal"`
	RentedAt     Micros             `db:"rented_at"`
	CreatedAt    Micros             `db:"created_at"`
	TerminatedAt Micros             `db:"terminated_at"`

	Condition   JSON[condition.Condition] `db:"health"`
	Maintenance JSON[api.Maintenance]     `db:"maintenance"`
	// ShownAs is read through ShownStatus.
	ShownAs api.InstanceStatus `db:"shown_status"`
	// Accepting lets the next inspection find less than the host had.
	Accepting bool `db:"accepting"`
	// Collecting says that a rented machine has a job whose outputs or checkpoint have yet to be collected.
	Collecting bool `db:"collecting"`
	// Images are the last that its Docker was seen to have, oldest first.
	Images JSON[[]placement.ImageKey] `db:"images"`
}

// Rental is the broker's order for a machine, and what came of it.
type Rental struct {
	wire.Rental
	// Avoid is set if the machine could not be had; see wire.HostUpdate.
	Avoid string `json:"avoid,omitempty"`
	// Zone is where the provider put a machine whose order left that open.
	Zone string `json:"zone,omitempty"`
	// Reclaimed says that the provider took the machine back.
	Reclaimed bool `json:"reclaimed,omitempty"`
}

// Rented reports whether a backend provides the machine.
func (i Instance) Rented() bool { return i.Rental.V != nil }

// Leaving reports whether the instance is being removed, or has been.
func (i Instance) Leaving() bool {
	return i.Status == api.InstanceTerminating || i.Status == api.InstanceTerminated
}

// InstanceTopic covers one instance's row.
func InstanceTopic(id string) Topic { return Topic("instance/" + id) }

// Target returns how an instance is reached.
func (s *Store) Target(instance Instance) (host.Target, error) {
	return unseal[host.Target](s, "instance/"+instance.ID, instance.SealedTarget)
}

// SetTarget seals how an instance is reached into its row, which is then the caller's to save.
func (s *Store) SetTarget(instance *Instance, target host.Target) (err error) {
	instance.SealedTarget, err = seal(s, "instance/"+instance.ID, target)
	return err
}

// Instance returns an instance by ID.
func (s *Store) Instance(ctx context.Context, id string) (Instance, error) {
	var instance Instance
	err := s.get(ctx, &instance, `SELECT * FROM instances WHERE id = ?`, id)
	return instance, orNotFound(err, "there is no instance %s", id)
}

// Instances returns a project's instances that are not terminated, by fleet and number.
func (s *Store) Instances(ctx context.Context, project string) ([]Instance, error) {
	var instances []Instance
	err := s.list(ctx, &instances, `SELECT * FROM instances WHERE project = ? AND terminated_at = 0 ORDER BY fleet, number`, project)
	return instances, err
}

// ErrUnchanged is returned by the edit of EditInstance to leave the row as it is.
var ErrUnchanged = errors.New("unchanged")

// EditInstance changes an instance under a lock, and returns it as it then stands. edit returns a line for its story, if any.
func (s *Store) EditInstance(ctx context.Context, id string, edit func(*Instance) (event string, err error)) (Instance, error) {
	var instance Instance
	err := s.write(ctx, func(t *tx) error { return t.editInstance(&instance, id, edit) })
	return instance, err
}

func (t *tx) editInstance(instance *Instance, id string, edit func(*Instance) (string, error)) error {
	if err := t.get(instance, t.forUpdate(`SELECT * FROM instances WHERE id = ?`), id); err != nil {
		return orNotFound(err, "there is no instance %s", id)
	}
	before := *instance
	event, err := edit(instance)
	if errors.Is(err, ErrUnchanged) {
		return nil
	}
	if err == nil {
		err = t.recordFormerGPUCount(before, *instance)
	}
	if err != nil {
		return err
	}
	return t.saveInstance(instance, event)
}

// RecordRental stores a machine that a broker has ordered, unless it is stored already, and returns the row.
func (s *Store) RecordRental(ctx context.Context, broker wire.BrokerEpoch, instance Instance, event string) (Instance, error) {
	err := s.write(ctx, func(t *tx) error {
		if err := t.checkEpoch(broker); err != nil {
			return err
		}
		if err := t.get(&instance, `SELECT * FROM instances WHERE id = ?`, instance.ID); !errors.Is(err, sql.ErrNoRows) {
			return err
		}
		if runID := instance.Rental.V.RunID; runID != "" {
			if err := t.runEvent(instance.Project, runID, event); err != nil {
				return err
			}
		}
		return t.saveInstance(&instance, event)
	})
	return instance, err
}

// RetireInstance begins to give back a machine that a broker no longer wants, and returns the row.
func (s *Store) RetireInstance(ctx context.Context, broker wire.BrokerEpoch, id, why string) (Instance, error) {
	var instance Instance
	err := s.write(ctx, func(t *tx) error {
		if err := t.checkEpoch(broker); err != nil {
			return err
		}
		return t.editInstance(&instance, id, func(i *Instance) (string, error) {
			if i.Leaving() {
				return "", ErrUnchanged
			}
			i.Status, i.Message = api.InstanceTerminating, why
			return why, nil
		})
	})
	return instance, err
}

// saveInstance leaves the journal alone, which only SwapJournal writes.
func (t *tx) saveInstance(i *Instance, event string) error {
	i.Version++
	i.Message = storable(i.Message)
	t.touch(FleetsTopic(i.Project), InstanceTopic(i.ID))
	_, err := t.sql.NamedExecContext(t.ctx, `INSERT INTO instances (id, project, fleet, number, name, version, status, message, drained,
			evicting, hostname, internal_ip, blocks_wanted, blocks, sealed_target, facts, workflow_id, backend, region, instance_type, spot,
			price, rental, machine_name, rented_at, created_at, terminated_at, health, maintenance, shown_status, accepting, collecting, images)
		VALUES (:id, :project, :fleet, :number, :name, :version, :status, :message, :drained,
			:evicting, :hostname, :internal_ip, :blocks_wanted, :blocks, :sealed_target, :facts, :workflow_id, :backend, :region, :instance_type, :spot,
			:price, :rental, :machine_name, :rented_at, :created_at, :terminated_at, :health, :maintenance, :shown_status, :accepting, :collecting, :images)
		ON CONFLICT (id) DO UPDATE SET version = excluded.version, status = excluded.status, message = excluded.message,
			drained = excluded.drained, evicting = excluded.evicting, hostname = excluded.hostname, internal_ip = excluded.internal_ip,
			blocks_wanted = excluded.blocks_wanted, blocks = excluded.blocks, sealed_target = excluded.sealed_target, facts = excluded.facts,
			price = excluded.price, rental = excluded.rental, rented_at = excluded.rented_at, terminated_at = excluded.terminated_at,
			health = excluded.health, maintenance = excluded.maintenance, shown_status = excluded.shown_status, accepting = excluded.accepting,
			collecting = excluded.collecting, images = excluded.images`, i)
	if err == nil {
		err = t.recordDowntimes(*i)
	}
	if err != nil || event == "" {
		return err
	}
	return t.fleetEvent(i.Project, i.Fleet, i.Name, event)
}
