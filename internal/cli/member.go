package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
)

func (a *app) memberCommand() *cobra.Command {
	list := view(a, "list", "List the project's members",
		func(ctx context.Context, c *client.Client, _ []string) (api.List[api.Member], error) {
			return c.Members(ctx)
		},
		func(p *page, members api.List[api.Member]) {
			t := newTable("USER", "ROLE")
			for _, member := range members.Items {
				t.add(member.User, string(member.Role))
			}
			p.tableOr(t, "No members. Add one with `berth project member add USER`.")
		})
	var role string
	add := a.remote("add USER", "Add a user to the project, or change their role", func(ctx context.Context, c *client.Client, args []string) error {
		if role == "" { // only --role changes a member's role
			members, err := c.Members(ctx)
			if err != nil {
				return err
			}
			if at := slices.IndexFunc(members.Items, func(m api.Member) bool { return m.User == args[0] }); at >= 0 {
				a.printf("%s already has the role %s in %s. Change it with --role.", args[0], members.Items[at].Role, c.Project())
				return nil
			}
			role = string(api.RoleUser)
		}
		if err := c.SetMember(ctx, args[0], api.Role(role)); err != nil {
			return err
		}
		a.printf("%s has the role %s in %s.", args[0], role, c.Project())
		return nil
	})
	roleFlag(add, &role, "", "their `ROLE`: admin, user or viewer (default user, or the one that they have)")
	remove := a.removal("remove USER", "Take a user out of the project", "Take %s out of the project?", "Removed %s.", (*client.Client).RemoveMember)
	cmd := group("member", "Manage who is in the project", list, add, remove)
	cmd.Aliases = []string{"members"}
	return cmd
}

func roleFlag(cmd *cobra.Command, role *string, initial, usage string) {
	*role = initial
	cmd.Flags().Var(funcValue{"ROLE", initial, func(text string) error {
		if *role = strings.ToLower(text); !api.Role(*role).Covers(api.RoleViewer) {
			return errors.New("write admin, user or viewer")
		}
		return nil
	}}, "role", usage)
	_ = cmd.RegisterFlagCompletionFunc("role", choices(string(api.RoleAdmin), string(api.RoleUser), string(api.RoleViewer)))
}
