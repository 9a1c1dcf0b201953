package store

import (
	"context"
	"math"

	"github.com/berth-run/berth/internal/api"
)

// AuditEntry is a row of audit, or a submission read from runs.
type AuditEntry struct {
	ID         int64      `db:"id"`
	Project    string     `db:"project"`
	User       string     `db:"user_name"`
	Action     api.Action `db:"action"`
	Target     string     `db:"target"`
	Detail     string     `db:"detail"`
	HappenedAt Micros     `db:"happened_at"`
}

// Audit records something that was done outside the database. Changes to access are recorded in their own transaction.
func (s *Store) Audit(ctx context.Context, entry AuditEntry) error {
	return s.write(ctx, func(t *tx) error { return t.audit(entry) })
}

func (t *tx) audit(entry AuditEntry) error {
	return t.exec(`INSERT INTO audit (project, user_name, action, target, detail, happened_at) VALUES (?, ?, ?, ?, ?, ?)`,
		entry.Project, entry.User, entry.Action, storable(entry.Target), storable(entry.Detail), Now())
}

// AuditPosition is a place in the trail, which merges two tables. The zero value is the newest end.
type AuditPosition struct{ Entry, Run int64 }

// AuditFilter selects part of the trail. Empty fields select everything.
type AuditFilter struct {
	Project, User string
	Before        AuditPosition
	Limit         int
}

// AuditTrail returns entries and submissions, newest first, and where to go on from if there are more.
func (s *Store) AuditTrail(ctx context.Context, filter AuditFilter) (trail []AuditEntry, next *AuditPosition, err error) {
	at := filter.Before
	if at == (AuditPosition{}) {
		at = AuditPosition{Entry: math.MaxInt64, Run: math.MaxInt64}
	}
	entries, err := s.auditPart(ctx, filter, "id", "happened_at", at.Entry, `SELECT id, project, user_name, action, target, detail, happened_at FROM audit`)
	if err != nil {
		return nil, nil, err
	}
	submissions, err := s.auditPart(ctx, filter, "number", "submitted_at", at.Run,
		`SELECT number AS id, project, user_name, 'run.submit' AS action, name AS target, id AS detail, submitted_at AS happened_at FROM runs`)
	if err != nil {
		return nil, nil, err
	}
	for len(entries)+len(submissions) > 0 {
		switch {
		case len(trail) == filter.Limit:
			return trail, &at, nil
		case len(submissions) == 0 || len(entries) > 0 && entries[0].HappenedAt >= submissions[0].HappenedAt:
			trail, at.Entry, entries = append(trail, entries[0]), entries[0].ID, entries[1:]
		default:
			trail, at.Run, submissions = append(trail, submissions[0]), submissions[0].ID, submissions[1:]
		}
	}
	return trail, nil, nil
}

func (s *Store) auditPart(ctx context.Context, filter AuditFilter, key, when string, before int64, query string) ([]AuditEntry, error) {
	var where conditions
	where.add(key+" < ?", before)
	where.addIf(filter.Project != "", "project = ?", filter.Project)
	// What came before the project was made belongs to a deleted one of the same name.
	where.addIf(filter.Project != "", when+" >= (SELECT created_at FROM projects WHERE name = ?)", filter.Project)
	where.addIf(filter.User != "", "user_name = ?", filter.User)
	var entries []AuditEntry
	err := s.list(ctx, &entries, query+where.sql()+" ORDER BY "+key+" DESC LIMIT ?", append(where.args, filter.Limit+1)...)
	return entries, err
}
