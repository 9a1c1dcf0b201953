package pack

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
)

// findRepository returns the top of the git working tree that holds dir, or "".
func findRepository(dir string) string {
	for {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			return ""
		}
		dir = parent
	}
}

func git(ctx context.Context, dir string, env []string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	out, err := cmd.Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok && len(failed.Stderr) > 0 {
		return "", errors.New(string(bytes.TrimSpace(failed.Stderr)))
	}
	return strings.TrimSuffix(string(out), "\n"), err
}

// trackedPaths returns what git tracks below dir, which .gitignore does not hide. Without git it is empty.
func trackedPaths(ctx context.Context, dir string) map[string]bool {
	listed, _ := git(ctx, dir, nil, "ls-files", "-z", "--recurse-submodules")
	tracked := map[string]bool{}
	for name := range strings.SplitSeq(listed, "\x00") {
		for ; name != "" && name != "." && !tracked[name]; name = path.Dir(name) {
			tracked[name] = true
		}
	}
	return tracked
}

// excludeFiles returns the user's and the repository's own ignore files, in rising precedence.
func excludeFiles(ctx context.Context, repoTop string) []string {
	home, _ := os.UserHomeDir()
	global, _ := git(ctx, repoTop, nil, "config", "--path", "core.excludesFile")
	local, _ := git(ctx, repoTop, nil, "rev-parse", "--git-path", "info/exclude")
	files := []string{
		cmp.Or(global, filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "git", "ignore")),
		cmp.Or(local, filepath.Join(".git", "info", "exclude")),
	}
	for i, file := range files {
		if !filepath.IsAbs(file) {
			files[i] = filepath.Join(repoTop, file)
		}
	}
	return files
}

// CurrentBranch returns the branch that is checked out in dir, or "".
func CurrentBranch(ctx context.Context, dir string) string {
	branch, _ := git(ctx, dir, nil, "symbolic-ref", "--quiet", "--short", "HEAD")
	return branch
}

// Revision is where in a repository's history some files come from. Without a repository or a commit it is zero.
type Revision struct {
	Commit string
	// Dirty says that the files differ from the commit's, or that some are neither tracked nor ignored.
	Dirty bool
}

// ScanCheckout is Scan for a folder that may be in a repository. Changes outside the folder do not make it dirty.
func ScanCheckout(ctx context.Context, dir string) (*Tree, error) {
	tree, err := Scan(ctx, dir)
	if err != nil {
		return nil, err
	}
	if commit, _ := git(ctx, dir, nil, "rev-parse", "--quiet", "--verify", "HEAD"); commit != "" {
		// Without the variable, status takes the index's lock, and a git command of the user's could fail on it.
		changes, err := git(ctx, dir, []string{"GIT_OPTIONAL_LOCKS=0"}, "status", "--porcelain", "--untracked-files=normal", "--", ".")
		tree.Revision = Revision{Commit: commit, Dirty: changes != "" || err != nil}
	}
	return tree, nil
}

// ScanRevision lists a folder of a repository as it is at a branch or commit, without touching the working tree.
// The files are written below scratch, an empty folder that must outlive the Tree.
func ScanRevision(ctx context.Context, dir, revision, scratch string) (*Tree, error) {
	prefix, err := git(ctx, dir, nil, "rev-parse", "--show-prefix")
	if err != nil {
		return nil, fmt.Errorf("a branch or hash needs git and a repository: %w", err)
	}
	commit, err := git(ctx, dir, nil, "rev-parse", "--quiet", "--verify", "--end-of-options", revision+"^{commit}")
	if err != nil {
		return nil, fmt.Errorf("there is no branch or commit %q; fetch it, or correct the name", revision)
	}
	repoTop, err := git(ctx, dir, nil, "rev-parse", "--show-toplevel")
	if err != nil {
		return nil, err
	}
	tree := &Tree{root: filepath.Join(scratch, "tree"), Revision: Revision{Commit: commit}}
	if err := os.Mkdir(tree.root, 0o700); err != nil {
		return nil, err
	}
	index := []string{"GIT_INDEX_FILE=" + filepath.Join(scratch, "index")}
	for _, step := range [][]string{
		{"read-tree", "--no-sparse-checkout", commit + ":" + prefix},
		{"checkout-index", "--all", "--prefix=" + tree.root + "/"},
	} {
		if _, err := git(ctx, repoTop, index, step...); err != nil {
			return nil, fmt.Errorf("read %q: %w", revision, err)
		}
	}
	if _, err := os.Stat(filepath.Join(tree.root, ".gitmodules")); err == nil {
		tree.Warnings = append(tree.Warnings, "submodules are empty when a branch or hash is given; check it out to send them")
	}
	return tree, tree.scanRoot(ctx, scope{keepAll: true})
}
