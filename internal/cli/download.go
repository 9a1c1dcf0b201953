package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
	"github.com/berth-run/berth/internal/client/pack"
	"github.com/berth-run/berth/internal/client/unpack"
)

type downloadOptions struct {
	// under is the path that was asked for, and is empty for all.
	under, dir        string
	yes, list, asJSON bool
}

func (a *app) downloadCommand() *cobra.Command {
	var o downloadOptions
	cmd := a.remote("download RUN [PATH]", "Fetch the files that a run has kept", func(ctx context.Context, c *client.Client, args []string) error {
		if len(args) > 1 && path.Clean(args[1]) != "." {
			o.under = path.Clean(args[1])
		}
		if o.asJSON && !o.list {
			return usagef("--json goes with --list")
		}
		run, err := c.Run(ctx, args[0])
		if err != nil {
			return err
		}
		return a.download(ctx, c, run, o)
	})
	cmd.Long = "Fetch the files that a run has kept, or those at or under PATH. They keep their paths from the job's working folder.\n" +
		"A sweep's are under each point's index."
	cmd.Example = "  berth download train\n  berth download train model/ -o results\n  berth download train --list"
	cmd.ValidArgsFunction = a.completeOutputs
	cmd.Flags().StringVarP(&o.dir, "output-dir", "o", "", "write into this `DIR`, replacing files of the same names (default the current folder, asking first)")
	_ = cmd.MarkFlagDirname("output-dir")
	cmd.Flags().BoolVarP(&o.list, "list", "l", false, "only list the files")
	yesFlag(cmd, &o.yes)
	jsonFlag(cmd, &o.asJSON)
	return cmd
}

func (a *app) download(ctx context.Context, c *client.Client, run api.Run, o downloadOptions) error {
	outputs, err := c.Outputs(ctx, run.ID, o.under)
	if err != nil {
		return err
	}
	switch {
	case o.asJSON:
		err = printJSON(a, outputs)
	case len(outputs.Items) == 0 && o.under != "":
		return fmt.Errorf("%s has kept nothing at %q; `berth download %[1]s --list` shows what it has", run.Name, o.under)
	case len(outputs.Items) == 0:
		return fmt.Errorf("%s has kept no files: %s", run.Name, whyNoOutputs(run))
	case o.list:
		err = a.listOutputs(outputs.Items)
	default:
		err = a.fetchOutputs(ctx, c, run, outputs.Items, o)
	}
	switch {
	case err != nil:
		return err
	case run.OutputsError != "":
		return fmt.Errorf("not all of %s's outputs were collected: %s", run.Name, run.OutputsError)
	case !run.Status.Final():
		a.warn(run.Name + " has not ended, so there may be more to come")
	}
	return nil
}

func whyNoOutputs(run api.Run) string {
	switch {
	case run.OutputsError != "":
		return run.OutputsError
	case len(configOf(run).Outputs) == 0:
		return "its configuration lists no `outputs`"
	case !run.Status.Final():
		return "they are collected when a job ends. Wait for that with `berth wait`, or copy from a running job with `berth cp`"
	}
	return "no job wrote any of its `outputs`; see `berth logs -d " + run.Name + "`"
}

func (a *app) listOutputs(outputs []api.Output) error {
	t, p := newTable("SIZE", "PATH"), a.newPage()
	for _, output := range outputs {
		t.addVerbatim(pack.FormatSize(output.Size), output.Path)
	}
	p.table(t)
	return a.show(p)
}

func (a *app) fetchOutputs(ctx context.Context, c *client.Client, run api.Run, outputs []api.Output, o downloadOptions) error {
	if o.dir == "" {
		if err := a.confirmReplacing(ctx, outputs, o.yes); err != nil {
			return err
		}
	}
	archive, err := c.OpenOutputs(ctx, run.ID, o.under)
	if err != nil {
		return err
	}
	defer func() { _ = archive.Close() }()
	progress := a.progress("Downloading", sizeOf(outputs))
	got, err := unpack.Into(cmp.Or(o.dir, "."), io.TeeReader(archive, ignoreErrors{progress}))
	_ = progress.Close()
	for _, warning := range got.Warnings {
		a.warn(warning)
	}
	if err == nil && got.Files+len(got.Warnings) < len(outputs) {
		err = unpack.ErrCut
	}
	if err != nil {
		return fmt.Errorf("the download failed, with %d of %s written: %w", got.Files, plural(len(outputs), "file"), err)
	}
	a.printf("Downloaded %s (%s) into %s.", plural(got.Files, "file"), pack.FormatSize(got.Bytes), cmp.Or(o.dir, "the current folder"))
	return nil
}

func sizeOf(outputs []api.Output) (size int64) {
	for _, output := range outputs {
		size += output.Size
	}
	return size
}

// confirmReplacing keeps a job's copy of the code, or an older model, from silently replacing the user's own.
func (a *app) confirmReplacing(ctx context.Context, outputs []api.Output, yes bool) error {
	var existing []string
	for _, output := range outputs {
		if _, err := os.Lstat(filepath.FromSlash(output.Path)); err == nil {
			existing = append(existing, plain(output.Path))
		}
	}
	return a.confirm(ctx, yes || len(existing) == 0, "Replace "+brief(existing, 5)+" in the current folder?")
}

// ignoreErrors drops a progress bar's error that a tar, with its headers, is longer than its files.
type ignoreErrors struct{ io.Writer }

func (w ignoreErrors) Write(data []byte) (int, error) {
	_, _ = w.Writer.Write(data)
	return len(data), nil
}
