package pack

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/testkit"
)

// newRepository returns an empty repository, and a function that runs git in it.
func newRepository(t *testing.T) (string, func(...string) string) {
	t.Helper()
	testkit.Need(t, "git", "git")
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", "")
	dir := t.TempDir()
	run := func(args ...string) string {
		out, err := git(t.Context(), dir, nil, append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
		require.NoError(t, err)
		return out
	}
	run("init", "-b", "main")
	return dir, run
}

func TestWorkingTreeHasUncommittedAndUntrackedChanges(t *testing.T) {
	dir, run := newRepository(t)
	writeFiles(t, dir, map[string]string{".gitignore": "build/\n*.log\n", "edited": "old", "removed": "", "build/forced": "f", "private": ""})
	run("add", "--force", ".")
	run("commit", "-m", "first")
	require.NoError(t, os.Remove(filepath.Join(dir, "removed")))
	writeFiles(t, os.Getenv("HOME"), map[string]string{".config/git/ignore": ".env"})
	writeFiles(t, dir, map[string]string{
		"edited": "new", "src/new": "n", "src/a.log": "", "build/out": "", ".env": "", "notes": "",
		".git/info/exclude": "notes\n.berthignore", ".berthignore": "private\n.gitignore",
	})
	require.Equal(t, map[string]string{"edited": "new", "src/new": "n", "build/forced": "f"}, unpack(t, scan(t, dir)).files)
	require.Equal(t, map[string]string{"new": "n"}, unpack(t, scan(t, filepath.Join(dir, "src"))).files, "rules from above apply")
	require.Equal(t, map[string]string{"forced": "f", "out": ""}, unpack(t, scan(t, filepath.Join(dir, "build"))).files,
		"a folder that is asked for is not ignored")
}

func TestACheckoutKnowsItsCommitAndWhetherItDiffers(t *testing.T) {
	dir, run := newRepository(t)
	revision := func(folder string) Revision {
		tree, err := ScanCheckout(t.Context(), filepath.Join(dir, folder))
		require.NoError(t, err)
		return tree.Revision
	}
	writeFiles(t, dir, map[string]string{".gitignore": "*.log", "src/a": "a", "docs/b": "b"})
	require.Zero(t, revision("."), "there is no commit yet")
	run("add", ".")
	run("commit", "-m", "first")
	commit := run("rev-parse", "HEAD")
	writeFiles(t, dir, map[string]string{"ignored.log": ""})
	require.Equal(t, Revision{Commit: commit}, revision("."))

	run("config", "status.showUntrackedFiles", "no")
	writeFiles(t, dir, map[string]string{"docs/untracked": ""})
	require.Equal(t, Revision{Commit: commit, Dirty: true}, revision("."))
	require.Equal(t, Revision{Commit: commit}, revision("src"))
	writeFiles(t, dir, map[string]string{"src/a": "edited"})
	require.Equal(t, Revision{Commit: commit, Dirty: true}, revision("src"))

	tree, err := ScanRevision(t.Context(), dir, "main", t.TempDir())
	require.NoError(t, err)
	require.Equal(t, Revision{Commit: commit}, tree.Revision)
}

func TestRevisionIsPackedAsCommitted(t *testing.T) {
	dir, run := newRepository(t)
	writeFiles(t, dir, map[string]string{"a": "first", "src/b": "b"})
	run("add", ".")
	run("commit", "-m", "first")
	run("branch", "old")
	writeFiles(t, dir, map[string]string{"a": "second", "staged": ""})
	run("add", ".")
	before := run("status", "--short")

	tree, err := ScanRevision(t.Context(), dir, "old", t.TempDir())
	require.NoError(t, err)
	require.Equal(t, map[string]string{"a": "first", "src/b": "b"}, unpack(t, tree).files)
	tree, err = ScanRevision(t.Context(), filepath.Join(dir, "src"), run("rev-parse", "--short", "old"), t.TempDir())
	require.NoError(t, err)
	require.Equal(t, map[string]string{"b": "b"}, unpack(t, tree).files)
	require.Equal(t, before, run("status", "--short"))
	require.Equal(t, "main", CurrentBranch(t.Context(), dir))

	_, err = ScanRevision(t.Context(), dir, "--help", t.TempDir())
	require.ErrorContains(t, err, `there is no branch or commit "--help"`)
}

func TestIgnoreRulesAgreeWithGit(t *testing.T) {
	dir, run := newRepository(t)
	for _, folder := range []string{"", "a/", "a/b/", "a/b/a/", "b/", "b/a/", "a/a/b/"} {
		writeFiles(t, dir, map[string]string{folder + "x.py": "", folder + "y.log": "", folder + "c": "", folder + "#d ": ""})
	}
	segments := []string{"a", "b", "c", "*", "**", "*.py", "?.log", "[!a]", "[a-b]", "x**", `\#d\ `, "#d", "c  "}
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	ignoreFile := func() string {
		var lines []string
		for range 1 + random.IntN(4) {
			middle := pick(segments...) + pick("", "", "/"+pick(segments[:9]...), "/**/"+pick(segments[:9]...))
			if strings.HasPrefix(middle, "x**/") { // git's literal-prefix shortcut reads this unlike its own manual
				continue
			}
			lines = append(lines, pick("", "", "!")+pick("", "", "/")+middle+pick("", "", "/"))
		}
		return strings.Join(lines, "\n")
	}
	for round := range 150 {
		ignores := map[string]string{".gitignore": ignoreFile(), "a/.gitignore": ignoreFile()}
		if round == 0 {
			ignores = map[string]string{".gitignore": "*\n!*/\n!*.py"}
		}
		writeFiles(t, dir, ignores)
		var got []string
		for _, e := range scan(t, dir).entries {
			if e.mode.IsRegular() {
				got = append(got, e.name)
			}
		}
		want := strings.FieldsFunc(run("ls-files", "-z", "--others", "--exclude-standard"), func(r rune) bool { return r == 0 })
		require.ElementsMatch(t, want, got, "%q", ignores)
	}
}
