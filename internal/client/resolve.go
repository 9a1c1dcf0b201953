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
	// Revision is that of a repo.
	Revision pack.Revision
	file     *os.File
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
	return resolveSharing(ctx, config, local, map[codeSource]Archive{})
}

// ResolveAll is Resolve for a pipeline. The arguments go to the runs that take them, and what several runs send is
// packed once, so that they all get the same files.
func ResolveAll(ctx context.Context, configs []spec.Config, local Local) ([]*Submission, error) {
	takesArgs := func(config spec.Config) bool {
		_, err := config.Bind(local.Args, func(string) (string, bool) { return "", true })
		return err == nil
	}
	taken, packed := slices.ContainsFunc(configs, takesArgs), map[codeSource]Archive{}
	var all []*Submission
	for _, config := range configs {
		own := local
		if taken && !takesArgs(config) {
			own.Args = nil
		}
		submission, err := resolveSharing(ctx, config, own, packed)
		if err != nil {
			for _, earlier := range all {
				earlier.Close()
			}
			problems, _ := errors.AsType[spec.Problems](err)
			for i := range problems {
				problems[i].File = config.Name()
			}
			return nil, err
		}
		all = append(all, submission)
	}
	return all, nil
}

// resolveSharing packs only what is not among the archives that it is given, to which it adds.
func resolveSharing(ctx context.Context, config spec.Config, local Local, packed map[codeSource]Archive) (*Submission, error) {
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
	entries := submission.codeEntries()
	var limit int64
	if len(entries) > 0 {
		var err error
		if limit, err = local.UploadLimit(ctx); err != nil {
			return nil, err
		}
	}
	for _, entry := range entries {
		archive, known := packed[entry.codeSource]
		if !known {
			var err error
			if archive, err = submission.pack(ctx, entry.codeSource, local, limit); err != nil {
				problems = append(problems, spec.Problem{Path: entry.key, Message: fmt.Sprintf("cannot send %s: %v", entry.path, err)})
				continue
			}
		}
		packed[entry.codeSource], submission.Archives = archive, append(submission.Archives, archive)
		entry.record(archive)
	}
	if len(problems) > 0 {
		submission.Close()
		return nil, problems
	}
	return submission, nil
}

// codeSource is a file, a folder or a repo that has to be packed.
type codeSource struct {
	path         string
	isRepo       bool
	branch, hash string
}

// codeEntry is one entry of files or repos.
type codeEntry struct {
	codeSource
	key    string
	record func(Archive) // puts the archive in the configuration
}

func (s *Submission) codeEntries() []codeEntry {
	if s.Config.Run == nil {
		return nil
	}
	run := *s.Config.Run
	run.Files, run.Repos = slices.Clone(run.Files), slices.Clone(run.Repos)
	s.Config.Run = &run
	var entries []codeEntry
	for i := range run.Repos {
		if repo := &run.Repos[i]; repo.LocalPath != "" && repo.Upload == "" {
			entries = append(entries, codeEntry{
				codeSource{path: repo.LocalPath, isRepo: true, branch: repo.Branch, hash: repo.Hash}, fmt.Sprintf("repos[%d]", i),
				func(a Archive) { repo.Upload, repo.Commit, repo.Dirty = a.SHA256, a.Revision.Commit, a.Revision.Dirty },
			})
		}
	}
	for i := range run.Files {
		if file := &run.Files[i]; file.Upload == "" {
			entries = append(entries, codeEntry{codeSource{path: file.LocalPath}, fmt.Sprintf("files[%d]", i), func(a Archive) { file.Upload = a.SHA256 }})
		}
	}
	return entries
}

func (s *Submission) pack(ctx context.Context, source codeSource, local Local, limit int64) (Archive, error) {
	scratch, err := os.MkdirTemp("", "berth-")
	if err != nil {
		return Archive{}, err
	}
	// The archive stays open but loses its name here, so nothing is left behind however berth ends.
	defer func() { _ = os.RemoveAll(scratch) }()
	tree, err := source.scan(ctx, local, scratch)
	if err != nil {
		return Archive{}, err
	}
	if err := tree.CheckSize(limit); err != nil {
		return Archive{}, err
	}
	for _, warning := range tree.Warnings {
		s.Warnings = append(s.Warnings, source.path+": "+warning)
	}
	file, err := os.Create(filepath.Join(scratch, "archive"))
	if err != nil {
		return Archive{}, err
	}
	progress := local.Progress("Packing "+source.path, tree.Size)
	hash, err := tree.Write(ctx, file, progress)
	size, seekErr := file.Seek(0, io.SeekCurrent)
	if err := errors.Join(err, seekErr, progress.Close()); err != nil {
		return Archive{}, errors.Join(err, file.Close())
	}
	return Archive{LocalPath: source.path, SHA256: hash, Size: size, Revision: tree.Revision, file: file}, nil
}

// scan takes the working tree as it is, unless a commit or another branch is asked for.
func (s codeSource) scan(ctx context.Context, local Local, scratch string) (*pack.Tree, error) {
	path, info, err := local.find(s.path)
	switch {
	case err != nil:
		return nil, err
	case !s.isRepo:
		return pack.Scan(ctx, path)
	case !info.IsDir():
		return nil, errors.New("a repo is a folder; list a single file under `files`")
	case s.hash != "" || s.branch != "" && s.branch != pack.CurrentBranch(ctx, path):
		return pack.ScanRevision(ctx, path, cmp.Or(s.hash, s.branch), scratch)
	}
	return pack.ScanCheckout(ctx, path)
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
		if path = filepath.Join(l.Dir, written); l.Dir != "." {
			hint = "; a relative path starts from the configuration's folder"
		}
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

func (s *Submission) warn(text string) {
	if text != "" && !slices.Contains(s.Warnings, text) {
		s.Warnings = append(s.Warnings, text)
	}
}
