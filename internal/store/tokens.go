package store

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"strings"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
)

// TokenKind says where a token is accepted.
type TokenKind string

// The kinds of token. The first two go in an Authorization header, a session in a cookie, and a link in a URL.
const (
	TokenAPI       TokenKind = "api"
	TokenBootstrap TokenKind = "bootstrap"
	TokenSession   TokenKind = "session"
	TokenLink      TokenKind = "link"
)

// AdminUser is the server admin that every installation starts with.
const AdminUser = "admin"

const (
	// minTokenLength keeps a token that an operator chose from being guessed.
	minTokenLength = 16
	// LinkLifetime is how long a sign-in link works.
	LinkLifetime = 15 * time.Minute
)

// Token is a row of tokens, without its hash.
type Token struct {
	ID        string         `db:"id"`
	User      string         `db:"user_name"`
	Kind      TokenKind      `db:"kind"`
	Name      string         `db:"name"`
	ParentID  sql.NullString `db:"parent_id"`
	CreatedAt Micros         `db:"created_at"`
	ExpiresAt Micros         `db:"expires_at"`
	UsedAt    Micros         `db:"used_at"`
}

// label names a token in the audit trail, where it may outlast the token.
func (t Token) label() string {
	if t.Name == "" {
		return t.ID
	}
	return t.Name + " (" + t.ID + ")"
}

const tokenColumns = `t.id, t.user_name, t.kind, t.name, t.parent_id, t.created_at, t.expires_at, t.used_at`

// NewToken is a token whose text is still known.
type NewToken struct {
	Token
	Text string
}

// MintToken makes a random token, which works once it is stored. A lifetime of 0 never ends.
func MintToken(user string, kind TokenKind, name string, lifetime time.Duration) NewToken {
	token := Token{ID: NewID(), User: user, Kind: kind, Name: name, CreatedAt: Now()}
	if lifetime > 0 {
		token.ExpiresAt = At(time.Now().Add(lifetime))
	}
	return NewToken{Token: token, Text: "berth_" + strings.ToLower(rand.Text())}
}

// Derive makes a session or a link that ends no later than the API token behind t, and is revoked with it.
func (t Token) Derive(kind TokenKind, lifetime time.Duration) NewToken {
	derived := MintToken(t.User, kind, "", lifetime)
	derived.ParentID = t.ParentID
	if !t.ParentID.Valid {
		derived.ParentID = sql.NullString{String: t.ID, Valid: true}
	}
	return derived
}

