package worker

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/temporal/connect"
	"github.com/berth-run/berth/internal/wire"
)

// setEnv sets the variables that are named without their TEMPORAL_, and empties the others.
func setEnv(t *testing.T, env map[string]string) {
	for name := range strings.FieldsSeq("ADDRESS NAMESPACE API_KEY TLS TLS_SERVER_NAME TLS_SERVER_CA_CERT_DATA TLS_CLIENT_CERT_DATA TLS_CLIENT_KEY_DATA") {
		t.Setenv("TEMPORAL_"+name, env[name])
	}
}

func TestEveryVariableIsRead(t *testing.T) {
	setEnv(t, map[string]string{
		"ADDRESS": "127.0.0.1:7233", "NAMESPACE": "berth", "API_KEY": "api", "TLS": "true", "TLS_SERVER_NAME": "name",
		"TLS_SERVER_CA_CERT_DATA": "ca", "TLS_CLIENT_CERT_DATA": "cert", "TLS_CLIENT_KEY_DATA": "key",
	})
	endpoint, err := endpointFromEnv()
	require.NoError(t, err)
	require.Equal(t, connect.Endpoint{
		Address: "127.0.0.1:7233", Namespace: "berth", APIKey: "api",
		TLS: &connect.TLS{CA: []byte("ca"), Cert: []byte("cert"), Key: []byte("key"), ServerName: "name"},
	}, endpoint)
}

func TestCredentialsImplyTLSUnlessItIsTurnedOff(t *testing.T) {
	for _, c := range []struct {
		key, tls string
		want     bool
	}{{"", "", false}, {"api", "", true}, {"api", "false", false}, {"", "true", true}} {
		setEnv(t, map[string]string{"ADDRESS": "127.0.0.1:7233", "NAMESPACE": "berth", "API_KEY": c.key, "TLS": c.tls})
		endpoint, err := endpointFromEnv()
		require.NoError(t, err)
		require.Equal(t, c.want, endpoint.TLS != nil, "%+v", c)
	}
}

func TestMistakesAreNamedBeforeAnythingIsDialled(t *testing.T) {
	setEnv(t, nil)
	_, err := New(t.Context(), "hooks")
	require.ErrorContains(t, err, "berth temporal env")
	_, err = New(t.Context(), wire.TaskQueue)
	require.ErrorContains(t, err, "Berth's own")

	setEnv(t, map[string]string{"ADDRESS": "127.0.0.1:7233", "NAMESPACE": "berth", "TLS": "maybe"})
	_, err = New(t.Context(), "hooks")
	require.ErrorContains(t, err, `TEMPORAL_TLS must be true or false, not "maybe"`)
}

func TestItLinksNoServerDatabaseOrCloud(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	require.Contains(t, string(out), "go.temporal.io/sdk/worker\n")
	for _, heavy := range []string{
		"go.temporal.io/server", "github.com/temporalio/ui-server", "modernc.org/", "github.com/lib/pq", "github.com/jmoiron/sqlx",
		"github.com/aws/", "github.com/labstack/", "berth/internal/store", "berth/internal/cloud", "berth/internal/host",
	} {
		require.NotContains(t, string(out), heavy)
	}
}
