package store

import (
	"context"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
)

// Project is a row of projects.
type Project struct {
	Name      string `db:"name"`
	CreatedAt Micros `db:"created_at"`
}

// Member is a row of members.
type Member struct {
	User string   `db:"user_name"`
	Role api.Role `db:"role"`
}

const insertProject = `INSERT INTO projects (name, created_at) VALUES (?, ?) ON CONFLICT DO NOTHING`

// Projects names every project, in order.
func (s *Store) Projects(ctx context.Context) ([]string, error) {
	var names []string
	err := s.list(ctx, &names, `SELECT name FROM projects ORDER BY name`)
	return names, err
}

// ProjectRows returns every project, in order of name.
func (s *Store) ProjectRows(ctx context.Context) ([]Project, error) {
	var projects []Project
	err := s.list(ctx, &projects, `SELECT name, created_at FROM projects ORDER BY name`)
	return projects, err
}

// HasProject reports whether the project exists.
func (s *Store) HasProject(ctx context.Context, name string) (bool, error) {
	var count int
	err := s.get(ctx, &count, `SELECT COUNT(*) FROM projects WHERE name = ?`, name)
	return count > 0, err
}

// EnsureProject creates a project unless it exists.
func (s *Store) EnsureProject(ctx context.Context, name string) error {
	return s.write(ctx, func(t *tx) error { return t.exec(insertProject, name, Now()) })
}

// CreateProject creates a project, and refuses a name that is taken.
func (s *Store) CreateProject(ctx context.Context, by string, project Project) error {
	return s.write(ctx, func(t *tx) error {
		taken := refusal.New(refusal.Conflict, "project %q already exists", project.Name)
		if err := t.mustChange(taken, insertProject, project.Name, project.CreatedAt); err != nil {
			return err
		}
		return t.audit(AuditEntry{Project: project.Name, User: by, Action: "project.create", Target: project.Name})
	})
}

// DeleteProject removes a project with its members, secrets and uploads. One that has a bill or a pool is refused.
func (s *Store) DeleteProject(ctx context.Context, by, name string) error {
	return s.write(ctx, func(t *tx) error {
		var pool string
		if err := t.get(&pool, t.forUpdate(`SELECT pool FROM projects WHERE name = ?`), name); err != nil {
			return orNotFound(err, "there is no project %q", name)
		}
		if pool != "" {
			return refusal.New(refusal.Conflict, "project %q is in the pool %s: take it out of the pool first", name, pool)
		}
		var used bool
		err := t.get(&used, `SELECT EXISTS (SELECT 1 FROM runs WHERE project = ?) OR EXISTS (SELECT 1 FROM fleets WHERE project = ?)
			OR EXISTS (SELECT 1 FROM instances WHERE project = ?) OR EXISTS (SELECT 1 FROM volumes WHERE project = ?)`, name, name, name, name)
		if err != nil {
			return err
		}
		if used {
			return refusal.New(refusal.Conflict, "project %q has had runs, fleets or volumes, and is kept for their costs; remove its members to close it", name)
		}
		if err := t.exec(`DELETE FROM projects WHERE name = ?`, name); err != nil {
			return err
		}
		return t.audit(AuditEntry{Project: name, User: by, Action: "project.delete", Target: name})
	})
}

// Members lists a project's members, in order of name.
func (s *Store) Members(ctx context.Context, project string) ([]Member, error) {
	var members []Member
	err := s.list(ctx, &members, `SELECT user_name, role FROM members WHERE project = ? ORDER BY user_name`, project)
	return members, err
}

// SetMember adds a user to a project or changes their role.
func (s *Store) SetMember(ctx context.Context, by, project string, member Member) error {
	return s.putMember(ctx, by, project, member, `UPDATE SET role = excluded.role`)
}

// AddMember adds a user to a project, and refuses one who is in it.
func (s *Store) AddMember(ctx context.Context, by, project string, member Member) error {
	return s.putMember(ctx, by, project, member, `NOTHING`)
}

func (s *Store) putMember(ctx context.Context, by, project string, member Member, onConflict string) error {
	return s.write(ctx, func(t *tx) error {
		if _, err := t.user(member.User); err != nil {
			return err
		}
		present := refusal.New(refusal.Conflict, "%s is already a member of project %s, and keeps their role: change it in the list of members", member.User, project)
		err := t.mustChange(present, `INSERT INTO members (project, user_name, role) VALUES (?, ?, ?)
			ON CONFLICT (user_name, project) DO `+onConflict, project, member.User, member.Role)
		if err != nil {
			return err
		}
		if err := t.limitsChanged(project); err != nil { // an admin may have become a user
			return err
		}
		t.touch(AccessTopic)
		return t.audit(AuditEntry{Project: project, User: by, Action: "member.set", Target: member.User, Detail: string(member.Role)})
	})
}

// RemoveMember takes a user out of a project.
func (s *Store) RemoveMember(ctx context.Context, by, project, user string) error {
	return s.write(ctx, func(t *tx) error {
		missing := refusal.New(refusal.NotFound, "%q is not a member of project %q", user, project)
		if err := t.mustChange(missing, `DELETE FROM members WHERE project = ? AND user_name = ?`, project, user); err != nil {
			return err
		}
		if err := t.limitsChanged(project); err != nil { // they may have been an admin
			return err
		}
		t.touch(AccessTopic)
		return t.audit(AuditEntry{Project: project, User: by, Action: "member.remove", Target: user})
	})
}
