package store

import (
	"context"
	"fmt"

	"github.com/berth-run/berth/internal/refusal"
)

// SecretsTopic covers a project's secrets.
func SecretsTopic(project string) Topic { return Topic("secrets/" + project) }

// Secret is a row of secrets, without its value.
type Secret struct {
	Name      string `db:"name"`
	UpdatedBy string `db:"updated_by"`
	UpdatedAt Micros `db:"updated_at"`
}

const noSuchSecret = "project %q has no secret %q"

func secretLabel(project, name string) string { return "secret/" + project + "/" + name }

// Secrets returns the values of a project's secrets, by name.
func (s *Store) Secrets(ctx context.Context, project string) (map[string]string, error) {
	return s.openSecrets(ctx, func(name string) string { return secretLabel(project, name) }, `SELECT name, sealed_value FROM secrets WHERE project = ?`, project)
}

func (s *Store) openSecrets(ctx context.Context, label func(name string) string, query string, args ...any) (map[string]string, error) {
	var rows []struct {
		Name   string `db:"name"`
		Sealed []byte `db:"sealed_value"`
	}
	if err := s.list(ctx, &rows, query, args...); err != nil {
		return nil, err
	}
	values := make(map[string]string, len(rows))
	for _, row := range rows {
		value, err := unseal[string](s, label(row.Name), row.Sealed)
		if err != nil {
			return nil, fmt.Errorf("open secret %s: %w", row.Name, err)
		}
		values[row.Name] = value
	}
	return values, nil
}

// SecretRows describes a project's secrets, in order of name.
func (s *Store) SecretRows(ctx context.Context, project string) ([]Secret, error) {
	var secrets []Secret
	err := s.list(ctx, &secrets, `SELECT name, updated_by, updated_at FROM secrets WHERE project = ? ORDER BY name`, project)
	return secrets, err
}

// SecretRow describes one secret.
func (s *Store) SecretRow(ctx context.Context, project, name string) (Secret, error) {
	var secret Secret
	err := s.get(ctx, &secret, `SELECT name, updated_by, updated_at FROM secrets WHERE project = ? AND name = ?`, project, name)
	return secret, orNotFound(err, noSuchSecret, project, name)
}

// SetSecret creates or replaces a secret.
func (s *Store) SetSecret(ctx context.Context, by, project, name, value string) (Secret, error) {
	sealed, err := seal(s, secretLabel(project, name), value)
	if err != nil {
		return Secret{}, err
	}
	secret := Secret{Name: name, UpdatedBy: by, UpdatedAt: Now()}
	return secret, s.write(ctx, func(t *tx) error {
		err := t.exec(`INSERT INTO secrets (project, name, sealed_value, updated_by, updated_at) VALUES (?, ?, ?, ?, ?)
			ON CONFLICT (project, name) DO UPDATE
			SET sealed_value = excluded.sealed_value, updated_by = excluded.updated_by, updated_at = excluded.updated_at`,
			project, name, sealed, by, secret.UpdatedAt)
		if err != nil {
			return err
		}
		t.touch(SecretsTopic(project))
		return t.audit(AuditEntry{Project: project, User: by, Action: "secret.set", Target: name})
	})
}

// DeleteSecret removes a secret.
func (s *Store) DeleteSecret(ctx context.Context, by, project, name string) error {
	return s.write(ctx, func(t *tx) error {
		missing := refusal.New(refusal.NotFound, noSuchSecret, project, name)
		if err := t.mustChange(missing, `DELETE FROM secrets WHERE project = ? AND name = ?`, project, name); err != nil {
			return err
		}
		t.touch(SecretsTopic(project))
		return t.audit(AuditEntry{Project: project, User: by, Action: "secret.delete", Target: name})
	})
}
