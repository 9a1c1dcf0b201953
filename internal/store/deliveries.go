package store

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/berth-run/berth/internal/api"
)

// DeliveriesTopic covers the messages that wait to be delivered, of all projects.
const DeliveriesTopic Topic = "deliveries"

// Backlog is a notification for which messages wait.
type Backlog struct {
	Project string `db:"project"`
	Name    string `db:"name"`
	// DueAt is when the next may be sent.
	DueAt Micros `db:"due_at"`
}

// Backlogs returns those of all projects.
func (s *Store) Backlogs(ctx context.Context) ([]Backlog, error) {
	var backlogs []Backlog
	err := s.list(ctx, &backlogs, `SELECT project, name, CASE WHEN quiet_until > first_due THEN quiet_until ELSE first_due END AS due_at
		FROM (SELECT project, name, quiet_until,
			(SELECT MIN(due_at) FROM deliveries WHERE project = n.project AND notification = n.name) AS first_due FROM notifications n) q
		WHERE first_due IS NOT NULL`)
	return backlogs, err
}

// Delivery is a message that one process has claimed, with where it goes.
type Delivery struct {
	Notification, URL string
	Format            api.MessageFormat `db:"format"`
	Message           JSON[api.Message] `db:"message"`
	// Failures counts the earlier attempts.
	Failures int `db:"failures"`

	claimedUntil Micros
}

// ClaimDelivery returns the message that has been due longest, if one is due. No other is claimed for its notification
// until Delivered or DeliveryFailed is called, or else until the claim lapses.
func (s *Store) ClaimDelivery(ctx context.Context, backlog Backlog, until time.Time) (Delivery, bool, error) {
	d := Delivery{Notification: backlog.Name, claimedUntil: At(until)}
	err := s.write(ctx, func(t *tx) error {
		var sealed []byte
		err := t.get(&sealed, `UPDATE notifications SET quiet_until = ? WHERE project = ? AND name = ? AND quiet_until <= ? RETURNING sealed_url`,
			d.claimedUntil, backlog.Project, backlog.Name, Now())
		if err != nil {
			return err
		}
		if d.URL, err = unseal[string](s, notificationLabel(backlog.Project, backlog.Name), sealed); err != nil {
			return err
		}
		return t.get(&d, `SELECT n.format, d.message, d.failures FROM deliveries d JOIN notifications n ON n.project = d.project AND n.name = d.notification
			WHERE d.project = ? AND d.notification = ? AND d.due_at <= ? ORDER BY d.due_at LIMIT 1`, backlog.Project, backlog.Name, Now())
	})
	if errors.Is(err, sql.ErrNoRows) { // another process was quicker
		return Delivery{}, false, nil
	}
	return d, err == nil, err
}

// endClaim leaves alone a claim that another process has made since this one lapsed.
func (t *tx) endClaim(d Delivery, quietUntil Micros) error {
	t.touch(DeliveriesTopic)
	return t.exec(`UPDATE notifications SET quiet_until = ? WHERE project = ? AND name = ? AND quiet_until = ?`,
		quietUntil, d.Message.V.Project, d.Notification, d.claimedUntil)
}

// Delivered ends a claim, and forgets its message.
func (s *Store) Delivered(ctx context.Context, d Delivery) error {
	return s.write(ctx, func(t *tx) error {
		if err := t.endClaim(d, 0); err != nil {
			return err
		}
		return t.exec(`DELETE FROM deliveries WHERE id = ?`, d.Message.V.ID)
	})
}

// Setback is what follows from an attempt that failed.
type Setback struct {
	// Backoff is the wait of the message, and Quiet that of all messages for its notification.
	Backoff, Quiet time.Duration
	// The messages that have seen their notification fail for Patience are given up, each with Event in its story.
	Patience time.Duration
	Event    string
}

// DeliveryFailed ends a claim, and returns how many of the notification's messages it has given up.
func (s *Store) DeliveryFailed(ctx context.Context, d Delivery, setback Setback) (int, error) {
	now, project := time.Now(), d.Message.V.Project
	var givenUp []struct{ Message JSON[api.Message] }
	err := s.write(ctx, func(t *tx) error {
		if err := t.endClaim(d, At(now.Add(setback.Quiet))); err != nil {
			return err
		}
		if err := t.exec(`UPDATE deliveries SET failures = failures + 1, due_at = ? WHERE id = ?`, At(now.Add(setback.Backoff)), d.Message.V.ID); err != nil {
			return err
		}
		err := t.exec(`UPDATE deliveries SET failing_since = ? WHERE project = ? AND notification = ? AND failing_since = 0`, At(now), project, d.Notification)
		if err != nil {
			return err
		}
		// The limit keeps the transaction short. The next failure takes the rest.
		err = t.list(&givenUp, `DELETE FROM deliveries WHERE id IN (SELECT id FROM deliveries
			WHERE project = ? AND notification = ? AND failing_since BETWEEN 1 AND ? LIMIT 200) RETURNING message`,
			project, d.Notification, At(now.Add(-setback.Patience)))
		if err != nil {
			return err
		}
		for _, row := range givenUp {
			if err := t.messageEvent(row.Message.V, setback.Event); err != nil {
				return err
			}
		}
		return nil
	})
	return len(givenUp), err
}

// messageEvent adds a line to the story of what a message is about.
func (t *tx) messageEvent(m api.Message, event string) error {
	switch {
	case m.Run != nil:
		return t.runEvent(m.Project, m.Run.ID, event)
	case m.Host != nil:
		return t.fleetEvent(m.Project, m.Host.Fleet, m.Host.Instance, event)
	default:
		return t.fleetEvent(m.Project, "", "", event)
	}
}
