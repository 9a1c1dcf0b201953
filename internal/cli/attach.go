package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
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

func jobFlags(cmd *cobra.Command, job *client.JobAddress) {
	job.Replica = anyReplica
	countFlag(cmd, &job.Rank, 0, "job", "", "the node's rank (default 0)")
	countFlag(cmd, &job.Replica, 0, "replica", "", "a service's replica (default a live one)")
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
	if code := runExitCode(f.run); err == nil && code != 0 {
		return exitCode(code)
	}
	return err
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

	// turn is held for as long as a job is, and guards the rest.
	turn sync.Mutex
	// chosen keeps a local port that was picked freely the same from one attempt to the next.
	chosen map[spec.Port]int
	// passing are the SSH entries that end with the attachment.
	passing []string
}

// hold stays connected to a job until ctx ends.
func (at *attachment) hold(ctx context.Context, run api.Run, job api.Job) {
	at.turn.Lock()
	defer at.turn.Unlock()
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
		select {
		case <-ctx.Done():
		case <-time.After(200 * time.Millisecond):
		}
	}
}

// close waits for hold, whose context must have ended.
func (at *attachment) close() {
	at.turn.Lock()
	defer at.turn.Unlock()
	if folder, err := at.sshFolder(); err == nil {
		for _, host := range at.passing {
			folder.Remove(host)
		}
	}
}

// ports are those of the rank's group, where a flag does not say otherwise, and then the flags'.
func (at *attachment) ports(rank int) []spec.Port {
	var ports []spec.Port
	for _, group := range at.config.NodeGroups() {
		if rank -= group.Nodes; rank < 0 {
			ports = slices.Clone(group.Ports)
			break
		}
	}
	for _, given := range at.options.ports {
		ports = slices.DeleteFunc(ports, func(port spec.Port) bool { return port.ContainerPort == given.ContainerPort })
	}
	return append(ports, at.options.ports...)
}

func (at *attachment) listen(ctx context.Context, run api.Run, job api.Job, link *client.Link, forwarder *client.Forwarder) (stop func()) {
	ports := at.ports(job.Rank)
	shared := len(ports) > 0 && link.SharesNetwork(ctx)
	loopback := loopbackName(at.client.URL())
	var listeners []net.Listener
	for _, port := range ports {
		jobsOwn := shared && slices.ContainsFunc(ports, func(other spec.Port) bool { return other.ContainerPort == port.LocalPort })
		if jobsOwn && port.LocalPort == port.ContainerPort {
			at.notef("%s: port %d is at %s:%[2]d, since the job runs on this machine", run.Name, port.ContainerPort, loopback)
			continue
		}
		listener, err := at.bind(port, jobsOwn)
		if err != nil {
			at.warn(fmt.Sprintf("port %d is not forwarded: %v", port.ContainerPort, err))
			continue
		}
		listeners = append(listeners, listener)
		go forwarder.Forward(ctx, listener, port.ContainerPort)
		at.notef("%s: port %d is at %s", run.Name, port.ContainerPort, strings.Replace(listener.Addr().String(), defaultBind+":", loopback+":", 1))
	}
	return func() {
		for _, listener := range listeners {
			_ = listener.Close()
		}
	}
}

// loopbackName is a name for 127.0.0.1 that the console does not go by, since one name's cookies are shared by all its ports.
// It is not a name under localhost, which Jupyter refuses and not every resolver knows.
func loopbackName(server string) string {
	if console, err := url.Parse(server); err == nil && strings.EqualFold(console.Hostname(), "localhost") {
		return defaultBind
	}
	return "localhost"
}

// bind listens on the local port that was asked for, or else on a free one.
func (at *attachment) bind(port spec.Port, jobsOwn bool) (net.Listener, error) {
	listen := func(number int) (net.Listener, error) {
		return net.Listen("tcp", net.JoinHostPort(at.options.bind, strconv.Itoa(number)))
	}
	if port.LocalPort != 0 && !jobsOwn {
		listener, err := listen(port.LocalPort)
		if err == nil {
			return listener, nil
		}
		at.warn(fmt.Sprintf("local port %d cannot be used, so another is: %v", port.LocalPort, err))
	}
	listener, err := listen(at.chosen[port])
	if err != nil {
		listener, err = listen(0)
	}
	if err != nil {
		return nil, err
	}
	if at.chosen == nil {
		at.chosen = map[spec.Port]int{}
	}
	at.chosen[port] = listener.Addr().(*net.TCPAddr).Port
	return listener, nil
}

// failureNoter speaks once for each port, since a browser tries many times.
func (at *attachment) failureNoter(run api.Run) func(int, error) {
	var noted sync.Map
	return func(port int, err error) {
		if _, again := noted.LoadOrStore(port, true); !again {
			at.notef("%s: a connection to port %d failed: %v", run.Name, port, err)
		}
	}
}
