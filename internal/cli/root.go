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
	root.SetFlagErrorFunc(flagError)
	root.PersistentFlags().StringVar(&a.project, "project", "", "the project's `NAME` (default BERTH_PROJECT, or client.yml's default)")
	_ = root.RegisterFlagCompletionFunc("project", a.completeProjects)
	addSection(root, "Starting runs:", a.applyCommand(), a.submitCommand(), a.rerunCommand(), a.validateCommand())
	addSection(root, "Following runs:", a.psCommand(), a.logsCommand(), a.waitCommand(), a.whyCommand(), a.queueCommand(), a.runCommand(),
		a.eventCommand(), a.metricsCommand(), a.resultsCommand(), a.downloadCommand())
	addSection(root, "Changing runs:", a.priorityCommand(), a.holdCommand(), a.releaseCommand(), a.retryCommand(), a.scaleCommand(),
		a.restartCommand(), a.stopCommand(), a.deleteCommand())
	addSection(root, "Inside a job:", a.shellCommand(), a.attachCommand(), a.execCommand(), a.cpCommand(), a.tunnelCommand())
	addSection(root, "Machines:", a.fleetCommand(), a.volumeCommand(), a.offerCommand(), a.costCommand())
	addSection(root, "Sharing:", a.policyCommand(), a.shareCommand(), a.budgetCommand(), a.poolCommand())
	addSection(root, "Team:", a.secretCommand(), a.projectCommand(), a.userCommand(), a.whoamiCommand(), a.signinCommand(),
		a.auditCommand(), a.temporalCommand())
	return root
}

// addSection adds commands that help lists under one title.
func addSection(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
	}
	root.AddCommand(commands...)
}
