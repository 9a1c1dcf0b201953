package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
	"github.com/berth-run/berth/internal/shellword"
)

// completionTimeout keeps a server that is away from hanging the shell.
const completionTimeout = 2 * time.Second

// maxCompletions bounds a list of completions.
const maxCompletions = 200

func choices(values ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)
}

// completeFromServer offers what list returns, less what the line already has. Any failure offers nothing.
func (a *app) completeFromServer(cmd *cobra.Command, args []string, prefix string, list func(context.Context, *client.Client) []string) ([]string, cobra.ShellCompDirective) {
	c, err := a.connect()
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	var offered []string
	for _, name := range list(ctx, c) {
		if strings.HasPrefix(name, prefix) && !slices.Contains(args, name) && !slices.Contains(offered, name) {
			offered = append(offered, plain(name))
		}
	}
	return offered, cobra.ShellCompDirectiveNoFileComp
}

// completeRuns offers the names of runs with any of those statuses, or of all runs.
func (a *app) completeRuns(statuses string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		return a.completeFromServer(cmd, args, prefix, func(ctx context.Context, c *client.Client) []string {
			if len(args) > 0 && !strings.Contains(cmd.Use, "RUN...") {
				return nil
			}
			runs, _ := c.Runs(ctx, client.RunFilter{Selector: api.Selector{Status: statuses}, Name: prefix, Limit: maxCompletions})
			return namesOf(runs.Items)
		})
	}
}

func (a *app) completeSweeps(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	return a.completeFromServer(cmd, args, prefix, func(ctx context.Context, c *client.Client) []string {
		if len(args) > 0 {
			return nil
		}
		runs, _ := c.Runs(ctx, client.RunFilter{Name: prefix, Limit: maxCompletions})
		return namesOf(slices.DeleteFunc(runs.Items, func(run api.Run) bool { return run.Sweep == nil }))
	})
}

// completeColumns offers what the results of the sweep on the line can be sorted by.
func (a *app) completeColumns(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	return a.completeFromServer(cmd, nil, prefix, func(ctx context.Context, c *client.Client) []string {
		if len(args) == 0 {
			return nil
		}
		table, _ := c.Results(ctx, client.ResultsQuery{Sweep: args[0]}, 1)
		return slices.DeleteFunc(slices.Concat(table.Keys, table.Params, []string{"index"}), needsQuotes)
	})
}

// completeOutputs offers a run, and after it the next step of its outputs' paths.
func (a *app) completeOutputs(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if len(args) != 1 {
		return a.completeRuns("")(cmd, args, prefix)
	}
	offered, directive := a.completeFromServer(cmd, nil, prefix, func(ctx context.Context, c *client.Client) (paths []string) {
		outputs, _ := c.Outputs(ctx, args[0], prefix[:max(0, strings.LastIndex(prefix, "/"))])
		for _, output := range outputs.Items {
			if rest, ok := strings.CutPrefix(output.Path, prefix); ok {
				paths = append(paths, prefix+strings.SplitAfterN(rest, "/", 2)[0])
			}
		}
		paths = slices.DeleteFunc(slices.Compact(paths), needsQuotes)
		return paths[:min(len(paths), maxCompletions)]
	})
	return offered, directive | cobra.ShellCompDirectiveNoSpace
}

// needsQuotes picks out a job's text that is not offered, since bash's completion expands the words that it is given.
func needsQuotes(text string) bool { return !shellword.IsPlain(text) }

// completeFleets offers a fleet, and after it that fleet's instances.
func (a *app) completeFleets(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	return a.completeFromServer(cmd, args, prefix, func(ctx context.Context, c *client.Client) (names []string) {
		fleets, _ := c.Fleets(ctx)
		for _, fleet := range fleets.Items {
			if len(args) == 0 {
				names = append(names, fleet.Name)
			} else if len(args) == 1 && args[0] == fleet.Name && strings.Contains(cmd.Use, "INSTANCE") {
				for _, instance := range fleet.Instances {
					names = append(names, instance.Name)
				}
			}
		}
		return names
	})
}

func (a *app) completeSecrets(scope func() client.SecretScope) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		return a.completeFromServer(cmd, args, prefix, func(ctx context.Context, c *client.Client) (names []string) {
			if len(args) > 0 {
				return nil
			}
			secrets, _ := c.Secrets(ctx, scope())
			for _, secret := range secrets.Items {
				names = append(names, secret.Name)
			}
			return names
		})
	}
}

func (a *app) completeProjects(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
	config, _ := a.loadConfig()
	for _, entry := range config.Projects {
		names = append(names, plain(entry.Name))
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
