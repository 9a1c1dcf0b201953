package cloud

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/cloud/rest"
)

// describeHost prints what to compare with a machine's offer.
const describeHost = "exec 2>/dev/null; uname -sm; nvidia-smi -L; docker version --format 'Docker {{.Server.Version}}'; " +
	`awk '$1+0 {print "memory limit", $1/2^30, "GB"}' /sys/fs/cgroup/memory.max; true`

// checkHost is a machine that a check has rented, with a key of its own.
type checkHost struct {
	backend.Machine
	signer ssh.Signer
}

func newCheckHost() (checkHost, error) {
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return checkHost{}, err
	}
	signer, err := ssh.NewSignerFromKey(private)
	return checkHost{signer: signer}, err
}

func (h checkHost) publicKey() string { return string(ssh.MarshalAuthorizedKey(h.signer.PublicKey())) }

// run returns what a command prints, on one line.
func (h checkHost) run(ctx context.Context, command string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	address := net.JoinHostPort(h.SSHHost, strconv.Itoa(h.SSHPort))
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return "", fmt.Errorf("reach the machine: %w", err)
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	// The machine is new, so its key is unknown, and nothing secret is sent.
	config := &ssh.ClientConfig{User: h.SSHUser, Auth: []ssh.AuthMethod{ssh.PublicKeys(h.signer)}, HostKeyCallback: ssh.InsecureIgnoreHostKey()}
	client, channels, requests, err := ssh.NewClientConn(conn, address, config)
	if err != nil {
		return "", fmt.Errorf("log in to %s: %w", address, err)
	}
	session, err := ssh.NewClient(client, channels, requests).NewSession()
	if err != nil {
		return "", fmt.Errorf("open a session on %s: %w", address, err)
	}
	said, err := session.Output(command)
	if err != nil {
		return "", fmt.Errorf("run a command on %s: %w", address, err)
	}
	return rest.Tidy(strings.ReplaceAll(strings.TrimSpace(string(said)), "\n", "; ")), nil
}
