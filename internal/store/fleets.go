package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

// Fleet is a fleet's row. A deleted fleet keeps it, so that its version never goes back.
type Fleet struct {
	Project string        `db:"project"`
	Name    string        `db:"name"`
	Kind    api.FleetKind `db:"kind"`
	Version int64         `db:"version"`
	// Config is canonical JSON without env values or keys.
	Config       string `db:"config"`
	SealedConfig []byte `db:"sealed_config"`
	CreatedAt    Micros `db:"created_at"`
	DeletedAt    Micros `db:"deleted_at"`
	// Filled means that it has reached its target. It is null where the first release applied that target.
	Filled sql.NullBool `db:"filled"`
}

func fleetLabel(project, name string) string { return "fleet/" + project + "/" + name }

// FleetConfig returns a fleet's configuration with its env values and keys.
func (s *Store) FleetConfig(fleet Fleet) (*spec.Fleet, error) {
	return unseal[*spec.Fleet](s, fleetLabel(fleet.Project, fleet.Name), fleet.SealedConfig)
}

// Fleet returns a fleet, which may be a deleted one.
func (s *Store) Fleet(ctx context.Context, project, name string) (Fleet, error) {
	var fleet Fleet
	err := s.get(ctx, &fleet, `SELECT * FROM fleets WHERE project = ? AND name = ?`, project, storable(name))
	return fleet, orNotFound(err, "project %s has no fleet %q", project, name)
}

// Fleets returns a project's fleets by name, deleted ones included.
func (s *Store) Fleets(ctx context.Context, project string) ([]Fleet, error) {
	var fleets []Fleet
	err := s.list(ctx, &fleets, `SELECT * FROM fleets WHERE project = ? ORDER BY name`, project)
	return fleets, err
}

// FleetEdit is a fleet and its live instances, locked for one all-or-nothing change.
type FleetEdit struct {
	// Fleet has version 0 if it has never existed.
	Fleet     Fleet
	Instances []Instance
	// Changed gathers the instances that were saved.
	Changed []Instance

	tx *tx
}

// Exists reports whether the fleet was applied and has not been deleted.
func (e *FleetEdit) Exists() bool { return e.Fleet.Version > 0 && e.Fleet.DeletedAt == 0 }

// EditFleet runs edit in a transaction, and returns the edit once that has committed.
func (s *Store) EditFleet(ctx context.Context, project, name string, edit func(*FleetEdit) error) (*FleetEdit, error) {
	e := &FleetEdit{Fleet: Fleet{Project: project, Name: name}}
	err := s.write(ctx, func(t *tx) error {
		e.tx = t
		// The project's row serialises the edits of fleets that have no row yet.
		if err := t.get(new(string), t.forUpdate(`SELECT name FROM projects WHERE name = ?`), project); err != nil {
			return orNotFound(err, "there is no project %q", project)
		}
		err := t.get(&e.Fleet, `SELECT * FROM fleets WHERE project = ? AND name = ?`, project, storable(name))
		if err != nil && !errors.Is(err, sql.ErrNoRows) {
			return err
		}
		err = t.list(&e.Instances, t.forUpdate(`SELECT * FROM instances WHERE project = ? AND fleet = ? AND terminated_at = 0 ORDER BY number`),
			project, storable(name))
		if err != nil {
			return err
		}
		return edit(e)
	})
	return e, err
}

// Apply stores the fleet's configuration.
func (e *FleetEdit) Apply(kind api.FleetKind, config *spec.Fleet) error {
	f := &e.Fleet
	public, err := json.Marshal(config.Redacted())
	if err != nil {
		return err
	}
	if f.SealedConfig, err = seal(e.tx.store, fleetLabel(f.Project, f.Name), config); err != nil {
		return err
	}
	var before spec.Fleet
	if !e.Exists() {
		f.CreatedAt = Now()
	} else if err := json.Unmarshal([]byte(f.Config), &before); err != nil {
		return err
	}
	if before.Nodes == nil || config.Nodes == nil || before.Nodes.TargetOrDefault() != config.Nodes.TargetOrDefault() {
		f.Filled = sql.NullBool{Valid: true}
	}
	f.Kind, f.Config, f.DeletedAt = kind, string(public), 0
	return e.save("Applied")
}

// Delete marks the fleet deleted. Its instances are the caller's to end.
func (e *FleetEdit) Delete() error {
	e.Fleet.DeletedAt = Now()
	return e.save("Deleted")
}

func (e *FleetEdit) save(event string) error {
	f := &e.Fleet
	f.Version++
	err := e.tx.exec(`INSERT INTO fleets (project, name, kind, version, config, sealed_config, created_at, deleted_at, filled)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)
		ON CONFLICT (project, name) DO UPDATE SET kind = excluded.kind, version = excluded.version, config = excluded.config,
		sealed_config = excluded.sealed_config, created_at = excluded.created_at, deleted_at = excluded.deleted_at, filled = excluded.filled`,
		f.Project, f.Name, f.Kind, f.Version, f.Config, f.SealedConfig, f.CreatedAt, f.DeletedAt, f.Filled)
	if err != nil {
		return err
	}
	return e.tx.fleetEvent(f.Project, f.Name, "", event)
}

// Save stores a new or changed instance of the fleet.
func (e *FleetEdit) Save(instance Instance, event string) error {
	if err := e.tx.saveInstance(&instance, event); err != nil {
		return err
	}
	e.Changed = append(e.Changed, instance)
	return nil
}

// RefuseIfBusy refuses to do something to an instance on which a run holds blocks.
func (e *FleetEdit) RefuseIfBusy(instance Instance, what string) error {
	var holders []Run
	err := e.tx.list(&holders, `SELECT r.project, r.name FROM leases l JOIN runs r ON r.id = l.run_id
		WHERE l.project IN (`+poolMates+`) AND l.body LIKE ? LIMIT 1`,
		instance.Project, `%"host":"`+instance.ID+`"%`)
	if err != nil || len(holders) == 0 {
		return err
	}
	return refusal.New(refusal.Conflict, "cannot %s %s while %s uses it: wait, or first run `berth fleet drain --evict %s`",
		what, instance.Name, holders[0].describeTo(instance.Project), instance.Fleet)
}

// RefuseIfCollecting refuses to do something to an instance that has the only copy of a job's files.
func (e *FleetEdit) RefuseIfCollecting(instance Instance, what string) error {
	var owners []Run
	err := e.tx.list(&owners, `SELECT r.project, r.name FROM jobs j JOIN runs r ON r.id = j.run_id
		WHERE j.instance_id = ? AND j.uncollected LIMIT 1`, instance.ID)
	if err != nil || len(owners) == 0 {
		return err
	}
	return refusal.New(refusal.Conflict, "cannot %s %s while the files of %s are being saved from it: try again once they are",
		what, instance.Name, owners[0].describeTo(instance.Project))
}

// describeTo names a run only to its own project.
func (r Run) describeTo(project string) string {
	if r.Project != project {
		return api.RunOf(r.Project)
	}
	return "run " + r.Name
}

// MarkFleetFilled notes that a fleet has reached its target, unless it has been applied again since.
func (s *Store) MarkFleetFilled(ctx context.Context, project string, fleet wire.FilledFleet) error {
	return s.write(ctx, func(t *tx) error {
		return t.exec(`UPDATE fleets SET filled = TRUE WHERE project = ? AND name = ? AND version = ?`, project, fleet.Name, fleet.Version)
	})
}
