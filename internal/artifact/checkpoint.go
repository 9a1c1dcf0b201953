package artifact

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"time"

	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/store"
)

// ErrChanged means that a checkpoint was written to while it was read.
var ErrChanged = errors.New("it changed while it was read")

// SaveCheckpoint keeps what is at a path as the rank's newest checkpoint, whole or not at all. It keeps nothing if the
// path holds no file, or the same ones as the newest.
func (s *Store) SaveCheckpoint(ctx context.Context, from Source, name string) (Saved, error) {
	name = path.Clean(name)
	found, err := from.Folder.Find(ctx, name)
	if err != nil {
		return Saved{}, err
	} else if found[0] != host.Present {
		return Saved{Warnings: []string{missing("checkpoint", name, found[0])}}, nil
	}
	generation, previous, err := s.newestCheckpoint(ctx, from.Job)
	if err != nil {
		return Saved{}, err
	}
	v, err := s.begin(ctx, from, store.Checkpoint, generation+1)
	if err != nil {
		return Saved{}, err
	}
	defer v.end()
	c := &checkpoint{save: v, root: name, previous: previous}
	if from.Folder.Stopped() { // so nothing changes
		err = from.Folder.Read(ctx, []string{name}, c.visit)
	} else {
		err = c.readChanges(ctx)
	}
	if top, _ := v.find(name); err == nil && top.Mode&fs.ModeSymlink != 0 {
		return Saved{Warnings: []string{"The checkpoint " + name + " was not kept: it is a link, and Berth follows none"}}, nil
	}
	if err != nil || v.Files == 0 || !c.differs && len(v.entries) == len(previous) {
		return Saved{}, err
	}
	if err := v.commit(); err != nil {
		return Saved{}, err
	}
	return v.saved(nil), nil
}

// newestCheckpoint returns its entries by path. One that is damaged has none, so that the next save repeats every file.
func (s *Store) newestCheckpoint(ctx context.Context, job store.Job) (generation int, entries map[string]entry, err error) {
	kept, err := s.db.Artifacts(ctx, job.RunID, store.Checkpoint, job.Rank)
	if err != nil || len(kept) == 0 {
		return 0, nil, err
	}
	if whole, err := s.isWhole(ctx, kept[0]); err != nil || !whole {
		return kept[0].Generation, nil, err
	}
	entries = map[string]entry{}
	err = s.eachEntry(ctx, kept[0], func(e entry) error {
		entries[e.Path] = e
		return nil
	})
	return kept[0].Generation, entries, err
}

// checkpoint is a save that shares unchanged files with the one before.
type checkpoint struct {
	*save
	root     string
	previous map[string]entry
	// differs says that an entry is not one of previous.
	differs bool
}

// readChanges reads only the files that have changed, between two listings which must agree.
func (c *checkpoint) readChanges(ctx context.Context) error {
	var wanted []string
	// A tar has only whole seconds.
	times := map[string]time.Time{}
	before, err := c.Folder.List(ctx, c.root, func(file host.File) error {
		if _, same := c.unchanged(file); same || !file.Mode.IsRegular() && file.Mode&fs.ModeSymlink == 0 {
			return c.visit(file, nil)
		}
		wanted, times[file.Path] = append(wanted, file.Path), file.ModTime
		if c.progress(0); len(wanted) > maxEntries {
			return errTooMany
		}
		return nil
	})
	if err != nil {
		return err
	}
	err = c.Folder.Read(ctx, wanted, func(file host.File, content io.Reader) error {
		file.ModTime = times[file.Path]
		return c.visit(file, content)
	})
	if err != nil && !errors.Is(err, host.ErrUnreadable) { // which is also how tar meets a change
		return err
	}
	after, listErr := c.Folder.List(ctx, c.root, func(host.File) error {
		c.progress(0)
		return nil
	})
	if errors.Is(listErr, host.ErrUnreadable) || listErr == nil && after != before {
		return ErrChanged
	}
	return errors.Join(err, listErr)
}

// unchanged finds a file of the same size and time in the previous checkpoint. Times in whole seconds count only for
// a file that had settled, since another write in the second in which it was read would not show.
func (c *checkpoint) unchanged(file host.File) (entry, bool) {
	old, ok := c.previous[file.Path]
	ok = ok && old.Mode.Type() == file.Mode.Type() && (old.Content.Size == file.Size || !file.Mode.IsRegular() || file.SameAs != "")
	if old.modTime().Nanosecond() != 0 && file.ModTime.Nanosecond() != 0 {
		return old, ok && old.modTime().Equal(file.ModTime)
	}
	return old, ok && old.Settled && old.modTime().Unix() == file.ModTime.Unix()
}

func (c *checkpoint) visit(file host.File, content io.Reader) error {
	if !within(file.Path, c.root) {
		return fmt.Errorf("%w: it sent %.200q, which was not asked for", host.ErrUnreadable, file.Path)
	}
	old, same := c.unchanged(file)
	switch {
	case file.Mode.IsDir():
		c.differs = c.differs || !old.Mode.IsDir()
		return c.add(c.entryOf(file))
	case same && file.SameAs == "":
		if content != nil { // a stopped container sends it anyway
			if _, err := io.Copy(io.Discard, progressReader{content, c.save}); err != nil {
				return err
			}
		}
		return c.add(old)
	case file.Mode.IsRegular():
		c.differs = c.differs || !same
		return c.addFile(file, content)
	case file.Mode&fs.ModeSymlink != 0:
		c.differs = true
		return c.add(c.entryOf(file))
	}
	return nil // a pipe, a socket or a device holds nothing
}

// LatestCheckpoint returns the checkpoint that a job is to start from, if there is one: the newest that the blob store has all of.
// A warning says that a newer one was passed over.
func (s *Store) LatestCheckpoint(ctx context.Context, job store.Job) (latest *store.Artifact, warning string, err error) {
	kept, err := s.db.Artifacts(ctx, job.RunID, store.Checkpoint, job.Rank)
	if err != nil || len(kept) == 0 {
		return nil, "", err
	}
	for _, a := range kept {
		if whole, err := s.isWhole(ctx, a); err != nil || whole {
			return &a, warning, err
		}
		warning = "The artifact store has lost some of the newest checkpoint, so the one before it is put back"
	}
	return nil, "", fmt.Errorf("%w: no checkpoint of this run is whole", ErrDamaged)
}

// WriteCheckpoint writes a tar of what a checkpoint has at a path, which it names host.CheckpointRoot.
func (s *Store) WriteCheckpoint(ctx context.Context, w io.Writer, a store.Artifact, name string) error {
	name = path.Clean(name)
	archive, from := newArchive(w), s.reader(ctx, a.RunID)
	defer func() { _ = from.Close() }()
	archive.exactTimes = true
	err := s.eachEntry(ctx, a, func(e entry) error {
		if !within(e.Path, name) {
			return nil
		}
		if name != "." {
			e.Path = strings.TrimPrefix(e.Path, name)
		}
		if e.Path = path.Join(host.CheckpointRoot, e.Path); e.Mode.IsDir() {
			e.Mode |= 0o700 // or else the host could not move it, or remove it
		}
		return archive.add(from, e)
	})
	if err != nil {
		return err
	}
	return archive.close()
}
