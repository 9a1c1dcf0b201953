package console

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth-run/berth/internal/api"
)

type tokensPage struct {
	*frame
	// Owner is the user whose tokens these are.
	Owner  string
	Tokens []api.Token
	// Limit is when the token behind this session expires, which no new one outlasts.
	Limit     time.Time
	Lifetimes []lifetime
}

// lifetime is a choice of when a new token expires. A length of 0 is as late as it may.
type lifetime struct {
	Label  string
	length time.Duration
}

// Value is the lifetime in seconds.
func (l lifetime) Value() string { return strconv.Itoa(int(l.length.Seconds())) }

// lifetimes offers only what would be granted, the usual one first.
func lifetimes(limit time.Time) []lifetime {
	choices := []lifetime{{"In 90 days", 90 * day}, {"In 30 days", 30 * day}, {"In a year", 365 * day}}
	if limit.IsZero() {
		return append(choices, lifetime{Label: "Never"})
	}
	choices = slices.DeleteFunc(choices, func(l lifetime) bool { return l.length > time.Until(limit) })
	return append(choices, lifetime{Label: "With the token that you signed in with"})
}

// tokenOwner is the user that the address names, or else the one who is signed in.
func tokenOwner(v *visit) string { return cmp.Or(v.Query.Get("user"), v.Me.User) }

func showTokens(v *visit) error {
	page := tokensPage{Owner: tokenOwner(v), Limit: v.caller.TokenLimit()}
	tokens, err := v.caller.Tokens(v.ctx, page.Owner)
	if err != nil {
		return err
	}
	title := "Your tokens"
	if page.Owner != v.Me.User {
		title = "Tokens of " + page.Owner
	}
	page.frame, page.Tokens, page.Lifetimes = v.page(title, ""), tokens, lifetimes(page.Limit)
	return render(v.c, "tokens", page)
}

// ActionLink is where an action's form is posted.
func (p tokensPage) ActionLink(action string) string { return address("/tokens/"+action, p.Query) }

func createToken(v *visit) error {
	seconds, err := number("expires_in", v.Posted.Get("expires_in"))
	if err != nil {
		return err
	}
	token, err := v.caller.CreateToken(v.ctx, tokenOwner(v), api.TokenRequest{Name: strings.TrimSpace(v.Posted.Get("name")), ExpiresIn: int64(seconds)})
	if err == nil {
		v.Issued = &issuedToken{Owner: tokenOwner(v), Token: token.Token, ExpiresAt: token.ExpiresAt}
	}
	return err
}

func revokeToken(v *visit) error {
	return v.caller.RevokeToken(v.ctx, tokenOwner(v), v.Posted.Get("token"))
}
