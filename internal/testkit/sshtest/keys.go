package sshtest

import (
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/ssh"
)

// NewKey returns a private key in PEM and its public half as in authorized_keys.
func NewKey() (private, public string) {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		panic(err)
	}
	block, err := ssh.MarshalPrivateKey(key, "")
	if err != nil {
		panic(err)
	}
	private = string(pem.EncodeToMemory(block))
	if public, err = publicHalf(private); err != nil {
		panic(err)
	}
	return private, public
}

func publicHalf(private string) (string, error) {
	signer, err := ssh.ParsePrivateKey([]byte(private))
	if err != nil {
		return "", err
	}
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(signer.PublicKey()))), nil
}

// HostKey is the host's public key, as Inspect reports it.
func (s *Server) HostKey() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.hostKey
}

// ChangeHostKey restarts sshd with a new key, as after a reinstall.
func (s *Server) ChangeHostKey() error {
	if err := s.writeHostKey(); err != nil {
		return err
	}
	return s.Restart()
}

func (s *Server) writeHostKey() error {
	private, public := NewKey()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hostKey = public
	return os.WriteFile(filepath.Join(s.dir, "host_key"), []byte(private), 0o600)
}

func (s *Server) writeKeys(config Config) error {
	public, err := publicHalf(s.PrivateKey)
	if err != nil {
		return err
	}
	authorized := strings.Join(append([]string{public}, config.AuthorizedKeys...), "\n") + "\n"
	return errors.Join(
		s.writeHostKey(),
		os.WriteFile(s.KeyFile, []byte(s.PrivateKey), 0o600),
		os.WriteFile(filepath.Join(s.dir, "authorized_keys"), []byte(authorized), 0o600),
	)
}
