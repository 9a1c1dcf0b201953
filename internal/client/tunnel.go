package client

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/coder/websocket"
	"golang.org/x/crypto/ssh"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/version"
)

const connectTimeout = 30 * time.Second

// JobAddress names a job that can be entered. A negative Replica means the first that is live.
type JobAddress struct {
	Run           string
	Replica, Rank int
}

// Tunnel is a connection to berthd's SSH server for one job, before SSH's handshake.
type Tunnel struct {
	net.Conn
	// HostKey is what the server will show. It came the same way as the rest of the API's replies, and is as trustworthy.
	HostKey ssh.PublicKey
}

// Tunnel opens a connection that lasts until it is closed or ctx ends.
func (c *Client) Tunnel(ctx context.Context, job JobAddress) (Tunnel, error) {
	r := c.projectRoute("runs", job.Run, "ssh").withInt("job", job.Rank)
	if job.Replica >= 0 {
		r = r.withInt("replica", job.Replica)
	}
	dialing, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	socket, response, err := websocket.Dial(dialing, c.entry.URL+string(r), &websocket.DialOptions{
		HTTPClient: c.http,
		HTTPHeader: http.Header{"Authorization": {"Bearer " + c.entry.Token}, "User-Agent": {"berth/" + version.String()}},
	})
	switch {
	case err != nil && response != nil && response.StatusCode != http.StatusSwitchingProtocols:
		return Tunnel{}, c.problem(response)
	case err != nil:
		return Tunnel{}, c.connectionError(err)
	}
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(response.Header.Get(api.HeaderHostKey)))
	if err != nil {
		_ = socket.CloseNow()
		return Tunnel{}, fmt.Errorf("the reply from %s lacks the header %s, which a proxy in between must pass on", c.entry.URL, api.HeaderHostKey)
	}
	return Tunnel{Conn: websocket.NetConn(ctx, socket, websocket.MessageBinary), HostKey: key}, nil
}

// Link is an SSH connection into a job.
type Link struct {
	*ssh.Client
	HostKey ssh.PublicKey
}

// Enter connects to a job until the link is closed or ctx ends.
func (c *Client) Enter(ctx context.Context, job JobAddress) (*Link, error) {
	tunnel, err := c.Tunnel(ctx, job)
	if err != nil {
		return nil, err
	}
	tooSlow := time.AfterFunc(connectTimeout, func() { _ = tunnel.Close() })
	defer tooSlow.Stop()
	conn, channels, requests, err := ssh.NewClientConn(tunnel, job.Run, &ssh.ClientConfig{User: "berth", HostKeyCallback: ssh.FixedHostKey(tunnel.HostKey)})
	if err != nil {
		return nil, c.connectionError(err)
	}
	return &Link{Client: ssh.NewClient(conn, channels, requests), HostKey: tunnel.HostKey}, nil
}

// EnterWhenUp is Enter that outlasts any outage, so an error is final.
func (c *Client) EnterWhenUp(ctx context.Context, job JobAddress) (*Link, error) {
	for pause := backoff(0); ; pause.wait(ctx) {
		if link, err := c.Enter(ctx, job); !Transient(err) || ctx.Err() != nil {
			return link, err
		}
	}
}
