package cli

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
	"github.com/berth-run/berth/spec"
)

func (a *app) waitCommand() *cobra.Command {
	var asJSON bool
	timeout := spec.Off
	cmd := a.remote("wait RUN...", "Wait for runs to end, and exit with the code of the first that is not done", func(ctx context.Context, c *client.Client, names []string) error {
		runs, err := findRuns(ctx, c, names)
		if err != nil {
			return err
		}
		if err := a.awaitAll(ctx, c, runs, timeout); err != nil {
			return err
		}
		code := pipelineExitCode(runs)
		for _, run := range runs {
			if !asJSON {
				a.printf("%s: %s", run.Name, describeState(run, failedJob(run)))
			}
			if !run.Status.Final() {
				a.notef("%s has not ended after %s, and carries on.", run.Name, timeout)
				code = exitTimedOut
			}
		}
		if asJSON {
			err = printJSON(a, api.List[api.Run]{Items: runs})
		}
		return cmp.Or(err, exitWith(code))
	})
	cmd.ValidArgsFunction = a.completeRuns("")
	cmd.Flags().Var(funcValue{kind: "DURATION", set: func(text string) error {
		var ok bool
		if timeout, ok = parseDuration(text); !ok {
			return errors.New("write it like 90s, 30m or 2d")
		}
		return nil
	}}, "timeout", "give up after this long, with the exit code 124")
	jsonFlag(cmd, &asJSON)
	return cmd
}

// awaitAll brings each run up to its end, or up to how it stands when the time is over.
func (a *app) awaitAll(ctx context.Context, c *client.Client, runs []api.Run, timeout spec.Duration) error {
	waiting, cancel := context.WithCancel(ctx)
	defer cancel()
	if !timeout.IsOff() {
		defer time.AfterFunc(timeout.Std(), cancel).Stop()
	}
	for i, run := range runs {
		latest, err := a.awaitEnd(waiting, c, run)
		if waiting.Err() != nil {
			latest, err = c.Run(ctx, run.ID)
		}
		if err != nil {
			return err
		}
		runs[i] = latest
	}
	return nil
}

// awaitEnd returns a run once it is final.
func (a *app) awaitEnd(ctx context.Context, c *client.Client, run api.Run) (api.Run, error) {
	watcher := c.WatchRun(run.ID)
	watcher.OnOutage = a.noteOutage
	var err error
	for err == nil && !run.Status.Final() {
		run, err = watcher.Next(ctx)
	}
	return run, err
}
