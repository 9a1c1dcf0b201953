package app

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/version"
)

// SessionLifetime is how long a browser stays signed in.
const SessionLifetime = 7 * 24 * time.Hour

// useNotedEvery spares most requests the write that records a token's use.
const useNotedEvery = 10 * time.Second

// Caller is a user who has shown a token. It holds their rights as they were at that moment.
type Caller struct {
	app    *App
	bearer store.Bearer
	text   string
}

// Authenticate returns the holder of a token, which must be of one of the kinds.
func (a *App) Authenticate(ctx context.Context, token string, kinds ...store.TokenKind) (*Caller, error) {
	bearer, err := a.Store.Authenticate(ctx, token)
	if err != nil {
		return nil, err
	}
	if !slices.Contains(kinds, bearer.Kind) {
		return nil, refusal.New(refusal.Unauthenticated, "that kind of token (%s) is not accepted here", bearer.Kind)
	}
	if time.Since(bearer.UsedAt.Time()) > useNotedEvery {
		// A database that cannot be written should not also stop people from reading.
		if err := a.Store.MarkTokenUsed(ctx, bearer.ID); err != nil {
			slog.WarnContext(ctx, "a token's use was not recorded", "error", err)
		}
	}
	return &Caller{app: a, bearer: bearer, text: token}, nil
}

// Name is the user's name.
func (c *Caller) Name() string { return c.bearer.User }

// Admin reports whether the user is a server admin.
func (c *Caller) Admin() bool { return c.bearer.Admin }

// TokenKind is the kind of token that the user showed.
func (c *Caller) TokenKind() store.TokenKind { return c.bearer.Kind }

// NeedAdmin refuses anybody but a server admin. The action completes "only a server admin may …".
func (c *Caller) NeedAdmin(action string) error {
	if !c.Admin() {
		return refusal.New(refusal.Forbidden, "only a server admin may %s", action)
	}
	return nil
}

func (c *Caller) roleIn(project string) api.Role {
	if c.Admin() {
		return api.RoleAdmin
	}
	return c.bearer.Roles[project]
}

// Whoami describes the caller and the server.
func (c *Caller) Whoami(ctx context.Context) (api.Whoami, error) {
	projects, err := c.Projects(ctx)
	return api.Whoami{User: c.Name(), Admin: c.Admin(), Projects: projects, Version: version.String(), MaxUploadBytes: c.app.MaxUploadBytes}, err
}

// StartSession returns a new session's token. A link is spent by it.
func (c *Caller) StartSession(ctx context.Context) (string, error) {
	if c.bearer.Kind == store.TokenLink {
		spent, err := c.app.Store.SpendToken(ctx, c.bearer.ID)
		if err != nil {
			return "", err
		}
		if !spent {
			return "", refusal.New(refusal.Unauthenticated, "the link has been used")
		}
	}
	session := c.bearer.Derive(store.TokenSession, SessionLifetime)
	return session.Text, c.app.Store.CreateToken(ctx, c.Name(), session)
}

// EndSession revokes the session that the caller showed. It leaves an API token alone.
func (c *Caller) EndSession(ctx context.Context) error {
	_, err := c.app.Store.SpendToken(ctx, c.bearer.ID)
	return err
}

// SignInLink returns a link that signs a browser in as the caller.
func (c *Caller) SignInLink(ctx context.Context) (api.SignInLink, error) {
	return c.app.Store.SignInLink(ctx, c.text)
}

// TemporalEnv returns the credentials for Berth's namespace.
func (c *Caller) TemporalEnv(ctx context.Context) (api.TemporalEnv, error) {
	if err := c.NeedAdmin("have Temporal's credentials"); err != nil {
		return api.TemporalEnv{}, err
	}
	c.Record(ctx, "temporal.env", c.app.TemporalEnv.Namespace, "")
	return c.app.TemporalEnv, nil
}

// Record adds what the caller has done to the server's audit trail.
func (c *Caller) Record(ctx context.Context, action api.Action, target, detail string) {
	c.record(ctx, store.AuditEntry{Action: action, Target: target, Detail: detail})
}

// record comes after the action, which it cannot undo: if the entry cannot be stored, it goes to the log.
func (c *Caller) record(ctx context.Context, entry store.AuditEntry) {
	entry.User = c.Name()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	if err := c.app.Store.Audit(ctx, entry); err != nil {
		slog.ErrorContext(ctx, "an audit entry was not stored", "error", err,
			"user", entry.User, "project", entry.Project, "action", entry.Action, "target", entry.Target, "detail", entry.Detail)
	}
}
