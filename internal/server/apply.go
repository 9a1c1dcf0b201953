package server

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/berth-run/berth/internal/cli"
	"github.com/berth-run/berth/internal/control"
)

// checkApplyFile refuses a bad file before anything is started or written.
func (d *daemon) checkApplyFile(ctx context.Context) error {
	if d.flags.Apply == "" {
		return nil
	}
	if cli.Run(ctx, []string{"validate", "--file=" + d.flags.Apply}, cli.Process{Stdout: io.Discard, Stderr: os.Stderr, Environ: os.Environ()}) != 0 {
		return fmt.Errorf("--apply: cannot use %s", d.flags.Apply)
	}
	return nil
}

// awaitHealthy gives the local fleet time for its check. If that fails, the plan will say why.
func (d *daemon) awaitHealthy(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	for d.control.Healthy(ctx) != nil && ctx.Err() == nil {
		time.Sleep(20 * time.Millisecond)
	}
}

// apply runs `berth apply` in this process. It reaches the API through a loopback port of its own,
// since the public URL may lead to a proxy, or to a certificate that this machine does not trust.
func (d *daemon) apply(ctx context.Context) {
	d.awaitHealthy(ctx)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		d.log.Error("--apply: listen on loopback", "error", err)
		return
	}
	defer d.serveHTTP(listener, d.handler, nil)()
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", listener.Addr().String())
	}
	transport := &http.Transport{DialContext: dial, DialTLSContext: dial}
	defer transport.CloseIdleConnections()
	code := cli.Run(ctx, []string{"apply", "--yes", "--file=" + d.flags.Apply}, cli.Process{
		Stdout:    os.Stdout,
		Stderr:    os.Stderr,
		Environ:   append(os.Environ(), "BERTH_URL="+d.publicURL(), "BERTH_TOKEN="+d.adminToken, "BERTH_PROJECT="+control.MainProject),
		Transport: transport,
	})
	if code != 0 && ctx.Err() == nil {
		d.log.Warn("--apply did not succeed", "file", d.flags.Apply, "exit_code", code)
	}
}
