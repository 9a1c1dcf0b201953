package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
)

// bareEnvironment is what shell's flags apply to. Its inactivity_duration frees the room of a client that has gone.
const bareEnvironment = `{"type": "dev-environment", "inactivity_duration": "5m", "stop_duration": "10s",
	"retry": {"on_events": ["no-capacity"], "duration": "off"}}`

// uninterruptedTimeout is how long a request may take that Ctrl-C must not cut short.
const uninterruptedTimeout = 15 * time.Second

// errEnterable ends the wait for a shell's job.
var errEnterable = errors.New("the job is running")

func (a *app) shellCommand() *cobra.Command {
	var o overrides
	cmd := a.remote("shell", "Wait for room, and open a shell there", func(ctx context.Context, c *client.Client, _ []string) error {
		run, err := a.submitShell(ctx, c, &o)
		if err != nil {
			return err
		}
		defer a.stopShell(ctx, c, run)
		if err := a.awaitJob(ctx, c, run); err != nil {
			return err
		}
		return a.exec(ctx, c, execOptions{job: client.JobAddress{Run: run.ID, Replica: anyReplica}}, nil)
	})
	cmd.Long = "Wait for room without limit, and open a shell there. berth exits with the shell's code.\n\n" +
		"The room is freed when the shell ends, when Ctrl-C ends the wait, or when nobody has been connected for 5 minutes."
	cmd.Example = "  berth shell --gpu 1\n  berth shell --gpu H100:2 --image ubuntu:24.04 -P ."
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 && cmd.ArgsLenAtDash() != 0 {
			return usagef("unexpected argument %q; shell starts a new run, and `berth exec %s` opens a shell in one that is running", args[0], args[0])
		}
		return checkArgs(cmd, args)
	}
	cmd.Flags().SortFlags = false
	o.register(cmd, containerFlags)
	o.register(cmd, slices.DeleteFunc(slices.Clone(applyFlags), func(f keyFlag) bool { return f.key == "ports" || f.name == "retry" }))
	o.register(cmd, offerFlags)
	o.registerProfile(cmd)
	return cmd
}

func (a *app) submitShell(ctx context.Context, c *client.Client, o *overrides) (api.Run, error) {
	configs, err := a.configure(source{dir: ".", text: []byte(bareEnvironment)}, o)
	if err != nil {
		return api.Run{}, err
	}
	submission, err := client.Resolve(ctx, configs[0], a.local(c, ".", nil))
	if err != nil {
		return api.Run{}, err
	}
	defer submission.Close()
	for _, warning := range submission.Warnings {
		a.warn(warning)
	}
	if err := c.Upload(ctx, submission, a.progress); err != nil {
		return api.Run{}, err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), uninterruptedTimeout) // only a run that is known can be stopped
	defer cancel()
	return c.Submit(ctx, submission.Config, rand.Text())
}

// awaitJob says why a run waits, and returns once its job can be entered.
func (a *app) awaitJob(ctx context.Context, c *client.Client, run api.Run) error {
	waiting, end := context.WithCancelCause(ctx)
	defer end(nil)
	f := &follower{
		app: a, client: c, run: run, replica: anyReplica, withoutLog: true,
		whileRunning: func(context.Context, api.Run, api.Job) { end(errEnterable) },
	}
	switch err := f.follow(waiting); {
	case errors.Is(context.Cause(waiting), errEnterable):
		return nil
	case err != nil:
		return err
	}
	return fmt.Errorf("%s ended before a shell could be opened; see `berth logs %[1]s`", run.Name)
}

func (a *app) stopShell(ctx context.Context, c *client.Client, run api.Run) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), uninterruptedTimeout)
	defer cancel()
	if err := c.Stop(ctx, run.ID, false); err != nil {
		a.warn(fmt.Sprintf("%s was not stopped, and will end 5 minutes after its last use: %v", run.Name, err))
	}
}
