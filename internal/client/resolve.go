package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/berth-run/berth/internal/client/pack"
	"github.com/berth-run/berth/spec"
)

// Progress begins a step of a known number of bytes. They are copied to the result, which is then closed.
type Progress func(step string, bytes int64) io.WriteCloser

// Local is what a configuration's references to the submitter's machine are resolved against.
type Local struct {
	// Dir is where relative paths start: the configuration's folder.
	Dir string
	// Args is what ${{ run.args }} stands for.
	Args      []string
	LookupEnv func(name string) (string, bool)
	// UploadLimit returns the most bytes that one of files or repos may hold. It is called only if there is one.
	UploadLimit func(context.Context) (int64, error)
	Progress    Progress
}

// Submission is a configuration that names nothing on this machine any more. It must be closed.
type Submission struct {
	Config   spec.Config
	Archives []Archive
	Warnings []string
}

// Archive is a packed file or folder, which the server needs before it takes the configuration.
type Archive struct {
	LocalPath string
	SHA256    string
	Size      int64
	file      *os.File
}

// Close frees the disk space of the archives.
func (s *Submission) Close() {
	for _, archive := range s.Archives {
		_ = archive.file.Close()
	}
}

// Resolve fills in bare env names, ${{ run.args }} and how to reach hosts, and packs files and local repos.
// It sends nothing. What is wrong with the configuration comes back as one spec.Problems.
func Resolve(ctx context.Context, config spec.Config, local Local) (*Submission, error) {
	config, unbound := config.Bind(local.Args, local.LookupEnv)
	config, unread := config.ReadKeys(local.readKey)
	submission := &Submission{Config: config}
	if unread == nil {
		unread = submission.resolveHosts(ctx, local)
	}
	var problems spec.Problems
	for _, err := range []error{unbound, unread} {
		found, _ := errors.AsType[spec.Problems](err)
		problems = append(problems, found...)
	}
	sources := submission.sources()
	var limit int64
	if len(sources) > 0 {
		var err error
		if limit, err = local.UploadLimit(ctx); err != nil {
			return nil, err
		}
	}
	for _, source := range sources {
		if err := submission.add(ctx, source, local, limit); err != nil {
			problems = append(problems, spec.Problem{Path: source.key, Message: fmt.Sprintf("cannot send %s: %v", source.path, err)})
		}
	}
	if len(problems) > 0 {
		submission.Close()
		return nil, problems
	}
	return submission, nil
}

// codeSource is one entry of files or repos that has to be packed.
type codeSource struct {
	key, path    string
	isRepo       bool
	branch, hash string
	upload       *string // where its hash goes
}

func (s *Submission) sources() []codeSource {
	if s.Config.Run == nil {
		return nil
	}
	run := *s.Config.Run
	run.Files, run.Repos = slices.Clone(run.Files), slices.Clone(run.Repos)
	s.Config.Run = &run
	var sources []codeSource
	for i, repo := range run.Repos {
		if repo.LocalPath != "" && repo.Upload == "" {
			sources = append(sources, codeSource{
				key: fmt.Sprintf("repos[%d]", i), path: repo.LocalPath, isRepo: true, branch: repo.Branch, hash: repo.Hash, upload: &run.Repos[i].Upload,
			})
		}
	}
	for i, file := range run.Files {
		if file.Upload == "" {
			sources = append(sources, codeSource{key: fmt.Sprintf("files[%d]", i), path: file.LocalPath, upload: &run.Files[i].Upload})
		}
	}
	return sources
}

func (s *Submission) add(ctx context.Context, source codeSource, local Local, limit int64) error {
	scratch, err := os.MkdirTemp("", "berth-")
	if err != nil {
		return err
	}
	// The archive stays open but loses its name here, so nothing is left behind however berth ends.
	defer func() { _ = os.RemoveAll(scratch) }()
	tree, err := source.scan(ctx, local, scratch)
	if err != nil {
		return err
	}
	if err := tree.CheckSize(limit); err != nil {
		return err
	}
	for _, warning := range tree.Warnings {
		s.Warnings = append(s.Warnings, source.path+": "+warning)
	}
	file, err := os.Create(filepath.Join(scratch, "archive"))
	if err != nil {
		return err
	}
	progress := local.Progress("Packing "+source.path, tree.Size)
	hash, err := tree.Write(ctx, file, progress)
	size, seekErr := file.Seek(0, io.SeekCurrent)
	s.Archives = append(s.Archives, Archive{LocalPath: source.path, SHA256: hash, Size: size, file: file})
	*source.upload = hash
	return errors.Join(err, seekErr, progress.Close())
}

// scan takes the working tree as it is, unless a commit or another branch is asked for.
func (s codeSource) scan(ctx context.Context, local Local, scratch string) (*pack.Tree, error) {
	path, info, err := local.find(s.path)
	switch {
	case err != nil:
		return nil, err
	case s.isRepo && !info.IsDir():
		return nil, errors.New("a repo is a folder; list a single file under `files`")
	case s.hash != "" || s.branch != "" && s.branch != pack.CurrentBranch(ctx, path):
		return pack.ScanRevision(ctx, path, cmp.Or(s.hash, s.branch), scratch)
	}
	return pack.Scan(ctx, path)
}

// find turns a path as a configuration writes it into an absolute one that exists.
func (l Local) find(written string) (string, fs.FileInfo, error) {
	path, hint := written, ""
	if rest, ok := strings.CutPrefix(written+"/", "~/"); ok {
		home, _ := l.LookupEnv("HOME")
		if home == "" {
			return "", nil, errors.New("HOME is not set, so ~ has no meaning; write the whole path")
		}
		path = filepath.Join(home, rest)
	} else if !filepath.IsAbs(written) {
		path, hint = filepath.Join(l.Dir, written), "; a relative path starts from the configuration's folder"
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return "", nil, err
	}
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%s does not exist%s", path, hint)
	}
	return path, info, err
}
