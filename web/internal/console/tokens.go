package console

import (
	"cmp"
	"strings"

	"github.com/berth-run/berth/internal/api"
)

type tokensPage struct {
	*frame
	Tokens []api.Token
}

func showTokens(v *visit) error {
	tokens, err := v.caller.Tokens(v.ctx, v.Me.User)
	if err != nil {
		return err
	}
	return render(v.c, "tokens", tokensPage{v.page("Your tokens", ""), tokens})
}

func createToken(v *visit) error {
	seconds, err := number("expires_in", v.Posted.Get("expires_in"))
	if err != nil {
		return err
	}
	token, err := v.caller.CreateToken(v.ctx, v.Me.User, api.TokenRequest{Name: strings.TrimSpace(v.Posted.Get("name")), ExpiresIn: int64(seconds)})
	if err == nil {
		v.Issued = &issuedToken{Owner: cmp.Or(token.Name, token.ID), Token: token.Token}
	}
	return err
}

func revokeToken(v *visit) error {
	return v.caller.RevokeToken(v.ctx, v.Me.User, v.Posted.Get("token"))
}
