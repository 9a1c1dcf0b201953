package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/berth-run/berth/spec"
)

func (a *app) validateCommand() *cobra.Command {
	var file string
	var asJSON bool
	cmd := command("validate -f FILE", "Check a configuration and print its canonical form", func(ctx context.Context, _ []string) error {
		src, err := a.readSource(ctx, file)
		if err != nil {
			return err
		}
		configs, err := a.parse(src, spec.Profile{})
		if err != nil {
			return err
		}
		if len(configs) > 1 {
			return printJSON(a, configs)
		}
		return printJSON(a, configs[0])
	})
	cmd.Long = "Check a configuration and print its canonical form, or every error with its line and column.\n" +
		"A pipeline's is a list, and a Slurm batch script's is the task that it becomes.\n" +
		"This needs no server, and reads none of the files or variables that the configuration names."
	fileFlag(cmd, &file)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON, which the canonical form always is")
	return cmd
}
