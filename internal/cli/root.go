package cli

import (
	"github.com/spf13/cobra"

	"github.com/berth-run/berth/internal/version"
)

func (a *app) rootCommand() *cobra.Command {
	root := group("berth", "Run GPU jobs on your own machines and on rented ones")
	root.Version = version.String()
	root.SetVersionTemplate("berth {{.Version}}\n")
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetIn(a.Stdin)
	root.SetOut(a.Stdout)
	root.SetErr(a.Stderr)
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return usageError{err} })
	root.PersistentFlags().StringVar(&a.project, "project", "", "the project's `NAME` (default BERTH_PROJECT, or client.yml's default)")
	root.AddCommand(a.validateCommand())
	return root
}
