package attach

import (
	"context"
	"io"
	"net/netip"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/berth-run/berth/internal/launch"
)

const dialTimeout = 30 * time.Second

// forward joins a channel to a port on the job's localhost. Nothing else is reachable, so berthd is no way into a fleet's network.
func (c *Connection) forward(ctx context.Context, opening ssh.NewChannel) {
	var asked struct {
		Host     string
		Port     uint32
		From     string
		FromPort uint32
	}
	if ssh.Unmarshal(opening.ExtraData(), &asked) != nil || !isLocalhost(asked.Host) || asked.Port == 0 || asked.Port > 65535 {
		_ = opening.Reject(ssh.Prohibited, "Berth forwards only to ports on the job's localhost")
		return
	}
	port := int(asked.Port)
	if port == c.config.Port {
		port = launch.ServicePort(c.config)
	}
	dialing, cancel := context.WithTimeout(ctx, dialTimeout)
	conn, err := c.machine.Dial(dialing, c.Job.ID, port)
	if cancel(); err != nil {
		_ = opening.Reject(ssh.ConnectionFailed, c.redact(err).Error())
		return
	}
	defer func() { _ = conn.Close() }()
	channel, requests, err := opening.Accept()
	if err != nil {
		return
	}
	defer func() { _ = channel.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	sent := make(chan struct{})
	go func() {
		_, _ = io.Copy(conn, maskSession(channel))
		if half, ok := conn.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		}
		close(sent)
	}()
	go func() {
		ssh.DiscardRequests(requests) // returns once the client has closed the channel
		<-sent
		_ = conn.Close()
	}()
	_, _ = io.Copy(channel, conn)
	_ = channel.CloseWrite()
	<-sent
}

func isLocalhost(name string) bool {
	address, err := netip.ParseAddr(name)
	return strings.EqualFold(name, "localhost") ||
		err == nil && (address.IsUnspecified() || address == netip.IPv6Loopback() || address == netip.AddrFrom4([4]byte{127, 0, 0, 1}))
}
