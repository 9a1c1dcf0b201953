package rest

import (
	"context"
	"net/http"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/web/internal/app"
)

func whoami(c *call) error { return reply[api.Whoami](c, http.StatusOK)(c.caller.Whoami(c.ctx)) }

func createSignInLink(c *call) error {
	return reply[api.SignInLink](c, http.StatusCreated)(c.caller.SignInLink(c.ctx))
}

func listUsers(c *call) error {
	users, err := c.caller.Users(c.ctx)
	return replyList(c, users, err)
}

func createUser(c *call) error {
	request, err := decode[api.UserRequest](c)
	if err != nil {
		return err
	}
	return reply[api.User](c, http.StatusCreated)(c.caller.CreateUser(c.ctx, request))
}

func patchUser(c *call) error {
	patch, err := decode[api.UserPatch](c)
	if err != nil {
		return err
	}
	if patch.Admin == nil {
		return refusal.New(refusal.Invalid, `the body must be {"admin": true} or {"admin": false}`)
	}
	return reply[api.User](c, http.StatusOK)(c.caller.SetAdmin(c.ctx, c.path("user"), *patch.Admin))
}

func deleteUser(c *call) error {
	return c.empty(http.StatusNoContent, c.caller.DeleteUser(c.ctx, c.path("user")))
}

func listTokens(c *call) error {
	tokens, err := c.caller.Tokens(c.ctx, c.path("user"))
	return replyList(c, tokens, err)
}

func createToken(c *call) error {
	request, err := decode[api.TokenRequest](c)
	if err != nil {
		return err
	}
	return reply[api.Token](c, http.StatusCreated)(c.caller.CreateToken(c.ctx, c.path("user"), request))
}

func revokeToken(c *call) error {
	return c.empty(http.StatusNoContent, c.caller.RevokeToken(c.ctx, c.path("user"), c.path("token")))
}

func listProjects(c *call) error {
	projects, err := c.caller.Projects(c.ctx)
	return replyList(c, projects, err)
}

func createProject(c *call) error {
	request, err := decode[api.ProjectRequest](c)
	if err != nil {
		return err
	}
	return reply[api.Project](c, http.StatusCreated)(c.caller.CreateProject(c.ctx, request.Name))
}

func deleteProject(c *call, p *app.Project) error {
	return c.empty(http.StatusNoContent, p.Delete(c.ctx))
}

func listMembers(c *call, p *app.Project) error {
	members, err := p.Members(c.ctx)
	return replyList(c, members, err)
}

func setMember(c *call, p *app.Project) error {
	request, err := decode[api.MemberRequest](c)
	if err != nil {
		return err
	}
	return reply[api.Member](c, http.StatusOK)(p.SetMember(c.ctx, c.path("user"), request.Role))
}

func removeMember(c *call, p *app.Project) error {
	return c.empty(http.StatusNoContent, p.RemoveMember(c.ctx, c.path("user")))
}

func listAudit(c *call) error { return replyAudit(c, c.caller.Audit) }

func listProjectAudit(c *call, p *app.Project) error { return replyAudit(c, p.Audit) }

func replyAudit(c *call, trail func(context.Context, app.AuditQuery) (api.Page[api.AuditEntry], error)) error {
	query := app.AuditQuery{User: c.QueryParam("user"), Paging: c.paging()}
	if c.bad != nil {
		return c.bad
	}
	return reply[api.Page[api.AuditEntry]](c, http.StatusOK)(trail(c.ctx, query))
}
