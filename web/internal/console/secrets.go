package console

import (
	"strings"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/secret"
)

type secretsPage struct {
	*frame
	Shared, Personal secretList
}

// secretList is the project's secrets or the user's own, with their forms.
type secretList struct {
	*frame
	Secrets   []api.Secret
	MayChange bool
	// Suffix tells the personal list's actions and IDs from the other's.
	Suffix string
}

func showSecrets(v *visit) error {
	shared, err := v.project.Secrets(v.ctx)
	if err != nil {
		return err
	}
	personal, err := v.project.PersonalSecrets(v.ctx)
	if err != nil {
		return err
	}
	f := v.page("Secrets", "/secrets")
	return render(v.c, "secrets", secretsPage{f, secretList{f, shared, f.MayAdminister(), ""}, secretList{f, personal, true, "-personal"}})
}

func postedSecret(v *visit) (name, value string) {
	return strings.TrimSpace(v.Posted.Get("secret")), secret.TrimTyped(v.text("value"))
}

func setSecret(v *visit) error {
	name, value := postedSecret(v)
	_, err := v.project.SetSecret(v.ctx, name, value)
	return err
}

func deleteSecret(v *visit) error { return v.project.DeleteSecret(v.ctx, v.Posted.Get("name")) }

func setPersonalSecret(v *visit) error {
	name, value := postedSecret(v)
	_, err := v.project.SetPersonalSecret(v.ctx, name, value)
	return err
}

func deletePersonalSecret(v *visit) error {
	return v.project.DeletePersonalSecret(v.ctx, v.Posted.Get("name"))
}
