package store

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
)

// Notification is an address to which a project's messages are sent.
type Notification struct {
	Project, Name string
	// URL is a secret, since whoever has it can post there.
	URL    string
	Format api.MessageFormat
	Events []api.MessageEvent
}

func notificationLabel(project, name string) string { return "notification/" + project + "/" + name }

// SetNotifications replaces those of all projects. Messages that wait stay with their notification's name, and are dropped with it.
func (s *Store) SetNotifications(ctx context.Context, all []Notification) error {
	return s.write(ctx, func(t *tx) error {
		var stored []Notification
		if err := t.list(&stored, t.forUpdate(`SELECT project, name FROM notifications ORDER BY project, name`)); err != nil {
			return err
		}
		for _, old := range stored {
			if slices.ContainsFunc(all, func(n Notification) bool { return n.Project == old.Project && n.Name == old.Name }) {
				continue
			}
			if err := t.removeNotification(old); err != nil {
				return err
			}
		}
		for _, n := range all {
			sealed, err := seal(s, notificationLabel(n.Project, n.Name), n.URL)
			if err != nil {
				return err
			}
			err = t.exec(`INSERT INTO notifications (project, name, sealed_url, format, events) VALUES (?, ?, ?, ?, ?)
				ON CONFLICT (project, name) DO UPDATE SET sealed_url = excluded.sealed_url, format = excluded.format, events = excluded.events`,
				n.Project, n.Name, sealed, n.Format, JSON[[]api.MessageEvent]{V: n.Events})
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (t *tx) removeNotification(n Notification) error {
	var waiting int
	if err := t.get(&waiting, `SELECT COUNT(*) FROM deliveries WHERE project = ? AND notification = ?`, n.Project, n.Name); err != nil {
		return err
	}
	if err := t.exec(`DELETE FROM notifications WHERE project = ? AND name = ?`, n.Project, n.Name); err != nil || waiting == 0 {
		return err
	}
	return t.fleetEvent(n.Project, "", "", fmt.Sprintf("Notification %s is no longer in server.yml. Messages dropped with it: %d", n.Name, waiting))
}

// CheckNotification refuses a name that is not one of the project's notifications.
func (s *Store) CheckNotification(ctx context.Context, project, name string) error {
	var names []string
	err := s.list(ctx, &names, `SELECT name FROM notifications WHERE project = ? ORDER BY name`, project)
	if err != nil || slices.Contains(names, name) {
		return err
	}
	hint := "it has none, and a server admin adds them in server.yml"
	if len(names) > 0 {
		hint = "it has " + strings.Join(names, ", ")
	}
	return refusal.New(refusal.Invalid, "notify: project %s has no notification %q: %s", project, name, hint)
}

// notify queues a message for each of a project's notifications that wants its event, in the transaction of the change
// that it tells of. compose returns the message, or nil for none, and may name a notification that gets it whatever its
// events are. It is not called for a project without notifications, which so pays for one statement.
func (t *tx) notify(project string, compose func() (message *api.Message, also string, err error)) error {
	var notifications []struct {
		Name   string                   `db:"name"`
		Events JSON[[]api.MessageEvent] `db:"events"`
	}
	if err := t.list(&notifications, `SELECT name, events FROM notifications WHERE project = ?`, project); err != nil || len(notifications) == 0 {
		return err
	}
	message, also, err := compose()
	if message == nil || err != nil {
		return err
	}
	now := Now()
	for _, n := range notifications {
		if n.Name != also && !slices.Contains(n.Events.V, message.Event) {
			continue
		}
		message.ID, message.Project, message.Time = NewID(), project, now.Time()
		err := t.exec(`INSERT INTO deliveries (id, project, notification, message, due_at) VALUES (?, ?, ?, ?, ?)`,
			message.ID, project, n.Name, JSON[*api.Message]{V: message}, now)
		if err != nil {
			return err
		}
		t.touch(DeliveriesTopic)
	}
	return nil
}
