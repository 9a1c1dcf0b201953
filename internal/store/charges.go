package store

import (
	"context"
	"slices"
)

// Payer is all by which a report can group a job. A sweep stands for its points.
type Payer struct {
	Project string `db:"project"`
	RunID   string `db:"run_id"`
	Run     string `db:"run"`
	User    string `db:"user_name"`
	// Fleet is PROJECT/NAME if it is another project's.
	Fleet  string       `db:"fleet"`
	Tagged JSON[Tagged] `db:"tagged"`
}

// Tagged has the tags of a job's run when the job began.
type Tagged struct {
	Tags map[string]string `json:"tags,omitempty"`
}

const (
	payerNames   = `project, run_id, run, user_name, fleet, tagged`
	payerColumns = `r.project, COALESCE(s.id, r.id) AS run_id, COALESCE(s.name, r.name) AS run, r.user_name, ` + fleetForRun + ` AS fleet, j.tagged`
	payerTables  = jobsWithRuns + ` LEFT JOIN runs s ON s.id = r.sweep_id`
)

// Charge is what one run used of one fleet.
type Charge struct {
	Payer
	Dollars  float64 `db:"dollars"`
	GPUHours float64 `db:"gpu_hours"`
	// MeasuredGPUHours are those that samples cover, and BusyGPUHours is the same weighted by utilisation.
	MeasuredGPUHours float64 `db:"measured_gpu_hours"`
	BusyGPUHours     float64 `db:"busy_gpu_hours"`
}

// ListCharges sums the time inside a window for which a project's runs held blocks of any fleet, with a job or kept after one.
// The window must not reach past the present.
func (s *Store) ListCharges(ctx context.Context, window Window) ([]Charge, error) {
	return s.sumCharges(ctx, window, `r.project = ?`)
}

// ListGuestCharges is ListCharges for other projects' runs on the project's fleets.
func (s *Store) ListGuestCharges(ctx context.Context, window Window) ([]Charge, error) {
	return s.sumCharges(ctx, window, `i.project = ? AND r.project <> i.project`)
}

// sumCharges takes a condition on the window's project.
func (s *Store) sumCharges(ctx context.Context, w Window, whose string) ([]Charge, error) {
	// A step counts whole in the period in which it ends, or its job does. So a period's steps are complete once it is over.
	const steps = ` FROM busy_steps b WHERE b.job_id = j.id AND b.ends_at > ? AND (b.ends_at <= ? OR j.finished_at > 0 AND j.finished_at <= ?))`
	bounds := []any{w.From, w.To, w.To}
	withJob, jobArgs := w.held(whose, "j.created_at", "j.finished_at")
	kept, keptArgs := w.held(whose, "j.kept_from", "j.kept_until")
	var charges []Charge
	err := s.list(ctx, &charges, `SELECT `+payerNames+`, SUM(price * hours) AS dollars, SUM(gpus * hours) AS gpu_hours,
			COALESCE(SUM(measured), 0) / 3600 AS measured_gpu_hours, COALESCE(SUM(busy), 0) / 3600 AS busy_gpu_hours
		FROM (SELECT (SELECT SUM(measured_gpu_seconds)`+steps+` AS measured, (SELECT SUM(busy_gpu_seconds)`+steps+` AS busy, `+withJob+`
			UNION ALL SELECT 0, 0, `+kept+`) AS held GROUP BY `+payerNames+` ORDER BY run_id, fleet, tagged`,
		slices.Concat(bounds, bounds, jobArgs, keptArgs)...)
	return charges, err
}

// held is the rest of a SELECT of the hours of each job, from one of its times to another, that lie inside the window.
func (w Window) held(whose, start, end string) (query string, args []any) {
	var where conditions
	where.add(whose, w.Project)
	where.add(start + " > 0")
	w.overlaps(&where, start, end)
	return payerColumns + `, j.price, j.gpus,
		CAST(CASE WHEN ` + end + ` = 0 OR ` + end + ` > ? THEN ? ELSE ` + end + ` END
			- CASE WHEN ` + start + ` < ? THEN ? ELSE ` + start + ` END AS DOUBLE PRECISION) / 3600000000 AS hours` + payerTables + where.sql(),
		append([]any{w.To, w.To, w.From, w.From}, where.args...)
}

// Wait is the time from a request for blocks to the first job on them.
type Wait struct {
	Payer
	Seconds float64 `db:"seconds"`
}

// ListWaits returns the waits of a project's runs that ended in a window.
func (s *Store) ListWaits(ctx context.Context, window Window) ([]Wait, error) {
	var waits []Wait
	err := s.list(ctx, &waits, `SELECT `+payerColumns+`, CAST(j.created_at - j.queued_at AS DOUBLE PRECISION) / 1000000 AS seconds`+payerTables+`
		WHERE r.project = ? AND j.queued_at > 0 AND j.created_at >= ? AND j.created_at < ?`, window.Project, window.From, window.To)
	return waits, err
}
