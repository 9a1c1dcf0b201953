package server

import (
	"context"
	"fmt"
	"net/url"

	"github.com/berth-run/berth/activities"
	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/cloud"
	"github.com/berth-run/berth/internal/control"
	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/metrics"
	"github.com/berth-run/berth/internal/plant"
	"github.com/berth-run/berth/internal/prefetch"
	"github.com/berth-run/berth/internal/proxy"
	"github.com/berth-run/berth/internal/reconcile"
	"github.com/berth-run/berth/internal/temporal/embedded"
	"github.com/berth-run/berth/internal/temporal/signals"
	"github.com/berth-run/berth/web"
	"github.com/berth-run/berth/workflows"
)

// assemble makes the control service, which both roles work through.
func (d *daemon) assemble(ctx context.Context) error {
	messenger := &signals.Client{
		Temporal: d.temporal, Namespace: d.endpoint.Namespace, BrokerOf: d.store.BrokerOf, Hooks: d.file.Hooks, Searchable: d.searchAttributes,
	}
	market, err := cloud.NewMarket(d.file.Backends, cloud.Options{
		Custom: func(project string, config cloud.Config) (backend.Backend, error) {
			return messenger.CustomBackend(project, config.BackendName(), config.TaskQueue, config.TimeoutOrDefault()), nil
		},
		Starts:  d.store.Starts,
		OnError: func(_, name string, kind backend.ErrorKind) { metrics.ProviderError(name, string(kind)) },
	})
	if err != nil {
		return err
	}
	market.Warm(ctx)
	hosts := host.NewPool(host.Options{})
	d.atExit(hosts.Close)
	d.control = control.New(control.Config{
		Plant: &plant.Plant{
			Store: d.store, Artifacts: d.artifacts, Workflows: messenger, Hosts: hosts, Market: market, LocalDir: d.dir.Path("local"),
			Images: d.flags.Images, LogLimit: int64(d.flags.LogLimit), LostAfter: d.flags.LostAfter, HealthInterval: d.flags.HealthInterval,
		},
		LocalBlocks: int(d.flags.LocalBlocks),
	})
	return nil
}

func (d *daemon) startWorker(ctx context.Context) error {
	if !d.flags.Roles.Worker {
		return nil
	}
	reconciler := &reconcile.Reconciler{Plant: d.control.Plant, Retention: d.flags.Retention, InspectEvery: d.flags.SweepInterval}
	if err := reconciler.ReplaceFirstReleaseBrokers(ctx); err != nil {
		return err
	}
	w := d.newWorker()
	workflows.Register(w)
	activities.Register(w, d.control.Plant)
	if err := w.Start(); err != nil {
		return fmt.Errorf("start the worker: %w", err)
	}
	d.atExit(w.Stop)
	if err := d.control.Start(ctx); err != nil {
		return err
	}
	d.background(reconciler.Run)
	d.background(d.artifacts.PurgeDeleted)
	if !d.flags.NoPrefetch {
		d.background((&prefetch.Prefetcher{Plant: d.control.Plant}).Run)
	}
	return nil
}

func (d *daemon) startWeb(context.Context) error {
	if !d.flags.Roles.Web {
		d.atExit(d.serveHTTP(d.listener, d.workerHandler(), d.tls))
		return nil
	}
	ui, err := embedded.NewUI(d.endpoint, d.store.RunNames)
	if err != nil {
		return err
	}
	d.atExit(func() { _ = ui.Close() })
	public, err := url.Parse(d.publicURL())
	if err != nil {
		return err
	}
	d.handler, err = web.New(web.Config{
		Store: d.store, Control: d.control, Outputs: d.artifacts, TemporalUI: ui, TemporalEnv: d.temporalEnv(), MaxUploadBytes: int64(d.flags.UploadLimit),
		Origins: proxy.Origins{Domain: d.flags.ServiceDomain, Berth: *public},
	})
	if err != nil {
		return err
	}
	d.atExit(d.serveHTTP(d.listener, d.handler, d.tls))
	return nil
}
