package server

import (
	"context"
	"fmt"

	"github.com/berth-run/berth/internal/metrics"
	"github.com/berth-run/berth/internal/notify"
)

// startNotifications stores those of server.yml, and delivers their messages. It comes before any run can end.
func (d *daemon) startNotifications(ctx context.Context) error {
	if !d.flags.Roles.Worker {
		return nil
	}
	if err := d.store.SetNotifications(ctx, d.file.Notifications); err != nil {
		return fmt.Errorf("store the notifications: %w", err)
	}
	for _, n := range d.file.Notifications {
		metrics.Notification(n.Project, n.Name) // an alert sees the first failure only if the counter was there at zero
	}
	sender := &notify.Sender{Store: d.store, ConsoleURL: d.flags.PublicURL}
	if d.flags.Roles.Web {
		sender.ConsoleURL = d.publicURL()
	}
	d.background(sender.Run)
	return nil
}
