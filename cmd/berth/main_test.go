package main

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// The client has to start fast and build for any laptop, which the server's libraries would end.
func TestClientLinksNoServerCode(t *testing.T) {
	listed, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	require.Contains(t, string(listed), "berth/internal/cli\n")
	for pkg := range strings.Lines(string(listed)) {
		for _, banned := range []string{
			"go.temporal.io/", "github.com/temporalio/", "google.golang.org/grpc", "database/sql\n", "sqlx", "sqlite", "lib/pq",
			"github.com/aws/", "labstack/echo", "prometheus",
			"berth/internal/cloud", "berth/internal/store", "berth/internal/control", "berth/internal/host", "berth/web",
		} {
			require.NotContains(t, pkg, banned)
		}
	}
}
