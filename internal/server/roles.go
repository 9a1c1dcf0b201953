package server

import (
	"context"
	"fmt"

	"github.com/berth-run/berth/internal/embedded"
)

// startRoles serves last, so that /healthz answers only once a submitted run could start.
func (d *daemon) startRoles(ctx context.Context) error {
	if d.flags.Roles.Worker {
		w := d.newWorker()
		if err := w.Start(); err != nil {
			return fmt.Errorf("start the worker: %w", err)
		}
		d.atExit(w.Stop)
	}
	ui, err := embedded.NewUI(d.endpoint)
	if err != nil {
		return err
	}
	d.atExit(func() { _ = ui.Close() })
	d.handler = d.workerHandler()
	d.atExit(d.serveHTTP(d.listener, d.handler, d.tls))
	return nil
}
