// Package host runs jobs on a machine, local or over SSH.
//
// Both kinds are driven the same way: berthd keeps a few POSIX shells open on the machine, loads the
// functions of scripts/ into them, and calls those. A job's supervisor is a detached fork of such a
// shell, so it outlives berthd, and an upgrade never touches a running job. docs/hosts.md describes
// what is kept on the machine.
package host

import (
	"crypto/sha256"
	"fmt"
	"net"
	"strconv"
)

// Target says how to reach a machine.
type Target struct {
	// LocalDir, when set, means this machine, with its state in that folder. Other fields are ignored.
	LocalDir string

	Hostname   string
	Port       int // 0 means 22
	User       string
	PrivateKey string // PEM, without a passphrase
	HostKey    string // pinned, as in authorized_keys; empty at first contact
	Jump       *Target
}

// String names the machine without its credentials.
func (t Target) String() string {
	if t.local() {
		return "the local machine"
	}
	return t.User + "@" + t.address()
}

func (t Target) local() bool { return t.LocalDir != "" }

func (t Target) address() string {
	port := t.Port
	if port == 0 {
		port = 22
	}
	return net.JoinHostPort(t.Hostname, strconv.Itoa(port))
}

// identity differs whenever two targets may not share a connection.
func (t Target) identity() [sha256.Size]byte {
	var text []byte
	for hop := &t; hop != nil; hop = hop.Jump {
		text = fmt.Appendf(text, "%q", []string{hop.LocalDir, hop.address(), hop.User, hop.PrivateKey, hop.HostKey})
	}
	return sha256.Sum256(text)
}
