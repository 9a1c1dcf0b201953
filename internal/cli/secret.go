package cli

import (
	"context"
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
)

const (
	// maxHiddenInput is more than the server takes in a secret, so that it is the one to refuse.
	maxHiddenInput = 48 << 10
	// maxTypedLine is where x/term stops taking keys.
	maxTypedLine = 4096
)

func (a *app) secretCommand() *cobra.Command {
	var personal bool
	scope := func() client.SecretScope {
		if personal {
			return client.PersonalSecrets
		}
		return client.ProjectSecrets
	}
	list := view(a, "list", "List secrets, without their values",
		func(ctx context.Context, c *client.Client, _ []string) (api.List[api.Secret], error) {
			return c.Secrets(ctx, scope())
		},
		func(p *page, secrets api.List[api.Secret]) { drawSecrets(p, personal, secrets.Items...) })
	get := view(a, "get NAME", "Show who set a secret and when; values are never shown",
		func(ctx context.Context, c *client.Client, args []string) (api.Secret, error) {
			return c.Secret(ctx, scope(), args[0])
		},
		func(p *page, secret api.Secret) { drawSecrets(p, personal, secret) })
	set := a.remote("set NAME [VALUE]", "Set a secret, from a hidden prompt or stdin if no value is given",
		func(ctx context.Context, c *client.Client, args []string) error {
			return a.setSecret(ctx, c, scope(), args)
		})
	remove := a.removal("delete NAME", "Delete a secret", "Delete the secret %s?", "Deleted the secret %s.",
		func(c *client.Client, ctx context.Context, name string) error {
			return c.DeleteSecret(ctx, scope(), name)
		})
	for _, cmd := range []*cobra.Command{get, set, remove} {
		cmd.ValidArgsFunction = a.completeSecrets(scope)
	}
	cmd := group("secret", "Manage the project's secrets, or your own", list, get, set, remove)
	cmd.PersistentFlags().BoolVar(&personal, "personal", false, "your own secrets, which only your runs read, ahead of the project's")
	cmd.Aliases = []string{"secrets"}
	return cmd
}

func drawSecrets(p *page, personal bool, secrets ...api.Secret) {
	t := newTable("NAME", "SET BY", "SET", "WARNING")
	for _, secret := range secrets {
		t.add(secret.Name, secret.UpdatedBy, ago(secret.UpdatedAt, p.now), secret.Warning)
	}
	p.tableOr(t, "No secrets. Add one with `berth secret set "+onlyIf(personal, "--personal ")+"NAME`.")
}

func (a *app) setSecret(ctx context.Context, c *client.Client, scope client.SecretScope, args []string) (err error) {
	name, value := args[0], args[len(args)-1]
	if strings.Contains(name, "=") { // keep the value out of the URL and the error
		return usagef("write the name and the value apart, without an equals sign: berth secret set NAME VALUE")
	}
	if len(args) == 1 {
		if value, err = a.readHidden(ctx, "Value of "+name+":"); err != nil {
			return err
		}
	}
	switch {
	case value == "":
		return errors.New("the value is empty, so nothing was set; give it as an argument or on stdin")
	case !utf8.ValidString(value):
		return errors.New("the value is not text, and would be damaged; encode it first, such as with base64")
	}
	set, err := c.SetSecret(ctx, scope, name, value)
	if err != nil {
		return err
	}
	if set.Warning != "" {
		a.warn(name + ": " + set.Warning)
	}
	a.printf("Set %[1]s. Refer to it as ${{ secrets.%[1]s }}.", name)
	return nil
}

// readHidden reads a line from a terminal without showing it, or else all of stdin. A lone line loses its line end.
func (a *app) readHidden(ctx context.Context, prompt string) (string, error) {
	fd, ok := terminal(a.Stdin)
	if !ok {
		data, err := await(ctx, func() ([]byte, error) { return io.ReadAll(io.LimitReader(a.Stdin, maxHiddenInput)) })
		if line, rest, _ := strings.Cut(string(data), "\n"); rest == "" {
			return strings.TrimSuffix(line, "\r"), err
		}
		return string(data), err
	}
	state, err := term.MakeRaw(fd) // before the prompt, so that not even a quick paste is echoed
	if err != nil {
		return "", err
	}
	defer func() { _ = term.Restore(fd, state) }()
	line, err := await(ctx, func() (string, error) {
		return term.NewTerminal(struct {
			io.Reader
			io.Writer
		}{a.Stdin, a.Stderr}, "").ReadPassword(plain(prompt) + " ")
	})
	switch {
	case errors.Is(err, io.EOF): // Ctrl-C or Ctrl-D
		a.writeStderr("\r\n")
		return "", exitCode(exitInterrupted)
	case utf8.RuneCountInString(line) >= maxTypedLine:
		return "", errors.New("that is too long to type, and was cut short; give it on stdin, as in `< FILE`")
	}
	return line, err
}
