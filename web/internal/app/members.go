package app

import (
	"cmp"
	"context"
	"slices"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
)

// Projects lists the projects that the caller can open, in order of name.
func (c *Caller) Projects(ctx context.Context) ([]api.Project, error) {
	rows, err := c.app.Store.ProjectRows(ctx)
	projects := convert(rows, func(row store.Project) api.Project {
		return api.Project{Name: row.Name, Role: c.roleIn(row.Name), CreatedAt: row.CreatedAt.Time()}
	})
	return slices.DeleteFunc(projects, func(project api.Project) bool { return project.Role == "" }), err
}

// CreateProject adds a project that has no members.
func (c *Caller) CreateProject(ctx context.Context, name string) (api.Project, error) {
	if err := cmp.Or(c.NeedAdmin("create projects"), projectName.check(name)); err != nil {
		return api.Project{}, err
	}
	row := store.Project{Name: name, CreatedAt: store.Now()}
	return api.Project{Name: name, Role: api.RoleAdmin, CreatedAt: row.CreatedAt.Time()}, c.app.Store.CreateProject(ctx, c.Name(), row)
}

// Delete removes a project that never had a run or a fleet.
func (p *Project) Delete(ctx context.Context) error {
	if err := p.caller.NeedAdmin("delete projects"); err != nil {
		return err
	}
	return p.store.DeleteProject(ctx, p.caller.Name(), p.name)
}

// Members lists the project's members. Server admins are not among them unless they were added.
func (p *Project) Members(ctx context.Context) ([]api.Member, error) {
	rows, err := p.store.Members(ctx, p.name)
	return convert(rows, func(row store.Member) api.Member { return api.Member(row) }), err
}

// SetMember adds a user to the project or changes their role.
func (p *Project) SetMember(ctx context.Context, user string, role api.Role) (api.Member, error) {
	if err := p.checkMember(user, role); err != nil {
		return api.Member{}, err
	}
	member := api.Member{User: user, Role: role}
	return member, p.store.SetMember(ctx, p.caller.Name(), p.name, store.Member(member))
}

// AddMember is SetMember for somebody new. It refuses to change a member's role.
func (p *Project) AddMember(ctx context.Context, user string, role api.Role) error {
	if err := p.checkMember(user, role); err != nil {
		return err
	}
	return p.store.AddMember(ctx, p.caller.Name(), p.name, store.Member{User: user, Role: role})
}

func (p *Project) checkMember(user string, role api.Role) error {
	if err := cmp.Or(p.Need(api.RoleAdmin, "change members"), userName.check(user)); err != nil {
		return err
	}
	if !role.Covers(api.RoleViewer) {
		return refusal.New(refusal.Invalid, "%.64q is not a role: use admin, user or viewer", role)
	}
	return nil
}

// RemoveMember takes a user out of the project. Their runs go on.
func (p *Project) RemoveMember(ctx context.Context, user string) error {
	if err := cmp.Or(p.Need(api.RoleAdmin, "change members"), userName.check(user)); err != nil {
		return err
	}
	return p.store.RemoveMember(ctx, p.caller.Name(), p.name, user)
}
