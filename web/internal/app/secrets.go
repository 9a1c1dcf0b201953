package app

import (
	"cmp"
	"context"
	"unicode/utf8"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/secret"
	"github.com/berth-run/berth/internal/store"
)

const maxSecretLength = 5000

func secretOf(row store.Secret, value string) api.Secret {
	return api.Secret{Name: row.Name, UpdatedBy: row.UpdatedBy, UpdatedAt: row.UpdatedAt.Time(), Warning: secret.Warning(value)}
}

// Secrets lists the project's secrets, without their values.
func (p *Project) Secrets(ctx context.Context) ([]api.Secret, error) {
	if err := p.Need(api.RoleUser, "list secrets"); err != nil {
		return nil, err
	}
	rows, err := p.store.SecretRows(ctx, p.name)
	if err != nil {
		return nil, err
	}
	values, err := p.store.Secrets(ctx, p.name)
	return convert(rows, func(row store.Secret) api.Secret { return secretOf(row, values[row.Name]) }), err
}

// Secret describes one secret, without its value.
func (p *Project) Secret(ctx context.Context, name string) (api.Secret, error) {
	if err := cmp.Or(p.Need(api.RoleUser, "list secrets"), secretName.check(name)); err != nil {
		return api.Secret{}, err
	}
	row, err := p.store.SecretRow(ctx, p.name, name)
	if err != nil {
		return api.Secret{}, err
	}
	values, err := p.store.Secrets(ctx, p.name)
	return secretOf(row, values[name]), err
}

// SetSecret creates or replaces a secret. Jobs that are running keep the old value.
func (p *Project) SetSecret(ctx context.Context, name, value string) (api.Secret, error) {
	value = secret.TrimLineEnds(value)
	if err := cmp.Or(p.Need(api.RoleAdmin, "set secrets other than personal ones"), secretName.check(name), checkSecretValue(value)); err != nil {
		return api.Secret{}, err
	}
	row, err := p.store.SetSecret(ctx, p.caller.Name(), p.name, name, value)
	return secretOf(row, value), err
}

// checkSecretValue never quotes the value.
func checkSecretValue(value string) error {
	switch length := utf8.RuneCountInString(value); {
	case length == 0:
		return refusal.New(refusal.Invalid, "the secret's value is empty")
	case length > maxSecretLength:
		return refusal.New(refusal.Invalid, "the secret's value has %d characters, and the limit is %d", length, maxSecretLength)
	case checkText(value) != nil:
		return refusal.New(refusal.Invalid, "the secret's value has a NUL or is not UTF-8: encode it, with base64 for instance")
	default:
		return nil
	}
}

// DeleteSecret removes a secret.
func (p *Project) DeleteSecret(ctx context.Context, name string) error {
	if err := cmp.Or(p.Need(api.RoleAdmin, "delete secrets"), secretName.check(name)); err != nil {
		return err
	}
	return p.store.DeleteSecret(ctx, p.caller.Name(), p.name, name)
}

func personalSecretOf(row store.Secret, value string) api.Secret {
	described := secretOf(row, value)
	described.Personal = true
	return described
}

func (p *Project) needPersonal(name string) error {
	return cmp.Or(p.Need(api.RoleUser, "keep personal secrets"), secretName.check(name))
}

// PersonalSecrets lists the caller's personal secrets in the project, without their values.
func (p *Project) PersonalSecrets(ctx context.Context) ([]api.Secret, error) {
	if err := p.Need(api.RoleUser, "keep personal secrets"); err != nil {
		return nil, err
	}
	rows, err := p.store.PersonalSecretRows(ctx, p.name, p.caller.Name())
	if err != nil {
		return nil, err
	}
	values, err := p.store.PersonalSecrets(ctx, p.name, p.caller.Name())
	return convert(rows, func(row store.Secret) api.Secret { return personalSecretOf(row, values[row.Name]) }), err
}

// PersonalSecret describes one of them.
func (p *Project) PersonalSecret(ctx context.Context, name string) (api.Secret, error) {
	if err := p.needPersonal(name); err != nil {
		return api.Secret{}, err
	}
	row, err := p.store.PersonalSecretRow(ctx, p.name, p.caller.Name(), name)
	if err != nil {
		return api.Secret{}, err
	}
	values, err := p.store.PersonalSecrets(ctx, p.name, p.caller.Name())
	return personalSecretOf(row, values[name]), err
}

// SetPersonalSecret keeps a secret that only the caller's runs read, ahead of the project's of that name.
func (p *Project) SetPersonalSecret(ctx context.Context, name, value string) (api.Secret, error) {
	value = secret.TrimLineEnds(value)
	if err := cmp.Or(p.needPersonal(name), checkSecretValue(value)); err != nil {
		return api.Secret{}, err
	}
	row, err := p.store.SetPersonalSecret(ctx, p.name, p.caller.Name(), name, value)
	return personalSecretOf(row, value), err
}

// DeletePersonalSecret removes one. The runs that have had it stay private.
func (p *Project) DeletePersonalSecret(ctx context.Context, name string) error {
	if err := p.needPersonal(name); err != nil {
		return err
	}
	return p.store.DeletePersonalSecret(ctx, p.name, p.caller.Name(), name)
}
