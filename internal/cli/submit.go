package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-run/berth/spec"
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
		a.checkCommand(words, o.overrides.list())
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

// checkCommand warns of the slips that would otherwise show only when the task's turn has come.
func (a *app) checkCommand(words []string, flags []spec.Override) {
	if strings.Contains(words[0], " ") && !filepath.IsAbs(words[0]) {
		a.warn(fmt.Sprintf("%q is taken as the name of one program; leave out the quotes, or put sh -c before it", words[0]))
	}
	if slices.ContainsFunc(flags, func(f spec.Override) bool { return f.Path == "files" || f.Path == "repos" || f.Path == "image" }) {
		return
	}
	for _, word := range words {
		info, err := os.Stat(word)
		if err == nil && info.Mode().IsRegular() && filepath.IsLocal(word) && !slices.Contains(flags, spec.Override{Path: "outputs", Value: word}) {
			a.warn(word + " is not sent, and the job starts in an empty folder; add --files " + word + ", or -P . for the whole folder")
			return
		}
	}
}
