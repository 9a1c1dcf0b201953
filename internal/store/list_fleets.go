package store

import (
	"context"
	"slices"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/placement"
)

// Window is a stretch of time in a project, and optionally in one fleet. The zero From and To mean the present moment.
type Window struct {
	Project, Fleet string
	From, To       Micros
}

// covers selects the rows, joined to their instance i, whose life from start to end overlaps the window.
func (w Window) covers(start, end string) conditions {
	var where conditions
	where.add("i.project = ?", w.Project)
	where.addIf(w.Fleet != "", "i.fleet = ?", w.Fleet)
	w.overlaps(&where, start, end)
	return where
}

func (w Window) overlaps(where *conditions, start, end string) {
	if w.To == 0 {
		where.add(end + " = 0")
	} else {
		where.add(start+" < ? AND ("+end+" = 0 OR "+end+" > ?)", w.To, w.From)
	}
}

// ListInstances returns the instances that existed in a window, by fleet and number. They are for reading only, and
// Collecting is set also for the team's own hosts, whose rows do not record it.
func (s *Store) ListInstances(ctx context.Context, window Window) ([]Instance, error) {
	where := window.covers("i.created_at", "i.terminated_at")
	var instances []Instance
	err := s.list(ctx, &instances, `SELECT * FROM instances i`+where.sql()+` ORDER BY fleet, number, created_at`, where.args...)
	if err != nil {
		return nil, err
	}
	var collecting []string
	err = s.list(ctx, &collecting, `SELECT DISTINCT instance_id FROM jobs WHERE uncollected`)
	slices.Sort(collecting)
	for i := range instances {
		_, instances[i].Collecting = slices.BinarySearch(collecting, instances[i].ID)
	}
	return instances, err
}

// Holding is one job's hold on an instance's blocks.
type Holding struct {
	InstanceID string `db:"instance_id"`
	// Project is the run's.
	Project    string        `db:"project"`
	RunID      string        `db:"run_id"`
	Run        string        `db:"run"`
	User       string        `db:"user_name"`
	Status     api.JobStatus `db:"status"`
	Blocks     JSON[[]int]   `db:"blocks"`
	CreatedAt  Micros        `db:"created_at"`
	FinishedAt Micros        `db:"finished_at"`
}

const jobsWithRuns = ` FROM instances i JOIN jobs j ON j.instance_id = i.id JOIN runs r ON r.id = j.run_id`

// ListHoldings returns the jobs that held blocks in a window: those that still do, then the most recent.
func (s *Store) ListHoldings(ctx context.Context, window Window, limit int) ([]Holding, error) {
	where := window.covers("j.created_at", "j.finished_at")
	var holdings []Holding
	err := s.list(ctx, &holdings, `SELECT j.instance_id, r.project, j.run_id, r.name AS run, r.user_name, j.status, j.blocks, j.created_at, j.finished_at`+
		jobsWithRuns+where.sql()+` ORDER BY j.finished_at = 0 DESC, j.finished_at DESC, j.id LIMIT ?`, append(where.args, limit)...)
	return holdings, err
}

// ListLeased returns the blocks that the runs of a project and of its pool hold by lease.
// A run keeps them through a short backoff, when it has no job.
func (s *Store) ListLeased(ctx context.Context, project string) ([]Holding, error) {
	var leases []struct {
		Holding
		Lease JSON[struct{ Nodes []placement.Node }] `db:"body"`
	}
	err := s.list(ctx, &leases, `SELECT r.project, l.run_id, r.name AS run, r.user_name, l.body FROM leases l JOIN runs r ON r.id = l.run_id
		WHERE l.project IN (`+poolMates+`) AND l.body <> '' ORDER BY l.id`, project)
	var holdings []Holding
	for _, lease := range leases {
		for _, node := range lease.Lease.V.Nodes {
			lease.InstanceID, lease.Blocks.V = node.Host, node.Blocks
			holdings = append(holdings, lease.Holding)
		}
	}
	return holdings, err
}
