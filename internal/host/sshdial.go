package host

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
)

// dialTimeout bounds connecting and logging in, where the caller's context does not.
const dialTimeout = 30 * time.Second

// link is a logged-in connection, with the one to its jump host beneath it.
type link struct {
	client  *ssh.Client
	hostKey string
	jump    *link
}

// close starts from the socket: anything above it could block on a frozen network.
func (l *link) close() {
	if l.jump != nil {
		l.jump.close()
	}
	_ = l.client.Close()
}

// jumpHostKeys has a line for each jump host, the nearest first.
func (l *link) jumpHostKeys() string {
	if l.jump == nil {
		return ""
	}
	return strings.TrimSpace(l.jump.hostKey + "\n" + l.jump.jumpHostKeys())
}

func dialLink(ctx context.Context, target Target) (*link, error) {
	l := &link{}
	config, err := clientConfig(target, &l.hostKey)
	if err != nil {
		return nil, err
	}
	dial := new(net.Dialer).DialContext
	if target.Jump != nil {
		if l.jump, err = dialLink(ctx, *target.Jump); err != nil {
			return nil, fmt.Errorf("proxy_jump: %w", err)
		}
		dial = l.jump.client.DialContext
	}
	conn, err := dial(ctx, "tcp", target.address())
	abandon := func() {
		if l.jump != nil {
			l.jump.close()
		}
		if conn != nil {
			_ = conn.Close()
		}
	}
	if err != nil {
		abandon()
		return nil, fmt.Errorf("%w: connect to %s: %w", ErrUnreachable, target.address(), err)
	}
	keep := context.AfterFunc(ctx, abandon)
	sshConn, channels, requests, err := ssh.NewClientConn(conn, target.address(), config)
	if !keep() {
		return nil, fmt.Errorf("%w: %s did not finish the SSH handshake: %w", ErrUnreachable, target.address(), ctx.Err())
	}
	if err != nil {
		abandon()
		return nil, explainHandshake(target, err)
	}
	l.client = ssh.NewClient(sshConn, channels, requests)
	return l, nil
}

// clientConfig stores the key that the host shows in seen.
func clientConfig(target Target, seen *string) (*ssh.ClientConfig, error) {
	signers, err := target.signers()
	if err != nil {
		return nil, fmt.Errorf("%w: the private key for %s is unusable: %w", ErrAuth, target, err)
	}
	config := &ssh.ClientConfig{User: target.User, Auth: []ssh.AuthMethod{ssh.PublicKeys(signers...)}}
	var pinned ssh.PublicKey
	preferred := []string{ssh.KeyAlgoED25519}
	if target.HostKey != "" {
		if pinned, _, _, _, err = ssh.ParseAuthorizedKey([]byte(target.HostKey)); err != nil {
			return nil, fmt.Errorf("%w: the key pinned for %s is unreadable: %w", ErrHostKeyChanged, target.address(), err)
		}
		if preferred = []string{pinned.Type()}; pinned.Type() == ssh.KeyAlgoRSA {
			preferred = []string{ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256}
		}
	}
	// A host has several keys. Ask for the pinned kind, and take the others only to say what changed.
	config.HostKeyAlgorithms = append(preferred, ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384,
		ssh.KeyAlgoECDSA521, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256)
	config.HostKeyCallback = func(_ string, _ net.Addr, key ssh.PublicKey) error {
		if pinned == nil {
			pinned = key
			*seen = authorizedKey(key)
		} else if *seen == "" {
			*seen = authorizedKey(pinned)
		}
		if !bytes.Equal(key.Marshal(), pinned.Marshal()) {
			return fmt.Errorf("%w: %s shows %s, not the pinned %s",
				ErrHostKeyChanged, target.address(), ssh.FingerprintSHA256(key), ssh.FingerprintSHA256(pinned))
		}
		return nil
	}
	return config, nil
}

func authorizedKey(key ssh.PublicKey) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}

func explainHandshake(target Target, err error) error {
	switch {
	case errors.Is(err, ErrHostKeyChanged):
		return errors.Unwrap(err)
	// The library has no type for these.
	case strings.Contains(err.Error(), "unable to authenticate"), strings.Contains(err.Error(), "Too many authentication failures"):
		return fmt.Errorf("%w: %s does not accept the key; %s", ErrAuth, target, target.loginAdvice())
	default:
		return fmt.Errorf("%w: %s: %w", ErrUnreachable, target.address(), err)
	}
}
