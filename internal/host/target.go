// Package host runs jobs on a machine, local or over SSH.
//
// Both kinds are driven the same way: berthd keeps a few POSIX shells open on the machine, loads the
// functions of scripts/ into them, and calls those. A job's supervisor is a detached fork of such a
// shell, so it outlives berthd, and an upgrade never touches a running job. docs/hosts.md describes
// what is kept on the machine.
package host

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net"
	"strconv"
	"strings"
)

// Target says how to reach a machine.
type Target struct {
	// LocalDir, when set, means this machine, with its state in that folder. Other fields are ignored.
	LocalDir string

	Hostname     string
	Address      string // where to connect, if Hostname is an alias
	Port         int    // 0 means 22
	User         string
	PrivateKey   string // one or more in PEM, without a passphrase
	Certificates string // of those keys, one a line
	HostKey      string // pinned, as in authorized_keys; empty at first contact
	Jump         *Target
	// StateDir is absolute or under ~, and replaces ~/.berth.
	StateDir string
}

// HostKeys returns the pinned keys of the host and then of its jump hosts, the nearest first.
func (t Target) HostKeys() []string {
	if t.Jump == nil {
		return []string{t.HostKey}
	}
	return append([]string{t.HostKey}, t.Jump.HostKeys()...)
}

// Pinned returns a copy with those keys, in the order of HostKeys. A machine that gets none is unpinned.
func (t Target) Pinned(keys ...string) Target {
	if t.HostKey = ""; len(keys) > 0 {
		t.HostKey, keys = keys[0], keys[1:]
	}
	if t.Jump != nil {
		t.Jump = new(t.Jump.Pinned(keys...))
	}
	return t
}

// HostKeys returns the keys that the host and its jump hosts showed, for Target.Pinned.
func (f Facts) HostKeys() []string {
	return append([]string{f.HostKey}, strings.Split(f.JumpHostKey, "\n")...)
}

// NetworkName is the name or address by which the network knows the machine.
func (t Target) NetworkName() string { return cmp.Or(t.Address, t.Hostname) }

// String names the machine without its credentials.
func (t Target) String() string {
	if t.local() {
		return "the local machine"
	}
	return t.User + "@" + t.address()
}

func (t Target) local() bool { return t.LocalDir != "" }

func (t Target) address() string {
	return net.JoinHostPort(t.NetworkName(), strconv.Itoa(cmp.Or(t.Port, 22)))
}

// identity differs whenever two targets may not share a connection.
func (t Target) identity() [sha256.Size]byte {
	var text []byte
	for hop := &t; hop != nil; hop = hop.Jump {
		text = fmt.Appendf(text, "%q", []string{hop.LocalDir, hop.address(), hop.User, hop.PrivateKey, hop.Certificates, hop.HostKey, hop.StateDir})
	}
	return sha256.Sum256(text)
}
