package console

import (
	"strings"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/secret"
)

type secretsPage struct {
	*frame
	Secrets []api.Secret
}

func showSecrets(v *visit) error {
	secrets, err := v.project.Secrets(v.ctx)
	if err != nil {
		return err
	}
	return render(v.c, "secrets", secretsPage{v.page("Secrets", "/secrets"), secrets})
}

func setSecret(v *visit) error {
	_, err := v.project.SetSecret(v.ctx, strings.TrimSpace(v.Posted.Get("secret")), secret.TrimTyped(v.text("value")))
	return err
}

func deleteSecret(v *visit) error { return v.project.DeleteSecret(v.ctx, v.Posted.Get("name")) }
