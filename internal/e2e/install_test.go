package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/testkit"
	"github.com/berth-run/berth/internal/testkit/berthtest"
)

// runTool runs a build tool in the developer's own environment, and so with Go's cache.
func runTool(t *testing.T, dir string, env []string, program string, args ...string) string {
	t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s:\n%s", cmd, out)
	return strings.TrimSpace(string(out))
}

// This tests the last commit, not the working tree, so it also finds a file that was never added.
func TestInstallingFromAFreshCloneAndFromARelease(t *testing.T) {
	if testing.Short() || berthtest.OnPostgres() {
		t.Skip("it links berthd twice more, and is the same on any database")
	}
	if _, err := os.Stat(sourcePath(t, ".git")); err != nil {
		t.Skip("this copy of the source is not a git repository")
	}
	t.Parallel()
	work, git := t.TempDir(), testkit.Need(t, "git", "git")
	clone, bin, unpacked := filepath.Join(work, "clone"), filepath.Join(work, "bin"), filepath.Join(work, "unpacked")
	runTool(t, work, nil, git, "clone", "--quiet", "file://"+sourcePath(t, "."), clone)
	runTool(t, clone, []string{"GOBIN=" + bin}, "go", "install", "./cmd/...")

	// The release's own flags would compile every dependency again.
	platform, name := runtime.GOOS+"/"+runtime.GOARCH, "berth_v0.0.1-test_"+runtime.GOOS+"_"+runtime.GOARCH
	runTool(t, work, []string{
		"PLATFORMS=" + platform, "SERVER_PLATFORMS=" + platform, "BUILD_FLAGS=", "CGO_ENABLED=" + runTool(t, clone, nil, "go", "env", "CGO_ENABLED"),
	}, filepath.Join(clone, "deploy/release.sh"), "v0.0.1-test", "unpacked")
	runTool(t, unpacked, nil, "tar", "-xzf", name+".tar.gz")
	sums, err := os.ReadFile(filepath.Join(unpacked, "SHA256SUMS"))
	require.NoError(t, err)
	require.Contains(t, string(sums), name)

	example := filepath.Join(work, "hello.yml")
	require.NoError(t, os.Rename(filepath.Join(clone, "examples/hello.yml"), example))
	require.NoError(t, os.RemoveAll(clone), "the binaries need nothing from the source")

	t.Run("go install", func(t *testing.T) {
		runReadmeExample(t, berthtest.New(t, berthtest.Options{}), berthtest.Binaries(bin), example)
	})
	t.Run("release", func(t *testing.T) {
		r, release := berthtest.New(t, berthtest.Options{}), berthtest.Binaries(filepath.Join(unpacked, name))
		require.Contains(t, r.Output(r.Command(release.Berthd(), "--version")), "v0.0.1-test")
		require.Contains(t, r.Output(r.Command(release.Berth(), "--version")), "v0.0.1-test")
		require.FileExists(t, filepath.Join(string(release), "schema/berth.schema.json"))
		runReadmeExample(t, r, release, filepath.Join(string(release), "examples/hello.yml"))
	})
}
