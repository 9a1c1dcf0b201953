// Package datadir guards berthd's data folder and the secrets in it.
package datadir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/berth-run/berth/internal/durable"
)

// format numbers the folder's layout. The databases in it have versions of their own.
const format = 1

// lockPatience lets a berthd that was just killed finish dying.
const lockPatience = 2 * time.Second

// Dir is a data folder that this process has to itself.
type Dir struct {
	path string
	lock *flock.Flock
}

// Open creates the folder if need be, closes it to other users, and locks it.
func Open(ctx context.Context, path string) (*Dir, error) {
	if err := makePrivate(path); err != nil {
		return nil, fmt.Errorf("prepare the data folder: %w", err)
	}
	d := &Dir{path: path, lock: flock.New(filepath.Join(path, "berthd.lock"))}
	if err := d.take(ctx); err != nil {
		return nil, err
	}
	if err := d.checkFormat(); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func makePrivate(path string) error {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	info, err := os.Stat(path)
	switch {
	case err != nil, info.Mode().Perm() == 0o700:
		return err
	case info.Mode()&fs.ModeSticky != 0, filepath.Dir(path) == path:
		return fmt.Errorf("%s is shared with other users and cannot be closed to them: give --data-dir a folder of its own", path)
	}
	return os.Chmod(path, 0o700)
}

func (d *Dir) take(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	_, err := d.lock.TryLockContext(ctx, 20*time.Millisecond)
	if errors.Is(err, context.DeadlineExceeded) {
		holder, _ := os.ReadFile(d.lock.Path()) // only for the message
		return fmt.Errorf("another berthd (process %s) is using %s: stop it, or give this one another --data-dir", strings.TrimSpace(string(holder)), d.path)
	}
	if err != nil {
		return fmt.Errorf("lock the data folder: %w", err)
	}
	_ = os.WriteFile(d.lock.Path(), fmt.Appendln(nil, os.Getpid()), 0o600) // likewise
	return nil
}

func (d *Dir) checkFormat() error {
	path := d.Path("format")
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return durable.WriteFile(path, fmt.Appendln(nil, format))
	}
	if err != nil {
		return err
	}
	found, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		return fmt.Errorf("%s should hold a number: restore it from a backup", path)
	}
	if found > format {
		return fmt.Errorf("%s was written by a newer Berth (format %d, and this one knows %d): upgrade berthd", d.path, found, format)
	}
	return nil
}

// Path returns the path of something in the folder.
func (d *Dir) Path(name string) string { return filepath.Join(d.path, name) }

// Close gives the folder up.
func (d *Dir) Close() error { return d.lock.Close() }
