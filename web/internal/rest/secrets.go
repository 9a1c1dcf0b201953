package rest

import (
	"net/http"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/web/internal/app"
)

func listSecrets(c *call, p *app.Project) error {
	secrets, err := p.Secrets(c.ctx)
	return replyList(c, secrets, err)
}

func getSecret(c *call, p *app.Project) error {
	return reply[api.Secret](c, http.StatusOK)(p.Secret(c.ctx, c.path("secret")))
}

func setSecret(c *call, p *app.Project) error {
	request, err := decode[api.SecretRequest](c)
	if err != nil {
		return err
	}
	return reply[api.Secret](c, http.StatusOK)(p.SetSecret(c.ctx, c.path("secret"), request.Value))
}

func deleteSecret(c *call, p *app.Project) error {
	return c.empty(http.StatusNoContent, p.DeleteSecret(c.ctx, c.path("secret")))
}

func listPersonalSecrets(c *call, p *app.Project) error {
	secrets, err := p.PersonalSecrets(c.ctx)
	return replyList(c, secrets, err)
}

func getPersonalSecret(c *call, p *app.Project) error {
	return reply[api.Secret](c, http.StatusOK)(p.PersonalSecret(c.ctx, c.path("secret")))
}

func setPersonalSecret(c *call, p *app.Project) error {
	request, err := decode[api.SecretRequest](c)
	if err != nil {
		return err
	}
	return reply[api.Secret](c, http.StatusOK)(p.SetPersonalSecret(c.ctx, c.path("secret"), request.Value))
}

func deletePersonalSecret(c *call, p *app.Project) error {
	return c.empty(http.StatusNoContent, p.DeletePersonalSecret(c.ctx, c.path("secret")))
}
