package client

import (
	"context"
	"net/http"

	"github.com/berth-run/berth/internal/api"
)

// SecretScope says whose secrets a call concerns.
type SecretScope string

// The scopes of secrets. Personal ones are the caller's.
const (
	ProjectSecrets  SecretScope = "secrets"
	PersonalSecrets SecretScope = "personal-secrets"
)

// Secrets lists secrets, without their values.
func (c *Client) Secrets(ctx context.Context, scope SecretScope) (api.List[api.Secret], error) {
	return get[api.List[api.Secret]](ctx, c, c.projectRoute(string(scope)))
}

// Secret says who set a secret, and when.
func (c *Client) Secret(ctx context.Context, scope SecretScope, name string) (api.Secret, error) {
	return get[api.Secret](ctx, c, c.projectRoute(string(scope), name))
}

// SetSecret adds or replaces a secret.
func (c *Client) SetSecret(ctx context.Context, scope SecretScope, name, value string) (api.Secret, error) {
	return call[api.Secret](ctx, c, http.MethodPut, c.projectRoute(string(scope), name), api.SecretRequest{Value: value})
}

// DeleteSecret removes a secret.
func (c *Client) DeleteSecret(ctx context.Context, scope SecretScope, name string) error {
	return do(ctx, c, http.MethodDelete, c.projectRoute(string(scope), name), none{})
}
