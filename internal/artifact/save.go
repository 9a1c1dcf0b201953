package artifact

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/berth-run/berth/internal/durable"
	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/store"
)

const (
	// largeFile is the size from which a file has a stream of its own, so that replacing it frees all of its room.
	largeFile = 4 << 20
	// largeSave is how many bytes arrive before Config.OnLargeSave is called.
	largeSave = 16 << 20
	// maxEntries bounds an artifact's index, which is in memory while it is saved.
	maxEntries = 1_000_000
	// flushesAtOnce is how many full blobs of one save may be on their way to the disk or the bucket.
	flushesAtOnce = 2
)

// ErrLimit means that a run has more files, or larger ones, than it may keep.
var ErrLimit = errors.New("the run is at its limit")

var errTooMany = fmt.Errorf("%w of %d files, so have the job pack them into an archive", ErrLimit, maxEntries)

// Source is a job whose files are to be saved.
type Source struct {
	// Job is its row, as it was before Folder was opened.
	Job    store.Job
	Folder *host.Folder
	// Progress is told of every piece that arrives, with its size. It may be nil.
	Progress func(bytes int)
}

// Saved is what came of a save.
type Saved struct {
	// Files is 0 if nothing new was kept.
	Files int
	Bytes int64
	// Warnings are sentences for the run's owner.
	Warnings []string
}

// save is an artifact that is being written.
type save struct {
	*Store
	Source
	store.Artifact
	ctx     context.Context
	cancel  context.CancelFunc
	flushes errgroup.Group
	buffer  []byte
	// room is the most that Bytes may reach.
	room int64

	pack    *streamWriter
	streams int
	entries []entry
	// position has each entry's place in entries, by path.
	position map[string]int
	// recorded says that SQL may have its row, so its blobs must stay.
	recorded bool
	arrived  int64
	endLarge func()
}

// begin starts a save, which must be ended.
func (s *Store) begin(ctx context.Context, from Source, kind store.ArtifactKind, generation int) (*save, error) {
	a := store.Artifact{RunID: from.Job.RunID, Kind: kind, Rank: from.Job.Rank, Generation: generation}
	a.Name = fmt.Sprintf("%s%d-%s", family(a), generation, rand.Text()[:10])
	used, err := s.db.BeginArtifact(ctx, a)
	if err != nil {
		return nil, err
	}
	v := &save{Store: s, Source: from, Artifact: a, room: s.limit - used, buffer: make([]byte, bufferSize), position: map[string]int{}}
	v.ctx, v.cancel = context.WithCancel(ctx)
	v.flushes.SetLimit(flushesAtOnce)
	v.pack = v.newStream(a.Name + ".pack")
	return v, nil
}

// family is what the names of a rank's artifacts of one kind start with. Their generation follows.
func family(a store.Artifact) string { return fmt.Sprintf("%s-%d.", a.Kind, a.Rank) }

func (v *save) newStream(name string) *streamWriter {
	return &streamWriter{ctx: v.ctx, bucket: v.bucket, runID: v.RunID, name: name, flushes: &v.flushes}
}

func (v *save) entryOf(file host.File) entry {
	return entry{
		Path: file.Path, Mode: file.Mode, ModTime: file.ModTime.UnixNano(), Target: file.Target,
		Settled: file.ModTime.Before(v.Folder.Now.Add(-time.Second)), // some file systems count in twos
	}
}

func (v *save) find(name string) (entry, bool) {
	if i, ok := v.position[name]; ok {
		return v.entries[i], true
	}
	return entry{}, false
}

// fits checks that there is room for one more entry.
func (v *save) fits(name string, size int64) error {
	v.progress(0)
	switch _, twice := v.position[name]; {
	case twice:
		return fmt.Errorf("%w: it sent %.200q twice", host.ErrUnreadable, name)
	case len(v.entries) == maxEntries:
		return errTooMany
	case size > v.room-v.Bytes:
		return v.overLimit()
	}
	return nil
}

func (s *Store) overLimit() error {
	return fmt.Errorf("%w of %s, which the server's --artifact-limit sets", ErrLimit, FormatSize(s.limit))
}

// add adds an entry whose content, if it has any, is stored already.
func (v *save) add(e entry) error {
	if err := v.fits(e.Path, e.Content.Size); err != nil {
		return err
	}
	v.position[e.Path], v.entries = len(v.entries), append(v.entries, e)
	if v.Bytes += e.Content.Size; !e.Mode.IsDir() {
		v.Files++
	}
	return nil
}

