package store

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/hex"
	"encoding/pem"
	"strings"

	"golang.org/x/crypto/ssh"
)

// Identity tells this installation from any other, on hosts and in clouds.
type Identity struct {
	ID string `json:"id"`
	// The key pair opens rented machines.
	SSHPrivateKey string `json:"ssh_private_key"`
	SSHPublicKey  string `json:"ssh_public_key"`
}

// Identity returns what was generated when the database was first opened.
func (s *Store) Identity() Identity { return s.identity }

func (s *Store) loadIdentity(ctx context.Context) error {
	const name = "identity"
	fresh, err := newIdentity()
	if err != nil {
		return err
	}
	sealed, err := seal(s, name, fresh)
	if err != nil {
		return err
	}
	return s.write(ctx, func(t *tx) error {
		if err := t.exec(`INSERT INTO settings (name, sealed_value) VALUES (?, ?) ON CONFLICT DO NOTHING`, name, sealed); err != nil {
			return err
		}
		if err := t.get(&sealed, `SELECT sealed_value FROM settings WHERE name = ?`, name); err != nil {
			return err
		}
		s.identity, err = unseal[Identity](s, name, sealed)
		return err
	})
}

func newIdentity() (Identity, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return Identity{}, err
	}
	block, err := ssh.MarshalPrivateKey(private, "")
	if err != nil {
		return Identity{}, err
	}
	authorized, err := ssh.NewPublicKey(public)
	if err != nil {
		return Identity{}, err
	}
	return Identity{
		ID:            NewID()[:8],
		SSHPrivateKey: string(pem.EncodeToMemory(block)),
		SSHPublicKey:  strings.TrimSpace(string(ssh.MarshalAuthorizedKey(authorized))),
	}, nil
}

// NewID returns 16 random hex digits. The first is a decimal digit, which no name starts with.
func NewID() string {
	var random [8]byte
	_, _ = rand.Read(random[:]) // never fails
	random[0] %= 0xa0
	return hex.EncodeToString(random[:])
}
