package store

import (
	"context"
	"fmt"
	"slices"

	"github.com/berth-run/berth/internal/refusal"
)

// AccessTopic covers whatever can take a right away: revoked tokens, and changes of users and members.
const AccessTopic Topic = "access"

// User is a row of users.
type User struct {
	Name      string `db:"name"`
	Admin     bool   `db:"admin"`
	CreatedAt Micros `db:"created_at"`
}

// Users lists every user, in order of name.
func (s *Store) Users(ctx context.Context) ([]User, error) {
	var users []User
	err := s.list(ctx, &users, `SELECT name, admin, created_at FROM users ORDER BY name`)
	return users, err
}

const (
	selectUser = `SELECT name, admin, created_at FROM users WHERE name = ?`
	noSuchUser = "there is no user %q"
)

// User finds a user by name.
func (s *Store) User(ctx context.Context, name string) (User, error) {
	var user User
	err := s.get(ctx, &user, selectUser, name)
	return user, orNotFound(err, noSuchUser, name)
}

func (t *tx) user(name string) (User, error) {
	var user User
	err := t.get(&user, selectUser, name)
	return user, orNotFound(err, noSuchUser, name)
}

// CreateUser stores a user together with their first token.
func (s *Store) CreateUser(ctx context.Context, by string, user User, first NewToken) error {
	return s.write(ctx, func(t *tx) error {
		taken := refusal.New(refusal.Conflict, "user %q already exists", user.Name)
		err := t.mustChange(taken, `INSERT INTO users (name, admin, created_at) VALUES (?, ?, ?) ON CONFLICT DO NOTHING`,
			user.Name, user.Admin, user.CreatedAt)
		if err != nil {
			return err
		}
		if err := t.insertToken(first); err != nil {
			return err
		}
		return t.audit(AuditEntry{User: by, Action: "user.create", Target: user.Name, Detail: fmt.Sprintf("admin: %t", user.Admin)})
	})
}

// SetAdmin makes a user a server admin, or a plain user.
func (s *Store) SetAdmin(ctx context.Context, by, name string, admin bool) (User, error) {
	var user User
	err := s.write(ctx, func(t *tx) (err error) {
		if !admin {
			if err := t.keepAnAdminBesides(name); err != nil {
				return err
			}
			if err := t.limitsChangedEverywhere(); err != nil {
				return err
			}
		}
		if err := t.exec(`UPDATE users SET admin = ? WHERE name = ?`, admin, name); err != nil {
			return err
		}
		if user, err = t.user(name); err != nil {
			return err
		}
		t.touch(AccessTopic)
		return t.audit(AuditEntry{User: by, Action: "user.update", Target: name, Detail: fmt.Sprintf("admin: %t", admin)})
	})
	return user, err
}

// DeleteUser removes a user with their tokens, memberships and personal secrets. Their runs stay.
func (s *Store) DeleteUser(ctx context.Context, by, name string) error {
	return s.write(ctx, func(t *tx) error {
		if err := t.keepAnAdminBesides(name); err != nil {
			return err
		}
		if err := t.mustChange(refusal.New(refusal.NotFound, noSuchUser, name), `DELETE FROM users WHERE name = ?`, name); err != nil {
			return err
		}
		if err := t.limitsChangedEverywhere(); err != nil {
			return err
		}
		t.touch(AccessTopic)
		return t.audit(AuditEntry{User: by, Action: "user.delete", Target: name})
	})
}

// keepAnAdminBesides locks the admins' rows, so that two of them cannot remove each other at once.
func (t *tx) keepAnAdminBesides(name string) error {
	var admins []string
	if err := t.list(&admins, t.forUpdate(`SELECT name FROM users WHERE admin ORDER BY name`)); err != nil {
		return err
	}
	if slices.Equal(admins, []string{name}) {
		return refusal.New(refusal.Conflict, "%q is the only server admin; make another one first", name)
	}
	return nil
}
