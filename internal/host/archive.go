package host

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
)

const (
	archiveRoot = "content"
	// These keep a small upload from filling a host.
	maxArchiveEntries = 1_000_000
	maxUnpackedBytes  = 16 << 30
)

// CheckArchive reports why an upload is not a valid Archive. One that passes cannot write outside its
// folder: symbolic links may point anywhere, but nothing may be unpacked through or over one.
func CheckArchive(r io.Reader) error {
	unzipped, err := gzip.NewReader(r)
	if err != nil {
		return fmt.Errorf("the archive is not a tar.gz: %w", err)
	}
	entries := tar.NewReader(unzipped)
	seen := archiveTree{}
	var size int64
	for {
		entry, err := entries.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return fmt.Errorf("the archive is damaged: %w", err)
		}
		if err := seen.add(entry); err != nil {
			return fmt.Errorf("archive entry %.200q %w", entry.Name, err)
		}
		if size += min(entry.Size, maxUnpackedBytes+1); size > maxUnpackedBytes || len(seen) > maxArchiveEntries {
			return fmt.Errorf("the archive unpacks to over %d GB or %d files", maxUnpackedBytes>>30, maxArchiveEntries)
		}
	}
	if len(seen) == 0 {
		return fmt.Errorf("the archive has no entry named %q", archiveRoot)
	}
	// Reading to the end checks gzip's checksum. Only tar's padding may be left.
	rest, err := io.ReadAll(io.LimitReader(unzipped, 1<<20))
	if err != nil {
		return fmt.Errorf("the archive is damaged: %w", err)
	}
	if len(rest) == 1<<20 || slices.ContainsFunc(rest, func(b byte) bool { return b != 0 }) {
		return errors.New("the archive has data after its end")
	}
	return nil
}

// archiveTree has the type of each path so far, by its hash, so that long names cost no memory.
type archiveTree map[[sha256.Size]byte]byte

func treeKey(name string) [sha256.Size]byte { return sha256.Sum256([]byte(path.Clean(name))) }

func (t archiveTree) add(entry *tar.Header) error {
	name := path.Clean(entry.Name)
	if !insideArchive(entry.Name) {
		return fmt.Errorf("is outside %q", archiveRoot)
	}
	if len(name) > 4096 {
		return errors.New("has too long a name")
	}
	switch entry.Typeflag {
	case tar.TypeReg, tar.TypeDir:
	case tar.TypeSymlink:
		if name == archiveRoot {
			return errors.New("must be a file or a folder")
		}
	case tar.TypeLink:
		if !insideArchive(entry.Linkname) || t[treeKey(entry.Linkname)] != tar.TypeReg {
			return errors.New("is a hard link to no file of the archive")
		}
	default:
		return errors.New("is not a file, a folder or a link")
	}
	if entry.Mode&0o6000 != 0 && entry.Typeflag != tar.TypeDir {
		return errors.New("is setuid or setgid")
	}
	if kind, ok := t[treeKey(name)]; ok && (kind != tar.TypeDir || entry.Typeflag != tar.TypeDir) {
		return errors.New("appears twice")
	}
	t[treeKey(name)] = entry.Typeflag
	for parent := path.Dir(name); parent != "."; parent = path.Dir(parent) {
		if kind, ok := t[treeKey(parent)]; ok && kind != tar.TypeDir {
			return errors.New("is beneath a link or a file")
		} else if ok {
			break
		}
		t[treeKey(parent)] = tar.TypeDir
	}
	return nil
}

func insideArchive(name string) bool {
	top, _, _ := strings.Cut(path.Clean(name), "/")
	return top == archiveRoot && !slices.Contains(strings.Split(name, "/"), "..")
}

// sendArchives uploads those that the host lacks, unless the job is past needing them.
func (h *Host) sendArchives(ctx context.Context, job Job) error {
	if len(job.Archives) == 0 {
		return nil
	}
	command := "list_lacking " + job.ID
	for _, archive := range job.Archives {
		command += " " + archive.SHA256
	}
	got, err := h.call(ctx, command)
	if err != nil {
		return err
	}
	lacking := got.all("lacks")
	for _, archive := range job.Archives {
		if !slices.Contains(lacking, archive.SHA256) {
			continue
		}
		if err := h.sendArchive(ctx, archive); err != nil {
			return asStartFailure(err)
		}
		lacking = slices.DeleteFunc(lacking, func(sum string) bool { return sum == archive.SHA256 })
	}
	return nil
}

// sendArchive gives the upload its name only once it has proved whole and safe.
func (h *Host) sendArchive(ctx context.Context, archive Archive) error {
	content, err := archive.Open(ctx)
	if err != nil {
		return fmt.Errorf("open archive %s: %w", archive.SHA256, err)
	}
	defer func() { _ = content.Close() }()
	partial := `"$root/archives/partial-` + rand.Text() + `"`
	err = h.send(ctx, "cat 2>&1 >"+partial, func(w io.Writer) error { return copyArchive(w, content, archive.SHA256) })
	if err != nil {
		_, _ = h.call(ctx, "rm -f "+partial) // or else it is pruned
		return err
	}
	final := `"$root/archives/` + archive.SHA256 + `"`
	_, err = h.call(ctx, "mv "+partial+" "+final+" 2>&1 || [ -s "+final+" ]")
	return err
}

func copyArchive(to io.Writer, content io.Reader, want string) error {
	sum := sha256.New()
	from := &watchedReader{Reader: io.TeeReader(content, io.MultiWriter(to, sum))}
	err := CheckArchive(from)
	switch {
	case from.err != nil: // not the archive's fault, so worth another try
		return fmt.Errorf("send archive %s: %w", want, from.err)
	case err != nil:
		return fmt.Errorf("%w: %w", ErrStartFailed, err)
	case hex.EncodeToString(sum.Sum(nil)) != want:
		return fmt.Errorf("%w: archive %s does not match its hash", ErrStartFailed, want)
	}
	return nil
}

// watchedReader remembers a failure to read.
type watchedReader struct {
	io.Reader
	err error
}

func (r *watchedReader) Read(data []byte) (int, error) {
	n, err := r.Reader.Read(data)
	if err != nil && !errors.Is(err, io.EOF) {
		r.err = err
	}
	return n, err
}
