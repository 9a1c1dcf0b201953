package client

import (
	"context"
	"net/http"

	"github.com/berth-run/berth/internal/api"
)

// Whoami describes the caller and the server.
func (c *Client) Whoami(ctx context.Context) (api.Whoami, error) {
	return get[api.Whoami](ctx, c, serverRoute("whoami"))
}

// SignInLink makes a link that signs a browser in, once.
func (c *Client) SignInLink(ctx context.Context) (api.SignInLink, error) {
	return call[api.SignInLink](ctx, c, http.MethodPost, serverRoute("signin-links"), none{})
}

// Users lists the server's users.
func (c *Client) Users(ctx context.Context) (api.List[api.User], error) {
	return get[api.List[api.User]](ctx, c, serverRoute("users"))
}

// CreateUser adds a user, and returns them with their first token.
func (c *Client) CreateUser(ctx context.Context, user api.UserRequest) (api.User, error) {
	return call[api.User](ctx, c, http.MethodPost, serverRoute("users"), user)
}

// SetAdmin gives or takes a user's rights over the whole server.
func (c *Client) SetAdmin(ctx context.Context, user string, admin bool) error {
	return do(ctx, c, http.MethodPatch, serverRoute("users", user), api.UserPatch{Admin: &admin})
}

// DeleteUser removes a user and revokes their tokens.
func (c *Client) DeleteUser(ctx context.Context, user string) error {
	return do(ctx, c, http.MethodDelete, serverRoute("users", user), none{})
}

// Tokens lists a user's tokens, without their values.
func (c *Client) Tokens(ctx context.Context, user string) (api.List[api.Token], error) {
	return get[api.List[api.Token]](ctx, c, serverRoute("users", user, "tokens"))
}

// CreateToken makes a token, whose value is never shown again.
func (c *Client) CreateToken(ctx context.Context, user string, token api.TokenRequest) (api.Token, error) {
	return call[api.Token](ctx, c, http.MethodPost, serverRoute("users", user, "tokens"), token)
}

// RevokeToken ends the token with that ID.
func (c *Client) RevokeToken(ctx context.Context, user, id string) error {
	return do(ctx, c, http.MethodDelete, serverRoute("users", user, "tokens", id), none{})
}

// CreateProject adds a project to the server.
func (c *Client) CreateProject(ctx context.Context, name string) (api.Project, error) {
	return call[api.Project](ctx, c, http.MethodPost, serverRoute("projects"), api.ProjectRequest{Name: name})
}

// DeleteProject removes from the server a project that was never used.
func (c *Client) DeleteProject(ctx context.Context, name string) error {
	return do(ctx, c, http.MethodDelete, serverRoute("projects", name), none{})
}

// Members lists the project's members.
func (c *Client) Members(ctx context.Context) (api.List[api.Member], error) {
	return get[api.List[api.Member]](ctx, c, c.projectRoute("members"))
}

// SetMember adds a user to the project, or changes their role.
func (c *Client) SetMember(ctx context.Context, user string, role api.Role) error {
	return do(ctx, c, http.MethodPut, c.projectRoute("members", user), api.MemberRequest{Role: role})
}

// RemoveMember takes a user out of the project.
func (c *Client) RemoveMember(ctx context.Context, user string) error {
	return do(ctx, c, http.MethodDelete, c.projectRoute("members", user), none{})
}

// AuditFilter picks entries of the audit trail. Server widens it from the project, and a Limit of 0 is all.
type AuditFilter struct {
	Server bool
	User   string
	Limit  int
}

// Audit lists who did what, newest first.
func (c *Client) Audit(ctx context.Context, f AuditFilter) (api.Page[api.AuditEntry], error) {
	r := c.projectRoute("audit")
	if f.Server {
		r = serverRoute("audit")
	}
	return getPages[api.AuditEntry](ctx, c, r.with("user", f.User), f.Limit)
}

// TemporalEnv says how to reach Berth's Temporal namespace.
func (c *Client) TemporalEnv(ctx context.Context) (api.TemporalEnv, error) {
	return get[api.TemporalEnv](ctx, c, serverRoute("temporal", "env"))
}
