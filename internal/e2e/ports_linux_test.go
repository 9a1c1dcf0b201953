package e2e

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/berth-run/berth/internal/testkit/berthtest"
)

// listeningAddresses asks the kernel for a process's TCP listeners, all of which must be on 127.0.0.1.
func listeningAddresses(t *testing.T, pid int) []string {
	own := map[string]bool{}
	descriptors, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	require.NoError(t, err)
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor) // it may have been closed since
		own[target] = true
	}
	var addresses []string
	for _, table := range []string{"tcp", "tcp6"} {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/net/%s", pid, table)) // tcp6 may be absent
		for line := range strings.Lines(string(text)) {
			if fields := strings.Fields(line); fields[3] == "0A" && own["socket:["+fields[9]+"]"] {
				ip, hexPort, _ := strings.Cut(fields[1], ":")
				require.Equal(t, "0100007F", ip, "a listener is not on 127.0.0.1")
				port, err := strconv.ParseUint(hexPort, 16, 16)
				require.NoError(t, err)
				addresses = append(addresses, fmt.Sprint("127.0.0.1:", port))
			}
		}
	}
	return addresses
}

func askGRPCHealth(t *testing.T, address string, transport credentials.TransportCredentials) error {
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(transport))
	require.NoError(t, err)
	defer func() { _ = conn.Close() }()
	ctx, cancel := context.WithTimeout(t.Context(), berthtest.Patience)
	defer cancel()
	_, err = grpc_health_v1.NewHealthClient(conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{})
	return err
}

func TestEveryTemporalPortIsClosedToOtherLocalUsers(t *testing.T) {
	t.Parallel()
	r, neighbour := berthtest.Start(t, berthtest.Options{}), berthtest.Start(t, berthtest.Options{})
	own, err := r.Endpoint().TLS.ClientConfig()
	require.NoError(t, err)
	other, err := neighbour.Endpoint().TLS.ClientConfig()
	require.NoError(t, err)
	// These trust the server, so a failure is the server's refusal.
	anonymous, foreign := own.Clone(), own.Clone()
	anonymous.Certificates = nil
	foreign.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &other.Certificates[0], nil }

	addresses := listeningAddresses(t, r.Server.PID())
	require.Len(t, addresses, 4, "berthd's own port, and Temporal's frontend, history and matching")
	for _, address := range addresses {
		if address == r.Address {
			continue
		}
		require.NoError(t, askGRPCHealth(t, address, credentials.NewTLS(own)), address)
		require.Error(t, askGRPCHealth(t, address, insecure.NewCredentials()), "%s takes plain text", address)
		require.Error(t, askGRPCHealth(t, address, credentials.NewTLS(anonymous)), "%s takes a client without a certificate", address)
		require.Error(t, askGRPCHealth(t, address, credentials.NewTLS(foreign)), "%s takes another installation's certificate", address)
	}

	const namespaces = "/temporal/api/v1/namespaces"
	require.Contains(t, string(r.Send(http.MethodGet, namespaces, nil).Body), "BerthPriority")
	require.NotEqual(t, http.StatusOK, r.User("").Send(http.MethodGet, namespaces, nil).Status)
}
