package app

import (
	"cmp"
	"context"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
)

func userOf(row store.User) api.User {
	return api.User{Name: row.Name, Admin: row.Admin, CreatedAt: row.CreatedAt.Time()}
}

// Users lists every user.
func (c *Caller) Users(ctx context.Context) ([]api.User, error) {
	if err := c.NeedAdmin("list users"); err != nil {
		return nil, err
	}
	rows, err := c.app.Store.Users(ctx)
	return convert(rows, userOf), err
}

// CreateUser adds a user who is in no project, and returns them with their first token.
func (c *Caller) CreateUser(ctx context.Context, request api.UserRequest) (api.User, error) {
	if err := cmp.Or(c.NeedAdmin("create users"), userName.check(request.Name)); err != nil {
		return api.User{}, err
	}
	row := store.User{Name: request.Name, Admin: request.Admin, CreatedAt: store.Now()}
	token := store.MintToken(row.Name, store.TokenAPI, "first", 0)
	if err := c.app.Store.CreateUser(ctx, c.Name(), row, token); err != nil {
		return api.User{}, err
	}
	user := userOf(row)
	user.Token = token.Text
	return user, nil
}

// SetAdmin makes a user a server admin, or a plain user.
func (c *Caller) SetAdmin(ctx context.Context, user string, admin bool) (api.User, error) {
	if err := cmp.Or(c.NeedAdmin("change users"), userName.check(user)); err != nil {
		return api.User{}, err
	}
	if user == store.AdminUser && !admin {
		return api.User{}, errBuiltInAdmin
	}
	row, err := c.app.Store.SetAdmin(ctx, c.Name(), user, admin)
	return userOf(row), err
}

var errBuiltInAdmin = refusal.New(refusal.Conflict,
	"berthd restores the user admin at every start, so that nobody is locked out; to end its token, restart with another --admin-token")

// DeleteUser removes a user and revokes their tokens. Their runs go on.
func (c *Caller) DeleteUser(ctx context.Context, user string) error {
	if err := cmp.Or(c.NeedAdmin("delete users"), userName.check(user)); err != nil {
		return err
	}
	if user == store.AdminUser {
		return errBuiltInAdmin
	}
	return c.app.Store.DeleteUser(ctx, c.Name(), user)
}

func (c *Caller) needTokensOf(user string) error {
	if user == c.Name() {
		return nil
	}
	return cmp.Or(c.NeedAdmin("manage another user's tokens"), userName.check(user))
}

func tokenOf(row store.Token) api.Token {
	return api.Token{ID: row.ID, Name: row.Name, CreatedAt: row.CreatedAt.Time(), ExpiresAt: row.ExpiresAt.Time(), UsedAt: row.UsedAt.Time()}
}

// Tokens lists a user's tokens, without their text.
func (c *Caller) Tokens(ctx context.Context, user string) ([]api.Token, error) {
	if err := c.needTokensOf(user); err != nil {
		return nil, err
	}
	if _, err := c.app.Store.User(ctx, user); err != nil {
		return nil, err
	}
	rows, err := c.app.Store.Tokens(ctx, user)
	return convert(rows, tokenOf), err
}

// TokenLimit is when the caller's own token expires, which none that they create outlasts. It is zero for never.
func (c *Caller) TokenLimit() time.Time { return c.bearer.APIExpiresAt.Time() }

const maxTokenSeconds = 10 * 366 * 24 * 3600

// CreateToken gives a user another token, whose text is returned this once.
func (c *Caller) CreateToken(ctx context.Context, user string, request api.TokenRequest) (api.Token, error) {
	if err := cmp.Or(c.needTokensOf(user), tokenName.check(request.Name)); err != nil {
		return api.Token{}, err
	}
	if request.ExpiresIn < 0 || request.ExpiresIn > maxTokenSeconds {
		return api.Token{}, refusal.New(refusal.Invalid, "expires_in must be a number of seconds up to ten years, or 0 for never")
	}
	minted := store.MintToken(user, store.TokenAPI, request.Name, time.Duration(request.ExpiresIn)*time.Second)
	// A token that expires cannot be traded for one that outlives it.
	if limit := c.bearer.APIExpiresAt; limit != 0 {
		minted.ExpiresAt = min(cmp.Or(minted.ExpiresAt, limit), limit)
	}
	if err := c.app.Store.CreateToken(ctx, c.Name(), minted); err != nil {
		return api.Token{}, err
	}
	token := tokenOf(minted.Token)
	token.Token = minted.Text
	return token, nil
}

// RevokeToken ends a token, and every session and stream that was opened with it.
func (c *Caller) RevokeToken(ctx context.Context, user, id string) error {
	if err := cmp.Or(c.needTokensOf(user), checkText(id)); err != nil {
		return err
	}
	tokens, err := c.app.Store.Tokens(ctx, user)
	if err != nil {
		return err
	}
	for _, token := range tokens {
		if token.ID == id && token.Kind == store.TokenBootstrap {
			return errBuiltInAdmin
		}
	}
	return c.app.Store.RevokeToken(ctx, c.Name(), user, id)
}
