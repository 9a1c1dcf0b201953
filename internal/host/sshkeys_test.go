package host_test

import (
	"crypto/rand"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/testkit/sshtest"
)

func TestACertificateOrAnyOfSeveralKeysLogsIn(t *testing.T) {
	t.Parallel()
	authority, trusted := sshtest.NewKey()
	server := sshtest.Start(t, sshtest.Config{AuthorizedKeys: []string{"cert-authority " + trusted}})
	stranger, _ := sshtest.NewKey()
	signer := func(key string) ssh.Signer {
		signer, err := ssh.ParsePrivateKey([]byte(key))
		require.NoError(t, err)
		return signer
	}
	certify := func(user string, valid time.Duration) string {
		cert := &ssh.Certificate{
			Key: signer(stranger).PublicKey(), CertType: ssh.UserCert, ValidPrincipals: []string{user}, ValidBefore: uint64(time.Now().Add(valid).Unix()),
		}
		require.NoError(t, cert.SignCert(rand.Reader, signer(authority)))
		return string(ssh.MarshalAuthorizedKey(cert))
	}
	logIn := func(keys, certificates string) error {
		target := server.Target()
		target.PrivateKey, target.Certificates = keys, certificates
		return connect(t, target, host.Options{}).Probe(t.Context())
	}
	require.NoError(t, logIn(stranger+server.PrivateKey, ""))
	require.NoError(t, logIn(stranger, certify(server.User, time.Hour)))
	require.ErrorContains(t, logIn(stranger, certify(server.User, -time.Hour)), "certificate expired at")
	require.ErrorContains(t, logIn(stranger, certify("someone-else", time.Hour)), "certificate names the user")
}

func TestEveryJumpHostOfAChainIsPinned(t *testing.T) {
	t.Parallel()
	var servers []*sshtest.Server
	var target *host.Target
	for range 3 {
		servers = append([]*sshtest.Server{sshtest.Start(t, sshtest.Config{})}, servers...)
		next := servers[0].Target()
		next.Hostname, next.Address, next.Jump = "alias.invalid", next.Hostname, target
		target = &next
	}
	facts, err := connect(t, *target, host.Options{}).Inspect(t.Context(), owner)
	require.NoError(t, err)
	pinned := target.Pinned(facts.HostKeys()...)
	require.Equal(t, []string{servers[0].HostKey(), servers[1].HostKey(), servers[2].HostKey()}, pinned.HostKeys())
	require.NoError(t, servers[2].ChangeHostKey())
	require.ErrorIs(t, connect(t, pinned, host.Options{}).Probe(t.Context()), host.ErrHostKeyChanged)
	require.NoError(t, connect(t, pinned.Pinned(), host.Options{}).Probe(t.Context()))
}
