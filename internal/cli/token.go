package cli

import (
	"cmp"
	"context"
	"errors"
	"math"

	"github.com/spf13/cobra"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
)

func (a *app) tokenCommand() *cobra.Command {
	var user string
	// asUser calls the server for --user, or else for the caller.
	asUser := func(ctx context.Context, c *client.Client) (string, error) {
		if user != "" {
			return user, nil
		}
		me, err := c.Whoami(ctx)
		return me.User, err
	}
	list := view(a, "list", "List tokens, without their values",
		func(ctx context.Context, c *client.Client, _ []string) (api.List[api.Token], error) {
			owner, err := asUser(ctx, c)
			if err != nil {
				return api.List[api.Token]{}, err
			}
			return c.Tokens(ctx, owner)
		}, drawTokens)
	cmd := group("token", "Manage your tokens, or as a server admin anyone's", list, a.tokenCreateCommand(asUser), a.tokenRevokeCommand(asUser))
	cmd.Aliases = []string{"tokens"}
	cmd.PersistentFlags().StringVar(&user, "user", "", "the `NAME` of the tokens' user (default you)")
	return cmd
}

func (a *app) tokenRevokeCommand(asUser func(context.Context, *client.Client) (string, error)) *cobra.Command {
	var yes bool
	cmd := a.remote("revoke ID", "Revoke a token", func(ctx context.Context, c *client.Client, args []string) error {
		owner, err := asUser(ctx, c)
		if err != nil {
			return err
		}
		tokens, err := c.Tokens(ctx, owner)
		if err != nil {
			return err
		}
		if len(tokens.Items) == 1 && tokens.Items[0].ID == args[0] {
			a.notef("This is the last token of %s, who cannot sign in without it until a server admin makes another.", owner)
		}
		if err := a.confirm(ctx, yes, "Revoke the token "+args[0]+"?"); err != nil {
			return err
		}
		if err := c.RevokeToken(ctx, owner, args[0]); err != nil {
			return err
		}
		a.printf("Revoked the token %s.", args[0])
		return nil
	})
	yesFlag(cmd, &yes)
	return cmd
}

func (a *app) tokenCreateCommand(asUser func(context.Context, *client.Client) (string, error)) *cobra.Command {
	var request api.TokenRequest
	cmd := view(a, "create [NAME]", "Create a token and print it, once",
		func(ctx context.Context, c *client.Client, args []string) (api.Token, error) {
			owner, err := asUser(ctx, c)
			if err != nil {
				return api.Token{}, err
			}
			request.Name = nameArgument(args, "")
			return c.CreateToken(ctx, owner, request)
		},
		func(p *page, token api.Token) {
			p.linef("%s", token.Token)
			p.notef("This token is shown only once. Its ID is %s.", token.ID)
			if token.CutShort(request) {
				p.notef("It expires on %s, as the token that made it does. A server admin can make one that lasts longer.", clock(token.ExpiresAt))
			}
		})
	cmd.Flags().Var(funcValue{kind: "DURATION", set: func(text string) error {
		lifetime, ok := parseDuration(text)
		if !ok || lifetime == 0 {
			return errors.New("write a duration, such as 12h or 90d")
		}
		if !lifetime.IsOff() {
			request.ExpiresIn = int64(math.Ceil(lifetime.Std().Seconds()))
		}
		return nil
	}}, "expires-in", "how long it lasts, such as 90d (default for ever, or as long as the token in use)")
	return cmd
}

func drawTokens(p *page, tokens api.List[api.Token]) {
	t := newTable("ID", "NAME", "CREATED", "LAST USED", "EXPIRES")
	for _, token := range tokens.Items {
		t.add(token.ID, token.Name, ago(token.CreatedAt, p.now), cmp.Or(ago(token.UsedAt, p.now), "never"), cmp.Or(clock(token.ExpiresAt), "never"))
	}
	p.tableOr(t, "No tokens.")
}