// addFile stores a regular file.
func (v *save) addFile(file host.File, content io.Reader) error {
	e := v.entryOf(file)
	if file.SameAs != "" {
		same, ok := v.find(file.SameAs)
		if !ok {
			return fmt.Errorf("%w: it sent %.200q as a hard link to nothing", host.ErrUnreadable, file.Path)
		}
		e.Content = same.Content
		return v.add(e)
	}
	if err := v.fits(file.Path, file.Size); err != nil {
		return err
	}
	stream := v.pack
	if file.Size >= largeFile {
		v.streams++
		stream = v.newStream(v.Name + ".file" + strconv.Itoa(v.streams))
		defer stream.flush()
	}
	e.Content = extent{Stream: stream.name, Offset: stream.size, Size: file.Size}
	if _, err := io.CopyBuffer(stream, progressReader{content, v}, v.buffer); err != nil {
		return err
	}
	return v.add(e)
}

func (v *save) progress(bytes int) {
	// An entry arrives with a header, also if it is empty.
	if v.arrived += int64(max(bytes, 512)); v.arrived > largeSave && v.endLarge == nil && v.onLargeSave != nil {
		v.endLarge = v.onLargeSave()
	}
	if v.Progress != nil {
		v.Progress(bytes)
	}
}

type progressReader struct {
	io.Reader
	save *save
}

func (r progressReader) Read(data []byte) (int, error) {
	n, err := r.Reader.Read(data)
	r.save.progress(n)
	return n, err
}

// commit makes the save the rank's newest artifact of its kind.
func (v *save) commit() error {
	for _, e := range v.entries {
		for parent := path.Dir(e.Path); parent != "."; parent = path.Dir(parent) {
			if above, ok := v.find(parent); ok && !above.Mode.IsDir() { // unpacking it would follow a link
				return fmt.Errorf("%w: it sent %.200q beneath a link or a file", host.ErrUnreadable, e.Path)
			}
		}
	}
	v.position = nil
	slices.SortFunc(v.entries, readingOrder)
	v.pack.flush()
	index := v.newStream(indexStream(v.Name))
	err := writeIndex(index, v.entries)
	index.flush()
	if err := cmp.Or(err, v.flushes.Wait(), v.syncFolder()); err != nil {
		return err
	}
	err = v.db.AddArtifact(v.ctx, v.Job, v.Artifact, v.limit)
	switch {
	case errors.Is(err, store.ErrArtifactLimit): // another rank has taken the room meanwhile
		return v.overLimit()
	case errors.Is(err, store.ErrSuperseded):
		return err
	}
	if v.recorded = true; err == nil {
		tidy(v.ctx, v.RunID, func(ctx context.Context) error { return v.deleteUnused(ctx, v.Artifact) })
	}
	return err
}

// readingOrder follows the streams. Folders come last, since unpacking a file moves its folder's time.
func readingOrder(a, b entry) int {
	return cmp.Or(cmp.Compare(a.Mode.Type(), b.Mode.Type()),
		strings.Compare(a.Content.Stream, b.Content.Stream), cmp.Compare(a.Content.Offset, b.Content.Offset), strings.Compare(b.Path, a.Path))
}

// syncFolder makes the names of new blobs outlast a power cut, as their row in SQL will.
func (v *save) syncFolder() error {
	if v.folder == "" {
		return nil
	}
	return durable.SyncFolders(filepath.Join(v.folder, v.RunID), v.folder)
}

// end deletes the blobs of a save that was not recorded.
func (v *save) end() {
	v.cancel()
	v.pack.flush()
	_ = v.flushes.Wait() // commit has reported a failure that matters
	if v.endLarge != nil {
		v.endLarge()
	}
	if !v.recorded && (v.pack.size > 0 || v.streams > 0) {
		tidy(v.ctx, v.RunID, func(ctx context.Context) error {
			return v.deleteBlobs(ctx, v.RunID+"/"+v.Name+".", func(string) bool { return true })
		})
	}
}

func (v *save) saved(warnings []string) Saved {
	return Saved{Files: v.Files, Bytes: v.Bytes, Warnings: warnings}
}

// FormatSize writes bytes in the units of configurations, which are powers of 1,024.
func FormatSize(bytes int64) string {
	size, unit := float64(bytes), 0
	units := []string{"B", "KB", "MB", "GB", "TB"}
	for ; size >= 1024 && unit < len(units)-1; unit++ {
		size /= 1024
	}
	return strings.TrimSuffix(strconv.FormatFloat(size, 'f', 1, 64), ".0") + units[unit]
}

// missing is the warning for a path that is not there to be saved.
func missing(key, name string, presence host.Presence) string {
	if presence == host.BehindLink {
		return fmt.Sprintf("The %s %s was not kept: it lies beyond a link, and Berth follows none", key, name)
	}
	return fmt.Sprintf("The %s %s was not kept: the working folder has no such file or folder", key, name)
}
