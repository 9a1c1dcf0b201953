package store

import (
	"context"
	"maps"

	"github.com/berth-run/berth/internal/refusal"
)

const noSuchPersonalSecret = "%s has no personal secret %q in project %s"

func personalLabel(project, user, name string) string {
	return "personal/" + project + "/" + user + "/" + name
}

// PersonalSecrets returns the values of a user's personal secrets in a project, by name.
func (s *Store) PersonalSecrets(ctx context.Context, project, user string) (map[string]string, error) {
	return s.openSecrets(ctx, func(name string) string { return personalLabel(project, user, name) },
		`SELECT name, sealed_value FROM personal_secrets WHERE user_name = ? AND project = ?`, user, project)
}

// SecretsOf returns what a user's next run could read: the project's secrets, and over them the user's own.
func (s *Store) SecretsOf(ctx context.Context, project, user string) (map[string]string, error) {
	secrets, err := s.Secrets(ctx, project)
	if err != nil {
		return nil, err
	}
	personal, err := s.PersonalSecrets(ctx, project, user)
	maps.Copy(secrets, personal)
	return secrets, err
}

const selectPersonalSecrets = `SELECT name, user_name AS updated_by, updated_at FROM personal_secrets WHERE user_name = ? AND project = ? `

// PersonalSecretRows describes a user's personal secrets in a project, in order of name.
func (s *Store) PersonalSecretRows(ctx context.Context, project, user string) ([]Secret, error) {
	var secrets []Secret
	err := s.list(ctx, &secrets, selectPersonalSecrets+`ORDER BY name`, user, project)
	return secrets, err
}

// PersonalSecretRow describes one personal secret.
func (s *Store) PersonalSecretRow(ctx context.Context, project, user, name string) (Secret, error) {
	var secret Secret
	err := s.get(ctx, &secret, selectPersonalSecrets+`AND name = ?`, user, project, name)
	return secret, orNotFound(err, noSuchPersonalSecret, user, name, project)
}

// SetPersonalSecret creates or replaces a personal secret.
func (s *Store) SetPersonalSecret(ctx context.Context, project, user, name, value string) (Secret, error) {
	sealed, err := seal(s, personalLabel(project, user, name), value)
	if err != nil {
		return Secret{}, err
	}
	secret := Secret{Name: name, UpdatedBy: user, UpdatedAt: Now()}
	return secret, s.write(ctx, func(t *tx) error {
		err := t.exec(`INSERT INTO personal_secrets (project, user_name, name, sealed_value, updated_at) VALUES (?, ?, ?, ?, ?)
			ON CONFLICT (user_name, project, name) DO UPDATE SET sealed_value = excluded.sealed_value, updated_at = excluded.updated_at`,
			project, user, name, sealed, secret.UpdatedAt)
		if err != nil {
			return err
		}
		t.touch(SecretsTopic(project))
		return t.audit(AuditEntry{Project: project, User: user, Action: "secret.set", Target: name, Detail: "personal"})
	})
}

// DeletePersonalSecret removes a personal secret.
func (s *Store) DeletePersonalSecret(ctx context.Context, project, user, name string) error {
	return s.write(ctx, func(t *tx) error {
		missing := refusal.New(refusal.NotFound, noSuchPersonalSecret, user, name, project)
		if err := t.mustChange(missing, `DELETE FROM personal_secrets WHERE user_name = ? AND project = ? AND name = ?`, user, project, name); err != nil {
			return err
		}
		t.touch(SecretsTopic(project))
		return t.audit(AuditEntry{Project: project, User: user, Action: "secret.delete", Target: name, Detail: "personal"})
	})
}
