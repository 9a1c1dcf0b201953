package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"
)

// bareTask is what submit's flags apply to.
const bareTask = `{"type": "task", "commands": ["${{ run.args }}"], "retry": {"on_events": ["no-capacity", "interruption"], "duration": "off"}}`

// containerFlags stand in for the keys that a file would have, in submit and shell.
var containerFlags = []keyFlag{
	{name: "image", key: "image", kind: "IMAGE", usage: "the container image (default none: it runs directly on the host)"},
	{name: "files", key: "files", kind: "LOCAL[:PATH]", local: true, usage: "send this file or folder (repeatable)"},
	{name: "output", key: "outputs", kind: "PATH", usage: "keep this file or folder, for berth download (repeatable)"},
}

var nodesFlag = keyFlag{name: "nodes", key: "nodes", kind: "N", usage: "run it on this many machines at once"}

func (a *app) submitCommand() *cobra.Command {
	o := applyOptions{unasked: true}
	cmd := command("submit [FLAGS] -- COMMAND...", "Run a command as a task, with no file", func(ctx context.Context, words []string) error {
		o.yes = true
		return a.applySource(ctx, &o, source{dir: ".", text: []byte(bareTask)}, words)
	})
	cmd.Long = "Run a command as a task, with no file and no question. It waits for room without limit.\n\n" +
		"Like apply, submit stays attached unless -d is given. The command's words arrive as they are, so give pipes and variables to a shell."
	cmd.Example = "  berth submit --gpu 1 --files train.py --output model/ -- python train.py\n" +
		"  berth submit -d --image ubuntu:24.04 -- sh -c 'nproc > cores'"
	cmd.DisableFlagsInUseLine = true
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) == 0:
			return usagef("COMMAND is missing: %s", usageLine(cmd))
		case cmd.ArgsLenAtDash() == 0:
			return nil
		case cmd.Flags().Changed("retry") && slices.Contains(retryChoices, args[0]):
			return usagef("write --retry=%s, with an equals sign", args[0])
		}
		return usagef("unexpected argument %q; the command goes after --, and a file goes to `berth apply -f`", args[0])
	}
	o.overrides.register(cmd, append(slices.Clone(containerFlags), nodesFlag))
	o.register(cmd)
	_ = cmd.Flags().MarkHidden("yes") // it is taken, out of habit, and has no effect
	return cmd
}
