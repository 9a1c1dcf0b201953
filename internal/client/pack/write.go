package pack

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"time"
)

// modified is every entry's time. It is late enough for zip, and so for Python's wheels, to store.
var modified = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// Write writes the tree as a tar.gz whose only top-level entry is named "content", and returns its SHA-256.
// Owners, times and the umask leave no trace, so the same content has the same hash for everyone.
// The files' bytes are also copied to progress.
func (t *Tree) Write(ctx context.Context, w, progress io.Writer) (string, error) {
	hash := sha256.New()
	// Every apply packs, if only to learn the hash, so speed counts for more than size.
	zipped, _ := gzip.NewWriterLevel(io.MultiWriter(w, hash), gzip.BestSpeed) // the level is valid
	archive := tar.NewWriter(zipped)
	for _, e := range t.entries {
		if err := ctx.Err(); err != nil {
			return "", err
		}
		if err := archive.WriteHeader(e.header()); err != nil {
			return "", err
		}
		if e.mode.IsRegular() {
			if err := t.copyFile(io.MultiWriter(archive, progress), e); err != nil {
				return "", err
			}
		}
	}
	if err := errors.Join(archive.Close(), zipped.Close()); err != nil {
		return "", err
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}

func (e entry) header() *tar.Header {
	h := &tar.Header{Name: path.Join(top, e.name), Mode: 0o755, ModTime: modified}
	switch e.mode.Type() {
	case fs.ModeDir:
		h.Typeflag, h.Name = tar.TypeDir, h.Name+"/"
	case fs.ModeSymlink:
		h.Typeflag, h.Linkname = tar.TypeSymlink, e.link
	default:
		h.Typeflag, h.Size = tar.TypeReg, e.size
		if e.mode&0o100 == 0 {
			h.Mode = 0o644
		}
		// ssh refuses a key that others can read, so a file named by itself stays private if it was.
		if e.name == "" && e.mode&0o077 == 0 {
			h.Mode &= 0o700
		}
	}
	return h
}

func (t *Tree) copyFile(w io.Writer, e entry) error {
	file, err := os.Open(t.path(e.name))
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if _, err = io.CopyN(w, file, e.size); errors.Is(err, io.EOF) {
		return fmt.Errorf("%s shrank while it was being packed; try again, or name it in .berthignore", file.Name())
	}
	return err
}
