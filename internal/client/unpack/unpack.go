// Package unpack writes a tar that a job made, and so that nobody vouches for, into a local folder.
package unpack

import (
	"archive/tar"
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

const bufferSize = 1 << 20

// ErrCut is an archive that ended before its end marker.
var ErrCut = errors.New("the stream was cut off")

// Summary is what was written.
type Summary struct {
	// Files counts links too, but no folder.
	Files int
	Bytes int64
	// Warnings name the entries that were left out.
	Warnings []string
}

// Into writes an archive's entries below a folder, which it makes if need be. It writes nothing outside the folder
// and nothing through a link. A file gets its name, and replaces any of that name, only once it is whole.
func Into(dir string, archive io.Reader) (Summary, error) {
	return extract(dir, archive, func(name string) string { return name })
}

// As is Into for an archive of one file, which is given that path.
func As(file string, archive io.Reader) (Summary, error) {
	return extract(filepath.Dir(file), archive, func(string) string { return filepath.Base(file) })
}

type extraction struct {
	Summary
	root *os.Root
	// folder is the one that was last written in, since an archive keeps a folder's files together.
	folder     *os.Root
	folderName string
	buffer     []byte
}

func extract(dir string, archive io.Reader, rename func(string) string) (Summary, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return Summary{}, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return Summary{}, err
	}
	defer func() { _ = root.Close() }()
	x := extraction{root: root, buffer: make([]byte, bufferSize)}
	defer x.leave()
	for entries := tar.NewReader(bufio.NewReader(cutDetector{archive})); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return x.Summary, nil
		} else if err != nil {
			return x.Summary, err
		}
		name := path.Clean(rename(header.Name))
		if err := x.add(name, header, entries); err != nil {
			return x.Summary, fmt.Errorf("%q: %w", name, err)
		}
	}
}

// cutDetector fails at the end of its stream. A tar reader stops at the end marker before it gets there,
// but would also take a stream that ends between two entries for a whole one.
type cutDetector struct{ io.Reader }

func (d cutDetector) Read(p []byte) (int, error) {
	n, err := d.Reader.Read(p)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = ErrCut
	}
	return n, err
}

func (x *extraction) add(name string, header *tar.Header, content io.Reader) error {
	if !filepath.IsLocal(name) {
		return errors.New("the path leaves the folder")
	}
	switch header.Typeflag {
	case tar.TypeDir:
		return x.enter(name)
	case tar.TypeReg, tar.TypeGNUSparse:
		return x.addFile(name, header, content)
	case tar.TypeLink: // a second name of an earlier file
		earlier, err := x.root.Open(header.Linkname)
		if err != nil {
			return err
		}
		defer func() { _ = earlier.Close() }()
		return x.addFile(name, header, earlier)
	case tar.TypeSymlink:
		// Once it is clean, a target has .. only at its start, so no other link can lead it further up.
		if target := path.Clean(header.Linkname); !path.IsAbs(target) && filepath.IsLocal(path.Join(path.Dir(name), target)) {
			return x.replace(name, func(partial string) error { return x.folder.Symlink(target, partial) })
		}
		x.Warnings = append(x.Warnings, fmt.Sprintf("left out %q, a link that leads outside, to %q", name, header.Linkname))
	default:
		x.Warnings = append(x.Warnings, fmt.Sprintf("left out %q, which is a pipe or device", name))
	}
	return nil
}

func (x *extraction) addFile(name string, header *tar.Header, content io.Reader) error {
	return x.replace(name, func(partial string) error {
		file, err := x.folder.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, header.FileInfo().Mode().Perm()|0o600)
		if err != nil {
			return err
		}
		size, err := io.CopyBuffer(struct{ io.Writer }{file}, content, x.buffer) // the file's ReadFrom would allocate a buffer each time
		x.Bytes += size
		return errors.Join(err, file.Close())
	})
}

// replace has an entry made under a temporary name in x.folder, and then gives it its own.
func (x *extraction) replace(name string, create func(partial string) error) error {
	if err := x.enter(path.Dir(name)); err != nil {
		return err
	}
	partial := ".berth-partial-" + rand.Text()
	err := create(partial)
	if err == nil {
		err = x.folder.Rename(partial, path.Base(name))
	}
	if err != nil {
		_ = x.folder.Remove(partial) // it may not have been made
		if info, _ := x.folder.Lstat(path.Base(name)); info != nil && info.IsDir() {
			return errors.New("a folder of that name is in the way")
		}
		return err
	}
	x.Files++
	return nil
}

// enter makes a folder and those above it, and opens it as x.folder. os.Root alone would follow a link that stays inside.
func (x *extraction) enter(name string) (err error) {
	if x.folder != nil && name == x.folderName {
		return nil
	}
	x.leave()
	reached := ""
	for step := range strings.SplitSeq(name, "/") {
		reached = path.Join(reached, step)
		switch info, err := x.root.Lstat(reached); {
		case errors.Is(err, fs.ErrNotExist):
			if err := x.root.Mkdir(reached, 0o777); err != nil {
				return err
			}
		case err != nil:
			return err
		case info.Mode().Type() == fs.ModeSymlink:
			return fmt.Errorf("%q is a link, and nothing is written through one", reached)
		case !info.IsDir():
			return fmt.Errorf("%q is a file, and is in the way", reached)
		}
	}
	x.folder, err = x.root.OpenRoot(name)
	x.folderName = name
	return err
}

func (x *extraction) leave() {
	if x.folder != nil {
		_ = x.folder.Close()
		x.folder = nil
	}
}