// A fast hash is enough: tokens are long and random, unlike passwords.
func hashToken(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

func (t *tx) insertToken(token NewToken) error {
	return t.exec(`INSERT INTO tokens (id, hash, user_name, kind, name, parent_id, created_at, expires_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?)`,
		token.ID, hashToken(token.Text), token.User, token.Kind, token.Name, token.ParentID, token.CreatedAt, token.ExpiresAt)
}

// CreateToken stores a token, and forgets those that have expired.
func (s *Store) CreateToken(ctx context.Context, by string, token NewToken) error {
	return s.write(ctx, func(t *tx) error {
		if _, err := t.user(token.User); err != nil {
			return err
		}
		if err := t.exec(`DELETE FROM tokens WHERE expires_at > 0 AND expires_at < ?`, Now()); err != nil {
			return err
		}
		if err := t.insertToken(token); err != nil {
			return err
		}
		switch token.Kind {
		case TokenLink:
			return nil // recorded if it is used
		case TokenSession:
			return t.audit(AuditEntry{User: by, Action: "user.sign_in", Target: token.User})
		default:
			return t.audit(AuditEntry{User: by, Action: "token.create", Target: token.User, Detail: token.label()})
		}
	})
}

// Tokens lists a user's API tokens that still work, oldest first.
func (s *Store) Tokens(ctx context.Context, user string) ([]Token, error) {
	var tokens []Token
	err := s.list(ctx, &tokens, `SELECT `+tokenColumns+` FROM tokens t
		WHERE user_name = ? AND kind IN (?, ?) AND (expires_at = 0 OR expires_at > ?) ORDER BY created_at, id`,
		user, TokenAPI, TokenBootstrap, Now())
	return tokens, err
}

// RevokeToken ends a user's API token, and the sessions and links that came from it.
func (s *Store) RevokeToken(ctx context.Context, by, user, id string) error {
	return s.write(ctx, func(t *tx) error {
		token := Token{ID: id}
		if err := t.get(&token.Name, `DELETE FROM tokens WHERE user_name = ? AND id = ? RETURNING name`, user, id); err != nil {
			return orNotFound(err, "user %q has no token with that ID", user)
		}
		t.touch(AccessTopic)
		return t.audit(AuditEntry{User: by, Action: "token.revoke", Target: user, Detail: token.label()})
	})
}

// SpendToken removes a session or a link. Of several callers at once, only one is told true.
func (s *Store) SpendToken(ctx context.Context, id string) (spent bool, err error) {
	err = s.write(ctx, func(t *tx) (err error) {
		t.touch(AccessTopic)
		spent, err = t.update(`DELETE FROM tokens WHERE id = ? AND kind IN (?, ?)`, id, TokenSession, TokenLink)
		return err
	})
	return spent, err
}

// MarkTokenUsed records that a token is in use.
func (s *Store) MarkTokenUsed(ctx context.Context, id string) error {
	return s.write(ctx, func(t *tx) error { return t.exec(`UPDATE tokens SET used_at = ? WHERE id = ?`, Now(), id) })
}

// Bearer is a token that works, with the rights of its user.
type Bearer struct {
	Token
	Admin bool `db:"admin"`
	// APIExpiresAt is when the token, or the API token behind a session or a link, expires.
	APIExpiresAt Micros `db:"api_expires_at"`
	// Roles maps a project's name to the user's role in it.
	Roles map[string]api.Role `db:"-"`
}

// Authenticate looks a token up in one query. It refuses one that is unknown, revoked or expired.
func (s *Store) Authenticate(ctx context.Context, text string) (Bearer, error) {
	var rows []struct {
		Bearer
		Project string   `db:"project"`
		Role    api.Role `db:"role"`
	}
	now := Now()
	err := s.list(ctx, &rows, `SELECT `+tokenColumns+`, u.admin, COALESCE(parent.expires_at, t.expires_at) AS api_expires_at,
		COALESCE(m.project, '') AS project, COALESCE(m.role, '') AS role
		FROM tokens t JOIN users u ON u.name = t.user_name
		LEFT JOIN tokens parent ON parent.id = t.parent_id LEFT JOIN members m ON m.user_name = u.name
		WHERE t.hash = ? AND (t.expires_at = 0 OR t.expires_at > ?) AND (COALESCE(parent.expires_at, 0) = 0 OR parent.expires_at > ?)`,
		hashToken(text), now, now)
	if err != nil {
		return Bearer{}, err
	}
	if len(rows) == 0 {
		return Bearer{}, refusal.New(refusal.Unauthenticated, "the token is unknown, revoked or expired")
	}
	bearer := rows[0].Bearer
	bearer.Roles = make(map[string]api.Role, len(rows))
	for _, row := range rows {
		if row.Project != "" {
			bearer.Roles[row.Project] = row.Role
		}
	}
	return bearer, nil
}

// GenerateToken returns a random text that is fit to be the admin's token.
func GenerateToken() string { return MintToken(AdminUser, TokenBootstrap, "", 0).Text }

// EnsureAdmin makes AdminUser a server admin who has that token, and revokes the one that an earlier call gave.
func (s *Store) EnsureAdmin(ctx context.Context, text string) error {
	if len(text) < minTokenLength || strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return refusal.New(refusal.Invalid, "the admin token must be at least %d printable ASCII characters, without spaces", minTokenLength)
	}
	return s.write(ctx, func(t *tx) error {
		// The upsert locks the row, so processes that start together take turns.
		err := t.exec(`INSERT INTO users (name, admin, created_at) VALUES (?, TRUE, ?) ON CONFLICT (name) DO UPDATE SET admin = TRUE`, AdminUser, Now())
		if err != nil {
			return err
		}
		if err := t.exec(`DELETE FROM tokens WHERE kind = ? AND hash <> ?`, TokenBootstrap, hashToken(text)); err != nil {
			return err
		}
		t.touch(AccessTopic)
		var owners []string
		if err := t.list(&owners, `SELECT user_name FROM tokens WHERE hash = ?`, hashToken(text)); err != nil {
			return err
		}
		switch {
		case len(owners) == 0:
			token := MintToken(AdminUser, TokenBootstrap, "admin-token", 0)
			token.Text = text
			return t.insertToken(token)
		case owners[0] != AdminUser:
			return refusal.New(refusal.Conflict, "the admin token already belongs to user %q", owners[0])
		default:
			return nil
		}
	})
}

// SignInLink returns a link that signs a browser in, once, as the holder of an API token.
func (s *Store) SignInLink(ctx context.Context, text string) (api.SignInLink, error) {
	bearer, err := s.Authenticate(ctx, text)
	if err != nil {
		return api.SignInLink{}, err
	}
	link := bearer.Derive(TokenLink, LinkLifetime)
	return api.SignInLink{Path: "/signin?code=" + link.Text, ExpiresAt: link.ExpiresAt.Time()}, s.CreateToken(ctx, bearer.User, link)
}
