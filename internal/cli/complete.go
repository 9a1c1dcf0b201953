package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth-run/berth/internal/client"
)

// completionTimeout keeps a server that is away from hanging the shell.
const completionTimeout = 2 * time.Second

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
		return a.completeFromServer(cmd, args, prefix, func(ctx context.Context, c *client.Client) (names []string) {
			if len(args) > 0 && !strings.Contains(cmd.Use, "RUN...") {
				return nil
			}
			runs, _ := c.Runs(ctx, client.RunFilter{Status: statuses, Name: prefix, Limit: 200})
			for _, run := range runs.Items {
				names = append(names, run.Name)
			}
			return names
		})
	}
}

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

func (a *app) completeSecrets(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	return a.completeFromServer(cmd, args, prefix, func(ctx context.Context, c *client.Client) (names []string) {
		if len(args) > 0 {
			return nil
		}
		secrets, _ := c.Secrets(ctx)
		for _, secret := range secrets.Items {
			names = append(names, secret.Name)
		}
		return names
	})
}

func (a *app) completeProjects(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
	config, _ := a.loadConfig()
	for _, entry := range config.Projects {
		names = append(names, plain(entry.Name))
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
