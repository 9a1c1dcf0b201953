package server

import (
	"context"
	"time"

	"go.temporal.io/sdk/worker"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/temporal/connect"
	"github.com/berth-run/berth/internal/temporal/embedded"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

const (
	embeddedStopTime = 10 * time.Second
	attributeTimeout = 90 * time.Second
	// stickyWorkflows bounds the memory that waiting runs take. One that was evicted replays its short history.
	stickyWorkflows = 1000
)

func (d *daemon) startTemporal(ctx context.Context) (err error) {
	if d.flags.Temporal.Address != "" {
		d.endpoint, err = d.flags.Temporal.Endpoint()
		return err
	}
	server, err := embedded.Start(ctx, embedded.Config{
		Dir:         d.dir.Path("temporal"),
		PostgresURL: d.flags.DatabaseURL,
		Namespace:   d.flags.Temporal.Namespace,
		Listen:      d.flags.Temporal.Listen,
		Log:         d.log,
	})
	if err != nil {
		return err
	}
	d.endpoint = server.Endpoint()
	d.background(func(ctx context.Context) {
		select {
		case err := <-server.Failed():
			d.fail(err)
		case <-ctx.Done():
		}
	})
	d.atExit(func() {
		ctx, cancel := context.WithTimeout(context.Background(), embeddedStopTime)
		defer cancel()
		if err := server.Stop(ctx); err != nil {
			d.log.Warn("stop Temporal", "error", err)
		}
	})
	return nil
}

// dialTemporal makes the one client that the web server and the worker share, as eager starts need.
func (d *daemon) dialTemporal(ctx context.Context) (err error) {
	if d.temporal, err = connect.Dial(ctx, d.endpoint, d.sdkLogger()); err != nil {
		return err
	}
	d.atExit(d.temporal.Close)
	ctx, cancel := context.WithTimeout(ctx, attributeTimeout)
	defer cancel()
	if err := connect.EnsureSearchAttributes(ctx, d.temporal, d.endpoint.Namespace); err != nil {
		d.log.Warn("the namespace lacks Berth's search attributes, so Temporal UI cannot filter by project, user, status or priority", "error", err)
		return nil
	}
	d.searchAttributes = true
	return nil
}

func (d *daemon) newWorker() worker.Worker {
	worker.SetStickyWorkflowCacheSize(stickyWorkflows)
	return worker.New(d.temporal, wire.TaskQueue, worker.Options{
		// Each running job and each machine holds an activity for as long as it lives.
		MaxConcurrentActivityExecutionSize:      50_000,
		MaxConcurrentLocalActivityExecutionSize: 2000,
		MaxConcurrentActivityTaskPollers:        8,
		// Every rank of the largest gang starts with the task that asks for it. A busy Temporal can lose a start that goes
		// through its queue, and that rank would then wait for its heartbeat to time out.
		MaxEagerActivityReservationsPerWorkflowTask: new(spec.MaxJobs),
		// A task's timeout runs from its start. So a burst must wait in Temporal's queue, and not here
		// for the one broker, where every task would time out and be repeated.
		MaxConcurrentWorkflowTaskExecutionSize: 20,
		// A task that finds no poller waiting is written to the database, and read back.
		MaxConcurrentWorkflowTaskPollers: 12,
		// This is how long a workflow waits for a worker that has died before it goes to another.
		StickyScheduleToStartTimeout: time.Second,
		// The default of a second takes a starved machine for a deadlock.
		DeadlockDetectionTimeout: 30 * time.Second,
		OnFatalError:             d.fail,
	})
}

// temporalEnv is what `berth temporal env` hands to server admins.
func (d *daemon) temporalEnv() api.TemporalEnv {
	env := api.TemporalEnv{Address: d.endpoint.Address, Namespace: d.endpoint.Namespace, APIKey: d.endpoint.APIKey}
	if tls := d.endpoint.TLS; tls != nil {
		env.TLS, env.ServerName = true, tls.ServerName
		env.CACert, env.ClientCert, env.ClientKey = string(tls.CA), string(tls.Cert), string(tls.Key)
	}
	return env
}
