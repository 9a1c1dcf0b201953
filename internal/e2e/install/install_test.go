package install

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/testkit"
	"github.com/berth-run/berth/internal/testkit/berthtest"
)

// This tests the last commit, not the working tree, so it also finds a file that was never added.
func TestInstallingFromAFreshCloneAndFromARelease(t *testing.T) {
	if testing.Short() || berthtest.OnPostgres() {
		t.Skip("it links berthd twice more, and is the same on any database")
	}
	if _, err := os.Stat(berthtest.SourcePath(t, ".git")); err != nil {
		t.Skip("this copy of the source is not a git repository")
	}
	t.Parallel()
	work, git := t.TempDir(), testkit.Need(t, "git", "git")
	clone, bin, unpacked := filepath.Join(work, "clone"), filepath.Join(work, "bin"), filepath.Join(work, "unpacked")
	berthtest.RunTool(t, work, nil, git, "clone", "--quiet", "file://"+berthtest.SourcePath(t, "."), clone)
	berthtest.RunTool(t, clone, []string{"GOBIN=" + bin}, "go", "install", "./cmd/...")

	// The release's own flags would compile every dependency again.
	platform, name := runtime.GOOS+"/"+runtime.GOARCH, "berth_v0.0.1-test_"+runtime.GOOS+"_"+runtime.GOARCH
	berthtest.RunTool(t, work, []string{
		"PLATFORMS=" + platform, "SERVER_PLATFORMS=" + platform, "BUILD_FLAGS=", "CGO_ENABLED=" + berthtest.RunTool(t, clone, nil, "go", "env", "CGO_ENABLED"),
	}, filepath.Join(clone, "deploy/release.sh"), "v0.0.1-test", "unpacked")
	berthtest.RunTool(t, unpacked, nil, "tar", "-xzf", name+".tar.gz")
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
