package app

import (
	"context"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
)

// Project is a project as one of its members sees it. Having one is the right to read it.
type Project struct {
	caller  *Caller
	store   *store.Store
	control Control
	name    string
	role    api.Role
}

// Project opens a project. To anybody but a member it looks as if it did not exist.
func (c *Caller) Project(ctx context.Context, name string) (*Project, error) {
	role := c.roleIn(name)
	found := role != "" && projectName.pattern.MatchString(name)
	if found && c.bearer.Roles[name] == "" {
		var err error
		if found, err = c.app.Store.HasProject(ctx, name); err != nil {
			return nil, err
		}
	}
	if !found {
		return nil, refusal.New(refusal.NotFound, "there is no project %.64q of which %s is a member", name, c.Name())
	}
	return &Project{caller: c, store: c.app.Store, control: c.app.Control, name: name, role: role}, nil
}

// Name is the project's name.
func (p *Project) Name() string { return p.name }

// UserName is the caller's name.
func (p *Project) UserName() string { return p.caller.Name() }

// Role is the caller's role in the project.
func (p *Project) Role() api.Role { return p.role }

// Need refuses a caller whose role is too low. The action completes "needs the role … to …".
func (p *Project) Need(role api.Role, action string) error {
	if !p.role.Covers(role) {
		return refusal.New(refusal.Forbidden, "%s has the role %s in project %s, and needs the role %s to %s", p.caller.Name(), p.role, p.name, role, action)
	}
	return nil
}

// Record adds what the caller has done to the project's audit trail.
func (p *Project) Record(ctx context.Context, action api.Action, target, detail string) {
	p.caller.record(ctx, store.AuditEntry{Project: p.name, Action: action, Target: target, Detail: detail})
}

// recorded passes on the result of an action, and records the action if it succeeded.
func (p *Project) recorded(ctx context.Context, result error, action api.Action, target, detail string) error {
	if result == nil {
		p.Record(ctx, action, target, detail)
	}
	return result
}

// Changes returns a channel that is ready after any of the project's runs, fleets, secrets or members has changed,
// or the events or usage of one of the runs named by ID. Call it before reading, and call cancel when done.
func (p *Project) Changes(runIDs ...string) (changed <-chan struct{}, cancel func()) {
	topics := []store.Topic{store.RunsTopic(p.name), store.FleetsTopic(p.name), store.SecretsTopic(p.name), store.AccessTopic}
	for _, id := range runIDs {
		topics = append(topics, store.RunTopic(id))
	}
	return p.store.Subscribe(topics...)
}

// RunChanges is Changes for one run alone.
func (p *Project) RunChanges(runID string) (changed <-chan struct{}, cancel func()) {
	return p.store.Subscribe(store.RunTopic(runID))
}

// LogChanges is Changes for one job's output.
func (p *Project) LogChanges(jobID string) (changed <-chan struct{}, cancel func()) {
	return p.store.Subscribe(store.LogTopic(jobID))
}

// WhileAllowed returns a context for a stream. It is cancelled, with a refusal as its cause, once the
// caller's token is revoked or has expired, or their rights in the project have shrunk.
func (p *Project) WhileAllowed(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	changed, unsubscribe := p.store.Subscribe(store.AccessTopic)
	go func() {
		defer unsubscribe()
		expiry := time.NewTicker(time.Minute) // time runs out without a notification
		defer expiry.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-changed:
			case <-expiry.C:
			}
			if err := p.stillAllowed(ctx); refusal.KindOf(err) != 0 {
				cancel(err)
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}

func (p *Project) stillAllowed(ctx context.Context) error {
	bearer, err := p.store.Authenticate(ctx, p.caller.text)
	if err != nil || bearer.Admin {
		return err
	}
	if p.caller.Admin() || !bearer.Roles[p.name].Covers(p.role) {
		return refusal.New(refusal.Forbidden, "the rights of %s in project %s have changed", bearer.User, p.name)
	}
	return nil
}
