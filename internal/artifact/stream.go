package artifact

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"

	"gocloud.dev/blob"
	"gocloud.dev/gcerrors"
	"golang.org/x/sync/errgroup"
)

const (
	// chunkSize is that of every blob of a stream but the last. Stored data depends on it.
	chunkSize = 64 << 20
	// S3 is sent partsAtOnce parts of a blob at a time, which are held in memory. It takes no smaller ones.
	partSize    = 5 << 20
	partsAtOnce = 2
	// longestSkip is the most bytes that are read and dropped to save a request.
	longestSkip = 1 << 20
)

// ErrDamaged means that the blob store lacks something that was saved in it.
var ErrDamaged = errors.New("the artifact store has lost some of its data")

func chunkKey(runID, stream string, offset int64) string {
	return runID + "/" + stream + "." + strconv.FormatInt(offset/chunkSize, 10)
}

// streamWriter cuts a stream into blobs. Ending its context discards the one that is open.
type streamWriter struct {
	ctx         context.Context
	bucket      *blob.Bucket
	runID, name string
	// flushes make full blobs durable while the next is written.
	flushes *errgroup.Group

	size int64
	open *blob.Writer
	file *os.File // the open blob's, in a folder
}

func (w *streamWriter) Write(data []byte) (written int, err error) {
	for written < len(data) {
		if w.open == nil {
			w.open, err = w.bucket.NewWriter(w.ctx, chunkKey(w.runID, w.name, w.size), &blob.WriterOptions{
				ContentType: "application/octet-stream", BufferSize: partSize, MaxConcurrency: partsAtOnce,
				BeforeWrite: func(as func(any) bool) error {
					as(&w.file)
					return nil
				},
			})
			if err != nil {
				return written, fmt.Errorf("write to the artifact store: %w", err)
			}
		}
		n, err := w.open.Write(data[written:][:min(int64(len(data)-written), chunkSize-w.size%chunkSize)])
		written, w.size = written+n, w.size+int64(n)
		if err != nil {
			return written, fmt.Errorf("write to the artifact store: %w", err)
		}
		if w.size%chunkSize == 0 {
			w.flush()
		}
	}
	return written, nil
}

// flush ends the open blob. Its failure is that of the group.
func (w *streamWriter) flush() {
	open, file := w.open, w.file
	if w.open = nil; open == nil {
		return
	}
	w.flushes.Go(func() (err error) {
		if file != nil && w.ctx.Err() == nil {
			err = file.Sync()
		}
		if err = errors.Join(err, open.Close()); err != nil {
			return fmt.Errorf("write to the artifact store: %w", err)
		}
		return nil
	})
}

// streamReader reads a run's streams. It makes one request for each blob, as long as it is asked for rising offsets.
type streamReader struct {
	ctx    context.Context
	bucket *blob.Bucket
	runID  string

	open   *blob.Reader
	key    string
	offset int64
}

func (s *Store) reader(ctx context.Context, runID string) *streamReader {
	return &streamReader{ctx: ctx, bucket: s.bucket, runID: runID}
}

// readAt is like Read, for bytes that the stream is known to have.
func (r *streamReader) readAt(data []byte, stream string, offset int64) (int, error) {
	if err := r.seek(chunkKey(r.runID, stream, offset), offset%chunkSize); err != nil {
		return 0, err
	}
	n, err := r.open.Read(data)
	r.offset += int64(n)
	switch {
	case n > 0 || err == nil:
		return n, nil
	case errors.Is(err, io.EOF):
		return 0, fmt.Errorf("%w: %s is cut short", ErrDamaged, r.key)
	}
	return 0, fmt.Errorf("read from the artifact store: %w", err)
}

func (r *streamReader) seek(key string, offset int64) (err error) {
	if gap := offset - r.offset; r.open != nil && key == r.key && gap >= 0 && gap <= longestSkip {
		if r.offset = offset; gap == 0 {
			return nil
		}
		if _, err := io.CopyN(io.Discard, r.open, gap); err == nil {
			return nil
		}
	}
	_ = r.Close() // nothing was written
	r.key, r.offset = key, offset
	r.open, err = r.bucket.NewRangeReader(r.ctx, key, offset, -1, nil)
	return readError(key, err)
}

func readError(key string, err error) error {
	switch {
	case err == nil:
		return nil
	case gcerrors.Code(err) == gcerrors.NotFound:
		return fmt.Errorf("%w: %s is missing", ErrDamaged, key)
	}
	return fmt.Errorf("read from the artifact store: %w", err)
}

func (r *streamReader) Close() error {
	open := r.open
	if r.open = nil; open == nil {
		return nil
	}
	return open.Close()
}

// content returns an extent's bytes.
func (r *streamReader) content(e extent) *io.SectionReader {
	return io.NewSectionReader(streamAt{r, e.Stream}, e.Offset, e.Size)
}

// streamAt is one stream as an io.ReaderAt, for one goroutine.
type streamAt struct {
	reader *streamReader
	stream string
}

func (s streamAt) ReadAt(data []byte, offset int64) (read int, err error) {
	for n := 0; read < len(data) && err == nil; read += n {
		n, err = s.reader.readAt(data[read:], s.stream, offset+int64(read))
	}
	return read, err
}
