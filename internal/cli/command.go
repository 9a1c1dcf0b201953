package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-run/berth/internal/client"
)

// command makes a command whose arguments are checked against its usage line, in which NAME is required,
// [NAME] is optional, NAME... repeats, and flags and their values are skipped.
func command(use, short string, run func(ctx context.Context, args []string) error) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Args: checkArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error { return run(cmd.Context(), args) },
	}
}

func checkArgs(cmd *cobra.Command, args []string) error {
	var names []string
	words := strings.Fields(cmd.Use)[1:]
	for i, word := range words {
		if !strings.HasPrefix(word, "-") && (i == 0 || !strings.HasPrefix(words[i-1], "-")) {
			names = append(names, word)
		}
	}
	if len(args) < len(names) && !strings.HasPrefix(names[len(args)], "[") {
		return usagef("%s is missing: %s", strings.TrimSuffix(names[len(args)], "..."), usageLine(cmd))
	}
	if len(args) > len(names) && !strings.Contains(cmd.Use, "...") {
		return usagef("unexpected argument %q: %s", args[len(names)], usageLine(cmd))
	}
	if i := slices.Index(args, ""); i >= 0 && !strings.Contains(names[min(i, len(names)-1)], "VALUE") {
		return usagef("an argument is empty: %s", usageLine(cmd))
	}
	return nil
}

func usageLine(cmd *cobra.Command) string { return strings.TrimSuffix(cmd.UseLine(), " [flags]") }

// group makes a command that holds others. If the first is `list`, it is also what the bare command does.
func group(name, short string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: name, Short: short, Args: unknownCommand, SuggestionsMinimumDistance: 2,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	if len(children) > 0 && children[0].Name() == "list" {
		cmd.RunE = children[0].RunE
		cmd.Flags().AddFlagSet(children[0].Flags())
		children[0].Aliases = append(children[0].Aliases, "ls")
	}
	cmd.AddCommand(children...)
	return cmd
}

func unknownCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if nearest := cmd.SuggestionsFor(args[0]); len(nearest) > 0 {
		return usagef("unknown command %q; did you mean `%s %s`?", args[0], cmd.CommandPath(), nearest[0])
	}
	return usagef("unknown command %q", args[0])
}

// connect finds the server. It makes no request.
func (a *app) connect() (*client.Client, error) {
	entry, err := client.Locate(a.project, a.getenv)
	if err != nil {
		return nil, err
	}
	return client.New(entry, a.Transport), nil
}

// remote makes a command that needs the server.
func (a *app) remote(use, short string, run func(ctx context.Context, c *client.Client, args []string) error) *cobra.Command {
	return command(use, short, func(ctx context.Context, args []string) error {
		c, err := a.connect()
		if err != nil {
			return err
		}
		return run(ctx, c, args)
	})
}

// removal makes a command that asks, and then removes what its one argument names.
func (a *app) removal(use, short, question, done string, remove func(*client.Client, context.Context, string) error) *cobra.Command {
	var yes bool
	cmd := a.remote(use, short, func(ctx context.Context, c *client.Client, args []string) error {
		if err := a.confirm(ctx, yes, fmt.Sprintf(question, args[0])); err != nil {
			return err
		}
		if err := remove(c, ctx, args[0]); err != nil {
			return err
		}
		a.printf(done, args[0])
		return nil
	})
	yesFlag(cmd, &yes)
	return cmd
}
