package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
)

func (a *app) userCommand() *cobra.Command {
	list := view(a, "list", "List the server's users",
		func(ctx context.Context, c *client.Client, _ []string) (api.List[api.User], error) {
			return c.Users(ctx)
		},
		func(p *page, users api.List[api.User]) {
			t := newTable("NAME", "SERVER ADMIN", "CREATED")
			for _, user := range users.Items {
				t.add(user.Name, onlyIf(user.Admin, "yes"), ago(user.CreatedAt, p.now))
			}
			p.table(t)
		})
	remove := a.removal("delete NAME", "Delete a user, and revoke their tokens",
		"Delete the user %s, and revoke their tokens?", "Deleted the user %s.", (*client.Client).DeleteUser)
	cmd := group("user", "Manage users and their tokens", list, a.userAddCommand(), remove,
		a.adminCommand("promote NAME", "Make a user a server admin", true), a.adminCommand("demote NAME", "Make a server admin an ordinary user", false),
		a.tokenCommand())
	cmd.Aliases = []string{"users"}
	return cmd
}

func (a *app) userAddCommand() *cobra.Command {
	var admin bool
	var role string
	var server *client.Client
	var notJoined error
	cmd := view(a, "add NAME", "Create a user, and print their first token",
		func(ctx context.Context, c *client.Client, args []string) (api.User, error) {
			server = c
			user, err := c.CreateUser(ctx, api.UserRequest{Name: args[0], Admin: admin})
			if err == nil && role != "" {
				notJoined = c.SetMember(ctx, user.Name, api.Role(role)) // the token must be shown even so
			}
			return user, err
		},
		func(p *page, user api.User) {
			p.linef("%s", user.Token)
			p.notef("This token is shown only once. %s saves it with:\n  berth project add --name %s --url %s", user.Name, server.Project(), server.URL())
			if role == "" && !admin {
				p.notef("They are in no project yet; add them with `berth project member add %s`.", user.Name)
			}
		})
	cmd.PostRunE = func(*cobra.Command, []string) error { return notJoined }
	cmd.Aliases = []string{"create"}
	cmd.Flags().BoolVar(&admin, "admin", false, "make them a server admin")
	roleFlag(cmd, &role, "", "also add them to the project with this `ROLE`: admin, user or viewer")
	return cmd
}

func (a *app) adminCommand(use, short string, admin bool) *cobra.Command {
	return a.remote(use, short, func(ctx context.Context, c *client.Client, args []string) error {
		if err := c.SetAdmin(ctx, args[0], admin); err != nil {
			return err
		}
		a.printf("%s is %sa server admin.", args[0], onlyIf(!admin, "not "))
		return nil
	})
}

func (a *app) whoamiCommand() *cobra.Command {
	var server *client.Client
	return view(a, "whoami", "Show who you are, your projects and the server's version",
		func(ctx context.Context, c *client.Client, _ []string) (api.Whoami, error) {
			server = c
			return c.Whoami(ctx)
		},
		func(p *page, me api.Whoami) {
			var f facts
			f.add("User", me.User+onlyIf(me.Admin, " (server admin)"))
			f.add("Server", server.URL())
			f.add("Version", me.Version)
			for _, project := range me.Projects {
				f.add("Project", project.Name+" ("+string(project.Role)+onlyIf(project.Name == server.Project(), ", in use")+")")
			}
			p.table(&f.table)
		})
}

func (a *app) signinCommand() *cobra.Command {
	var server *client.Client
	return view(a, "signin", "Print a link that signs your browser in to the console, once",
		func(ctx context.Context, c *client.Client, _ []string) (api.SignInLink, error) {
			server = c
			return c.SignInLink(ctx)
		},
		func(p *page, link api.SignInLink) {
			p.linef("%s%s", server.URL(), link.Path)
			p.notef("The link works once, until %s.", clock(link.ExpiresAt))
		})
}
