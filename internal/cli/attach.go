package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
	"github.com/berth-run/berth/internal/sleep"
	"github.com/berth-run/berth/spec"
)

const defaultBind = "127.0.0.1"

type attachOptions struct {
	logs  bool
	bind  string
	ports []spec.Port
	job   client.JobAddress
}

func (a *app) attachCommand() *cobra.Command {
	var o attachOptions
	cmd := a.remote("attach RUN", "Forward a run's ports, and let ssh and editors into it", func(ctx context.Context, c *client.Client, args []string) error {
		return a.attach(ctx, c, args[0], o)
	})
	cmd.Long = "Wait for a run's job, forward its ports to this machine, and write an entry for ssh.\n\n" +
		"It reconnects through retries and restarts of berthd, until the run ends. Ctrl-C detaches, and leaves the run alone."
	cmd.ValidArgsFunction = a.completeRuns("active")
	cmd.Flags().BoolVar(&o.logs, "logs", false, "also print the job's output")
	cmd.Flags().StringVar(&o.bind, "host", defaultBind, "the local `ADDRESS` that forwarded ports listen on")
	cmd.Flags().VarP(funcValue{kind: "[LOCAL:]PORT", set: o.addPort}, "port", "p", "forward another port, or one of the run's to another local port (repeatable)")
	cmd.Flags().String("ssh-identity", "", "")
	_ = cmd.Flags().MarkDeprecated("ssh-identity", "no key is needed, since your token lets you in")
	jobFlags(cmd, &o.job)
	return cmd
}

// addPort reads a port with the grammar of configurations.
func (o *attachOptions) addPort(text string) error {
	config, _, err := spec.Parse("", []byte(anyTask), spec.Override{Path: "ports", Value: text})
	if err != nil || len(config.Run.Ports) == 0 {
		return errors.New("write the job's port, such as 8888, or LOCAL:PORT, where LOCAL is a number or *")
	}
	o.ports = append(o.ports, config.Run.Ports...)
	return nil
}

func (a *app) attach(ctx context.Context, c *client.Client, name string, o attachOptions) error {
	run, err := c.Run(ctx, name)
	if err != nil {
		return err
	}
	if err := needPoint(run, "attach"); err != nil {
		return err
	}
	config := configOf(run)
	switch {
	case run.Status.Final() && !o.logs:
		return fmt.Errorf("%s is %s; its output is in `berth logs %[1]s`", run.Name, describeState(run, failedJob(run)))
	case o.job.Rank >= config.NodeCount():
		return fmt.Errorf("%s has %s, so there is no job %d", run.Name, plural(config.NodeCount(), "node"), o.job.Rank)
	case len(run.Jobs) > 0 && o.job.Replica != anyReplica && !slices.ContainsFunc(run.Jobs, func(job api.Job) bool { return job.Replica == o.job.Replica }):
		return fmt.Errorf("%s has no replica %d; `berth run get %[1]s` lists its jobs", run.Name, o.job.Replica)
	}
	following, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	at := &attachment{app: a, client: c, options: o, config: config, wantsSSH: true, onRefusal: fail}
	defer at.close()
	f := &follower{
		app: a, client: c, run: run, rank: o.job.Rank, replica: o.job.Replica,
		start: client.LogCursor{Tail: recentLog}, withoutLog: !o.logs, whileRunning: at.hold,
	}
	if run.Status.Final() { // there is nothing to connect to, and no newer output to get to
		f.start = client.LogCursor{}
	}
	if err = f.follow(following); following.Err() != nil {
		return context.Cause(following)
	}
	if err == nil && o.logs {
		a.showFailure(ctx, c, f.run, f.rank)
	}
	return cmp.Or(err, exitWith(runExitCode(f.run)))
}

// connectWhileFollowing is apply's part of attaching. It leaves alone a run that has nothing to connect to.
func (f *follower) connectWhileFollowing() (done func()) {
	at := &attachment{
		app: f.app, client: f.client, options: attachOptions{bind: defaultBind}, config: configOf(f.run),
		onRefusal: func(err error) { f.warn("not connected to the job: " + err.Error()) },
	}
	at.wantsSSH = at.config.Type == spec.TypeDevEnvironment
	if at.wantsSSH || len(at.ports(0)) > 0 {
		f.whileRunning = at.hold
	}
	return at.close
}

// configOf reads as much of a run's configuration as this client understands.
func configOf(run api.Run) (config spec.Run) {
	_ = json.Unmarshal(run.Config, &config)
	return config
}

// attachment keeps this machine connected to whichever job of a run is running.
type attachment struct {
	*app
	client    *client.Client
	options   attachOptions
	config    spec.Run
	wantsSSH  bool
	onRefusal func(error)

	// mu guards the rest, and is locked for as long as a job is connected.
	mu sync.Mutex
	// chosen keeps a local port that was picked freely the same from one attempt to the next.
	chosen map[spec.Port]int
	// temporary are the SSH entries that end with the attachment.
	temporary []string
}

// hold stays connected to a job until ctx ends.
func (at *attachment) hold(ctx context.Context, run api.Run, job api.Job) {
	at.mu.Lock()
	defer at.mu.Unlock()
	address := client.JobAddress{Run: run.ID, Replica: job.Replica, Rank: job.Rank}
	forwarder := &client.Forwarder{OnFailure: at.failureNoter(run)}
	for first := true; ctx.Err() == nil; first = false {
		link, err := at.client.EnterWhenUp(ctx, address)
		if err != nil {
			if ctx.Err() == nil && client.Status(err) != http.StatusConflict { // a conflict is the job's end, which the follower tells of
				at.onRefusal(err)
			}
			return
		}
		forwarder.Use(link)
		if first {
			defer at.listen(ctx, run, job, link, forwarder)()
			at.offerSSH(run, job, link)
		}
		_ = link.Wait()
		forwarder.Use(nil)
		_ = sleep.For(ctx, 200*time.Millisecond) // the loop checks ctx
	}
}

// close waits for hold, whose context must have ended.
func (at *attachment) close() {
	at.mu.Lock()
	defer at.mu.Unlock()
	if folder, err := at.sshFolder(); err == nil {
		for _, host := range at.temporary {
			folder.Remove(host)
		}
	}
}
