package store

import (
	"context"
	"strings"

	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/placement"
)

// A lease or a job belongs to its run's project, which in a pool may not be that of its instance.

// poolMates selects a project and the others of its pool, those that are leaving included. It takes the project's name.
const poolMates = `SELECT mate.name FROM projects p JOIN projects mate ON mate.name = p.name OR mate.pool <> '' AND mate.pool = p.pool WHERE p.name = ?`

// fleetForRun is the fleet of instance i as the project of run r names it.
const fleetForRun = `CASE WHEN i.project = r.project THEN i.fleet ELSE i.project || '/' || i.fleet END`

// SharedFleets returns the fleets of other projects that a project's pool lets it use.
func (s *Store) SharedFleets(ctx context.Context, project string) ([]Fleet, error) {
	rules, err := s.ProjectRules(ctx, project)
	if err != nil || rules.InPool() == nil {
		return nil, err
	}
	var fleets []Fleet
	for _, shared := range rules.PoolConfig.V.Fleets {
		if owner, name := placement.SplitFleet(shared); owner != project {
			var found []Fleet
			if err := s.list(ctx, &found, `SELECT * FROM fleets WHERE project = ? AND name = ?`, owner, name); err != nil {
				return nil, err
			}
			fleets = append(fleets, found...)
		}
	}
	return fleets, nil
}

// SeenBy returns the instance as a project's members may read it. A guest does not learn how it is reached, which its message may quote.
func (i Instance) SeenBy(project string) Instance {
	if i.Project == project {
		return i
	}
	i.Fleet, i.Hostname, i.InternalIP, i.Message, i.WorkflowID = placement.QualifyFleet(i.Project, i.Fleet), "", "", "", ""
	i.Condition.V = i.Condition.V.ForGuests()
	return i
}

// ErrorFor is SeenBy for an error of the instance's host.
func (i Instance) ErrorFor(project string, err error) error {
	if i.Project == project {
		return err
	}
	return host.WithoutAddress(err)
}

// touchPoolMates passes a change to a project's fleets, or to its jobs on them, to the rest of its pool, whose pages show those too.
func (t *tx) touchPoolMates() error {
	done := map[string]bool{}
	for _, topic := range t.changed {
		project, found := strings.CutPrefix(string(topic), string(FleetsTopic("")))
		if !found || done[project] {
			continue
		}
		var mates []string
		if err := t.list(&mates, poolMates, project); err != nil {
			return err
		}
		for _, mate := range mates {
			if done[mate] = true; mate != project {
				t.touch(FleetsTopic(mate))
			}
		}
	}
	return nil
}
