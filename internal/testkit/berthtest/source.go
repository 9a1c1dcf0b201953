package berthtest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// SourcePath returns the full path of a file of the repository.
func SourcePath(t testing.TB, name string) string {
	t.Helper()
	root, err := sourceDir()
	require.NoError(t, err)
	return filepath.Join(root, name)
}

// RunTool runs a build tool in the developer's own environment, and so with Go's cache.
func RunTool(t testing.TB, dir string, env []string, program string, args ...string) string {
	t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s:\n%s", cmd, out)
	return strings.TrimSpace(string(out))
}
