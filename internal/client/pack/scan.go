// Package pack turns a local file or folder into the archive that a job unpacks.
package pack

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// top is the name of an archive's only top-level entry.
const top = "content"

// ownIgnoreFiles outrank .gitignore, and apply to files that git tracks too.
var ownIgnoreFiles = []string{".dstackignore", ".berthignore"}

// Tree is the list of what would be packed from one file or folder.
type Tree struct {
	// Size is the sum of the files' sizes before compression.
	Size int64
	// Warnings name what was left out although no ignore file asked for it.
	Warnings []string
	// Revision is set by ScanCheckout and ScanRevision.
	Revision Revision

	root    string
	entries []entry
}

type entry struct {
	name string // below the root, with slashes; empty for the root
	mode fs.FileMode
	size int64
	link string
}

// Scan lists a file or folder, less .git and what the ignore files in it, and above it in its repository, name.
// The root itself is never ignored, and is followed if it is a link.
func Scan(ctx context.Context, root string) (*Tree, error) {
	root, err := filepath.EvalSymlinks(root)
	if err != nil {
		return nil, err
	}
	if root, err = filepath.Abs(root); err != nil {
		return nil, err
	}
	info, err := os.Stat(root)
	if err != nil {
		return nil, err
	}
	tree := &Tree{root: root}
	if info.Mode().IsRegular() {
		tree.add(entry{mode: info.Mode(), size: info.Size()})
		return tree, nil
	}
	if !info.IsDir() {
		return nil, fmt.Errorf("%s is neither a file nor a folder", root)
	}
	at, err := inherited(ctx, root)
	if err != nil {
		return nil, err
	}
	return tree, tree.scanRoot(ctx, at)
}

// scope is what is known, at one folder, about what to leave out.
type scope struct {
	names    []string // from the top of the repository, or else from the root
	git, own rules
	tracked  map[string]bool // below the root: the files that git tracks, and their folders
	// gitIgnored is set inside an ignored folder that was entered only for its tracked files.
	gitIgnored bool
	keepAll    bool // .gitignore does not apply
}

// inherited gathers the rules that a repository sets above a folder.
func inherited(ctx context.Context, root string) (scope, error) {
	repoTop := findRepository(root)
	if repoTop == "" {
		return scope{}, nil
	}
	at := scope{tracked: trackedPaths(ctx, root)}
	var err error
	for _, file := range excludeFiles(ctx, repoTop) {
		if at.git, err = at.git.with(file, 0); err != nil {
			return scope{}, err
		}
	}
	dir := repoTop
	for name := range strings.FieldsFuncSeq(root[len(repoTop):], func(r rune) bool { return r == filepath.Separator }) {
		if at, err = at.read(dir); err != nil {
			return scope{}, err
		}
		at.names, dir = append(at.names, name), filepath.Join(dir, name)
	}
	return at, nil
}

// read adds the rules of the folder that the scope is at.
func (s scope) read(dir string) (scope, error) {
	var err error
	if !s.keepAll {
		if s.git, err = s.git.with(filepath.Join(dir, ".gitignore"), len(s.names)); err != nil {
			return s, err
		}
	}
	for _, name := range ownIgnoreFiles {
		if s.own, err = s.own.with(filepath.Join(dir, name), len(s.names)); err != nil {
			return s, err
		}
	}
	return s, nil
}

// enter returns the scope of a child, and whether to pack it.
func (s scope) enter(name string, isDir bool) (scope, bool) {
	s.names = append(slices.Clip(s.names), path.Base(name))
	if ignored, decided := s.own.decide(s.names, isDir); decided {
		s.gitIgnored = false
		return s, !ignored
	}
	if !s.gitIgnored {
		s.gitIgnored, _ = s.git.decide(s.names, isDir)
	}
	return s, !s.gitIgnored || s.tracked[name]
}

func (t *Tree) scanRoot(ctx context.Context, at scope) error {
	t.add(entry{mode: fs.ModeDir})
	if err := t.scanDir(ctx, "", at); err != nil {
		return err
	}
	if len(t.entries) == 1 {
		t.Warnings = append(t.Warnings, "it is empty, or ignore files name all that it holds")
	}
	return nil
}

func (t *Tree) scanDir(ctx context.Context, dir string, at scope) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	children, err := os.ReadDir(t.path(dir))
	if err != nil {
		return err
	}
	if at, err = at.read(t.path(dir)); err != nil {
		return err
	}
	for _, child := range children {
		name := path.Join(dir, child.Name())
		inner, keep := at.enter(name, child.IsDir())
		if !keep || child.Name() == ".git" {
			continue
		}
		if err := t.scanChild(ctx, name, child, inner); err != nil {
			return err
		}
	}
	return nil
}

func (t *Tree) scanChild(ctx context.Context, name string, child fs.DirEntry, at scope) error {
	switch child.Type() {
	case fs.ModeDir:
		t.add(entry{name: name, mode: fs.ModeDir})
		return t.scanDir(ctx, name, at)
	case fs.ModeSymlink:
		target, err := os.Readlink(t.path(name))
		if err != nil {
			return err
		}
		t.add(entry{name: name, mode: fs.ModeSymlink, link: target})
	case 0:
		info, err := child.Info()
		if err != nil {
			return err
		}
		t.add(entry{name: name, mode: info.Mode(), size: info.Size()})
	default:
		t.Warnings = append(t.Warnings, fmt.Sprintf("left out %q, which is a socket, pipe or device", name))
	}
	return nil
}

func (t *Tree) add(e entry) {
	t.entries = append(t.entries, e)
	t.Size += e.size
}

func (t *Tree) path(name string) string { return filepath.Join(t.root, filepath.FromSlash(name)) }
