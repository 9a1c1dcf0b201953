package berthtest

import (
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/temporal/connect"
	"github.com/berth-run/berth/internal/testkit"
)

// Endpoint returns how to reach the rig's Temporal, as `berth temporal env` gives it to an admin.
func (r *Rig) Endpoint() connect.Endpoint {
	r.t.Helper()
	var env api.TemporalEnv
	r.API(http.MethodGet, "/api/v1/temporal/env", nil, &env)
	endpoint := connect.Endpoint{Address: env.Address, Namespace: env.Namespace, APIKey: env.APIKey}
	if env.TLS {
		endpoint.TLS = &connect.TLS{CA: []byte(env.CACert), Cert: []byte(env.ClientCert), Key: []byte(env.ClientKey), ServerName: env.ServerName}
	}
	return endpoint
}

// Temporal returns a client of the rig's Temporal, which reconnects after a restart and is closed after the test.
func (r *Rig) Temporal() client.Client {
	r.t.Helper()
	c, err := connect.Dial(r.t.Context(), r.Endpoint(), slog.New(slog.DiscardHandler))
	require.NoError(r.t, err)
	r.t.Cleanup(c.Close)
	return c
}

// TemporalCLI returns the path of the temporal command, from PATH or from where .ci/run puts it.
func TemporalCLI(t testing.TB) string {
	t.Helper()
	if path, err := exec.LookPath("/opt/berth-ci/temporal/bin/temporal"); err == nil {
		return path
	}
	return testkit.Need(t, "temporal", "Temporal's CLI (temporalio-cli on conda-forge)")
}

// StartTemporal runs a separate Temporal server until the test ends, and returns its address.
func StartTemporal(t testing.TB) string {
	t.Helper()
	address, err := FreeAddress()
	require.NoError(t, err)
	ip, port, _ := net.SplitHostPort(address)
	dir := t.TempDir()
	cmd := exec.Command(TemporalCLI(t), "server", "start-dev", "--ip", ip, "--port", port, "--headless", "--log-level", "error",
		"--dynamic-config-value", "frontend.enableServerVersionCheck=false",
		"--dynamic-config-value", "history.transferProcessorMaxPollRPS=1000")
	cmd.Env = []string{"HOME=" + dir, "PATH=" + os.Getenv("PATH")}
	server, err := Spawn(cmd, filepath.Join(dir, "log"))
	require.NoError(t, err)
	t.Cleanup(server.Kill)
	require.NoError(t, server.AwaitReady(func() error {
		c, err := connect.Dial(t.Context(), connect.Endpoint{Address: address, Namespace: "default"}, slog.New(slog.DiscardHandler))
		if err == nil {
			c.Close()
		}
		return err
	}))
	return address
}
