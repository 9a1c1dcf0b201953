package host

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Stamp differs between two listings if anything was written, added, renamed or removed between them.
type Stamp [sha256.Size]byte

// endOfEntry is in no path.
var endOfEntry = []byte("//\n")

// List visits everything at and under a path that Find has found, without the targets of links.
func (f *Folder) List(ctx context.Context, name string, visit func(File) error) (stamp Stamp, err error) {
	err = f.run(ctx, "list "+arguments([]string{name}), func(out *bufio.Reader) error {
		sum := sha256.New()
		entries := bufio.NewScanner(io.TeeReader(out, sum))
		entries.Split(func(data []byte, _ bool) (int, []byte, error) {
			if entry, _, whole := bytes.Cut(data, endOfEntry); whole {
				return len(entry) + len(endOfEntry), entry, nil
			}
			return 0, nil, nil
		})
		for entries.Scan() {
			file, err := parseEntry(entries.Text())
			if err == nil {
				err = visit(file)
			}
			if err != nil {
				return err
			}
		}
		sum.Sum(stamp[:0])
		return entries.Err()
	})
	return stamp, err
}

// parseEntry reads what scripts/folder.sh lists. The time of the last change matters only to the stamp.
func parseEntry(text string) (File, error) {
	if fields := strings.SplitN(text, "|", 5); len(fields) == 5 {
		mode, modeErr := strconv.ParseUint(fields[0], 16, 32)
		size, sizeErr := strconv.ParseInt(fields[1], 10, 64)
		modified, timeErr := time.Parse(time.DateTime, strings.TrimSuffix(fields[2], " +0000"))
		if errors.Join(modeErr, sizeErr, timeErr) == nil {
			return File{Path: strings.Clone(path.Clean(fields[4])), Mode: fileMode(mode), Size: size, ModTime: modified}, nil
		}
	}
	return File{}, fmt.Errorf("%w: its stat printed %.200q", ErrUnreadable, text)
}

func fileMode(mode uint64) fs.FileMode {
	permissions := fs.FileMode(mode).Perm()
	switch mode & syscall.S_IFMT {
	case syscall.S_IFREG:
		return permissions
	case syscall.S_IFDIR:
		return permissions | fs.ModeDir
	case syscall.S_IFLNK:
		return permissions | fs.ModeSymlink
	}
	return permissions | fs.ModeIrregular
}
