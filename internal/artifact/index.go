package artifact

import (
	"bufio"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"time"

	"gocloud.dev/blob"

	"github.com/berth-run/berth/internal/store"
)

// entry is a file, a folder or a link of an artifact. Indexes hold it as gob, since names need not be UTF-8.
type entry struct {
	// Path is from the working folder.
	Path string
	Mode fs.FileMode
	// ModTime is in nanoseconds since 1970.
	ModTime int64
	// Settled says that the file was read in a later second than that of ModTime, so any change moves ModTime's seconds.
	Settled bool
	// Target is a link's.
	Target string
	// Content may be in a stream of an earlier checkpoint, or shared with another entry.
	Content extent
}

// extent is a part of a stream.
type extent struct {
	Stream       string
	Offset, Size int64
}

func (e entry) modTime() time.Time { return time.Unix(0, e.ModTime) }

func indexStream(artifact string) string { return artifact + ".index" }

// within reports whether a clean path is a folder or lies in it.
func within(name, folder string) bool {
	rest, ok := strings.CutPrefix(name, folder)
	return folder == "." || ok && (rest == "" || rest[0] == '/')
}

// writeIndex begins with the number of entries, so that an index which is cut short is noticed.
func writeIndex(w io.Writer, entries []entry) error {
	buffered := bufio.NewWriterSize(w, bufferSize)
	encoder := gob.NewEncoder(buffered)
	if err := encoder.Encode(len(entries)); err != nil {
		return err
	}
	for i := range entries {
		if err := encoder.Encode(&entries[i]); err != nil {
			return err
		}
	}
	return buffered.Flush()
}

// eachEntry visits an artifact's entries in the order in which they are quickest to read, until visit fails.
func (s *Store) eachEntry(ctx context.Context, a store.Artifact, visit func(entry) error) error {
	index := &indexReader{streamReader: s.reader(ctx, a.RunID), stream: indexStream(a.Name)}
	defer func() { _ = index.Close() }()
	decoder := gob.NewDecoder(index)
	var count int
	if err := decoder.Decode(&count); err != nil {
		return index.explain(err)
	}
	for range count {
		var e entry
		if err := decoder.Decode(&e); err != nil {
			return index.explain(err)
		}
		if err := visit(e); err != nil {
			return err
		}
	}
	return nil
}

// addBlobsOf notes the blobs that hold an artifact's files, each with the least size that it must have.
func (s *Store) addBlobsOf(ctx context.Context, a store.Artifact, sizes map[string]int64) error {
	return s.eachEntry(ctx, a, func(e entry) error {
		for at, end := e.Content.Offset, e.Content.Offset+e.Content.Size; at < end; at += chunkSize - at%chunkSize {
			key := chunkKey(a.RunID, e.Content.Stream, at)
			sizes[key] = max(sizes[key], min(at%chunkSize+end-at, chunkSize))
		}
		return nil
	})
}

// isWhole reports whether the blob store has all of an artifact, which it may not after a restore from a backup.
func (s *Store) isWhole(ctx context.Context, a store.Artifact) (bool, error) {
	needed := map[string]int64{}
	if err := s.addBlobsOf(ctx, a, needed); errors.Is(err, ErrDamaged) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	err := s.eachBlob(ctx, a.RunID+"/"+family(a), func(found *blob.ListObject) {
		if found.Size >= needed[found.Key] {
			delete(needed, found.Key)
		}
	})
	return len(needed) == 0, err
}

func (s *Store) eachBlob(ctx context.Context, prefix string, visit func(*blob.ListObject)) error {
	for blobs := s.bucket.List(&blob.ListOptions{Prefix: prefix}); ; {
		next, err := blobs.Next(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("list the artifact store: %w", err)
		}
		visit(next)
	}
}

// indexReader tells a store that fails from an index that does not decode.
type indexReader struct {
	*streamReader
	stream   string
	position int64
	failure  error
}

func (r *indexReader) Read(data []byte) (n int, _ error) {
	n, r.failure = r.readAt(data, r.stream, r.position)
	r.position += int64(n)
	return n, r.failure
}

func (r *indexReader) explain(err error) error {
	if errors.Is(err, r.failure) {
		return err
	}
	return fmt.Errorf("%w: %s does not decode: %w", ErrDamaged, r.key, err)
}
