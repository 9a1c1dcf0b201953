package cli

import (
	"context"
	"regexp"

	"github.com/spf13/cobra"

	"github.com/berth-run/berth/internal/client"
	"github.com/berth-run/berth/internal/client/pack"
	"github.com/berth-run/berth/internal/client/unpack"
)

// pathInJob is RUN:PATH. A run's name has two letters at least, so C:\ is not one.
var pathInJob = regexp.MustCompile(`(?s)^([a-z0-9][a-z0-9_-]+):(.*)$`)

func (a *app) cpCommand() *cobra.Command {
	var job client.JobAddress
	cmd := command("cp SOURCE DESTINATION", "Copy a file or folder to or from a running job", func(ctx context.Context, args []string) error {
		from, to := pathInJob.FindStringSubmatch(args[0]), pathInJob.FindStringSubmatch(args[1])
		switch {
		case from != nil && to == nil:
			job.Run = from[1]
			return a.copy(ctx, job, func(link *client.Link) (unpack.Summary, error) { return link.CopyOut(from[2], args[1]) })
		case from == nil && to != nil:
			job.Run = to[1]
			return a.copy(ctx, job, func(link *client.Link) (unpack.Summary, error) { return link.CopyIn(args[0], to[2]) })
		}
		return usagef("write exactly one of the two as RUN:PATH; a local name with a colon in it starts with ./")
	})
	cmd.Long = "Copy a file or folder to or from a running job. RUN:PATH starts from the job's working folder.\n\n" +
		"As with cp -r, it goes inside a DESTINATION that is a folder, and otherwise gets that name. The job needs tar."
	cmd.Example = "  berth cp train:logs .\n  berth cp fix.py train:src/\n  berth cp train:/tmp/trace.json rank-1.json --job 1"
	cmd.ValidArgsFunction = nil // the shell's own, for local paths
	jobFlags(cmd, &job)
	cmd.Flags().BoolP("recursive", "r", true, "")
	_ = cmd.Flags().MarkHidden("recursive") // it is taken, out of habit, and has no effect
	return cmd
}

func (a *app) copy(ctx context.Context, job client.JobAddress, transfer func(*client.Link) (unpack.Summary, error)) error {
	c, err := a.connect()
	if err != nil {
		return err
	}
	link, err := enter(ctx, c, job)
	if err != nil {
		return err
	}
	defer func() { _ = link.Close() }()
	copied, err := transfer(link)
	for _, warning := range copied.Warnings {
		a.warn(warning)
	}
	if err == nil {
		a.printf("Copied %s (%s).", plural(copied.Files, "file"), pack.FormatSize(copied.Bytes))
	}
	return err
}
