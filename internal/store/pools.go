package store

import (
	"context"
	"errors"
	"slices"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

// Leases stay in their runs' projects. So joining or leaving a pool changes only which broker recovers them, and the
// transaction that does so shuts out every broker concerned.

// Pool returns a pool's configuration, or a refusal if there is none of that name.
func (s *Store) Pool(ctx context.Context, name string) (spec.Pool, error) {
	var config JSON[spec.Pool]
	err := s.get(ctx, &config, `SELECT config FROM pools WHERE name = ? AND config <> ''`, storable(name))
	return config.V, orNotFound(err, "there is no pool %q", name)
}

// PoolParts is what pools can be made of.
type PoolParts struct {
	// PoolOf has every project, with the name of its pool if it is in one.
	PoolOf map[string]string
	// Fleets are by PROJECT/NAME, and have only their Kind and Config.
	Fleets map[string]Fleet
}

// PoolParts returns those that there are now.
func (s *Store) PoolParts(ctx context.Context) (PoolParts, error) { return poolParts(s.lister(ctx)) }

func poolParts(list lister) (PoolParts, error) {
	var projects []ProjectRules
	var fleets []Fleet
	if err := list(&projects, `SELECT name, pool FROM projects`); err != nil {
		return PoolParts{}, err
	}
	err := list(&fleets, `SELECT project, name, kind, config FROM fleets WHERE deleted_at = 0`)
	parts := PoolParts{PoolOf: map[string]string{}, Fleets: map[string]Fleet{}}
	for _, project := range projects {
		parts.PoolOf[project.Name] = project.Pool
	}
	for _, fleet := range fleets {
		parts.Fleets[placement.QualifyFleet(fleet.Project, fleet.Name)] = fleet
	}
	return parts, err
}

// SetPool stores a pool that passes a check, and has its projects join it. Those that it no longer lists are leaving,
// until LetLeave. Its projects and their fleets cannot change between the check and the end.
func (s *Store) SetPool(ctx context.Context, pool spec.Pool, check func(spec.Pool, PoolParts) error) error {
	return s.write(ctx, func(t *tx) error {
		names := make([]string, len(pool.Projects))
		for i, member := range pool.Projects {
			names[i] = member.Name
		}
		slices.Sort(names) // the one order in which transactions lock projects, and before their pool
		for _, name := range names {
			if err := t.limitsChanged(name); err != nil {
				return err
			}
		}
		parts, err := poolParts(t.list)
		if err != nil {
			return err
		}
		if err := check(pool, parts); err != nil {
			return err
		}
		for _, name := range names {
			if err := t.join(name, pool.Name); err != nil {
				return err
			}
		}
		changed, err := t.update(`INSERT INTO pools (name, config) VALUES (?, ?)
			ON CONFLICT (name) DO UPDATE SET config = excluded.config WHERE pools.config <> excluded.config`, pool.Name, JSON[spec.Pool]{pool})
		if err != nil || !changed {
			return err
		}
		return t.outdatePool(pool.Name)
	})
}

func (t *tx) join(project, pool string) error {
	joined, err := t.update(`UPDATE projects SET pool = ? WHERE name = ? AND pool = ''`, pool, project)
	if err != nil || !joined {
		return err
	}
	return t.outdate(project)
}

func (t *tx) outdatePool(name string) error {
	var projects []string
	if err := t.list(&projects, `SELECT name FROM projects WHERE pool = ?`, name); err != nil {
		return err
	}
	for _, project := range projects {
		t.touch(RunsTopic(project), FleetsTopic(project))
	}
	return t.outdate(wire.PoolBroker(name))
}

// DeletePool has all of a pool's projects leave it. Its row stays, for its epoch.
func (s *Store) DeletePool(ctx context.Context, name string) error {
	return s.write(ctx, func(t *tx) error {
		missing := refusal.New(refusal.NotFound, "there is no pool %q", name)
		if err := t.mustChange(missing, `UPDATE pools SET config = '' WHERE name = ? AND config <> ''`, storable(name)); err != nil {
			return err
		}
		return t.outdatePool(name)
	})
}

// Crossing is a run that holds blocks on another project's host.
type Crossing struct{ Project, Run, HostProject, Fleet string }

// Ties reports whether it keeps a project from leaving their pool.
func (c Crossing) Ties(project string) bool { return c.Project == project || c.HostProject == project }

// errStillBound rolls a departure back.
var errStillBound = errors.New("the project has blocks in common with another")

// LetLeave gives a project that is leaving its pool a broker of its own, unless some runs still tie it to the others. It returns those.
func (s *Store) LetLeave(ctx context.Context, project string) (crossings []Crossing, err error) {
	err = s.write(ctx, func(t *tx) error {
		var rules ProjectRules
		if err := t.get(&rules, t.forChange(selectRules+`WHERE name = ?`), project); err != nil || rules.Pool == "" || rules.InPool() != nil {
			return err
		}
		if err := t.outdatePool(rules.Pool); err != nil {
			return err
		}
		if crossings, err = listCrossings(t.list, rules.Pool); err != nil {
			return err
		}
		if crossings = slices.DeleteFunc(crossings, func(c Crossing) bool { return !c.Ties(project) }); len(crossings) > 0 {
			return errStillBound
		}
		if err := t.exec(`UPDATE projects SET pool = '' WHERE name = ?`, project); err != nil {
			return err
		}
		return t.outdate(project)
	})
	if errors.Is(err, errStillBound) {
		err = nil
	}
	return crossings, err
}

// Crossings returns all of a pool's, one for each lease.
func (s *Store) Crossings(ctx context.Context, pool string) ([]Crossing, error) {
	return listCrossings(s.lister(ctx), pool)
}

func listCrossings(list lister, pool string) (crossings []Crossing, err error) {
	var leases []struct {
		Project string                                 `db:"project"`
		Run     string                                 `db:"run"`
		Lease   JSON[struct{ Nodes []placement.Node }] `db:"body"`
	}
	err = list(&leases, `SELECT l.project, r.name AS run, l.body FROM leases l JOIN runs r ON r.id = l.run_id
		WHERE l.project IN (SELECT name FROM projects WHERE pool = ?) AND l.body <> '' ORDER BY l.id`, pool)
	if err != nil {
		return nil, err
	}
	var instances []Instance
	err = list(&instances, `SELECT id, project, fleet FROM instances WHERE project IN (SELECT name FROM projects WHERE pool = ?) AND backend = ''`, pool)
	hosts := make(map[string]*Instance, len(instances))
	for i := range instances {
		hosts[instances[i].ID] = &instances[i]
	}
	for _, l := range leases {
		if host := hosts[l.Lease.V.Nodes[0].Host]; host != nil && host.Project != l.Project { // a lease never spans two fleets
			crossings = append(crossings, Crossing{Project: l.Project, Run: l.Run, HostProject: host.Project, Fleet: host.Fleet})
		}
	}
	return crossings, err
}

// FleetSharing is how a fleet is used by other projects.
type FleetSharing struct {
	// Pool is the one that lists it, if any.
	Pool *spec.Pool
	// Guests means that their runs hold some of its blocks, as they still may after the pool has dropped it.
	Guests bool
}

// FleetSharing returns that of a fleet, which need not exist.
func (s *Store) FleetSharing(ctx context.Context, project, fleet string) (FleetSharing, error) {
	return fleetSharing(s.lister(ctx), project, fleet)
}

// Sharing returns that of the fleet. No pool can take the fleet up until the edit has ended.
func (e *FleetEdit) Sharing() (FleetSharing, error) {
	return fleetSharing(e.tx.list, e.Fleet.Project, e.Fleet.Name)
}

func fleetSharing(list lister, project, fleet string) (sharing FleetSharing, err error) {
	var pooled []ProjectRules
	if err := list(&pooled, selectRules+`WHERE name = ? AND pool <> ''`, project); err != nil || len(pooled) == 0 {
		return sharing, err
	}
	if pool := &pooled[0].PoolConfig.V; slices.Contains(pool.Fleets, placement.QualifyFleet(project, fleet)) {
		sharing.Pool = pool
	}
	crossings, err := listCrossings(list, pooled[0].Pool)
	sharing.Guests = slices.ContainsFunc(crossings, func(c Crossing) bool { return c.HostProject == project && c.Fleet == fleet })
	return sharing, err
}
