package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/berth-run/berth/internal/durable"
)

// minLogFile is the size from which a chunk is a file. In SQLite it would keep the one writer, which grants need too, for milliseconds.
const minLogFile = 64 << 10

// logFiles is a folder beside a SQLite database, with a folder for each job that has large chunks. It is empty on
// PostgreSQL, whose writers do not wait for each other and whose processes share no disk.
type logFiles string

func (l logFiles) folder(jobID string) string { return filepath.Join(string(l), jobID) }

// path has both ends, since two watchers of a job may cut its log differently.
func (l logFiles) path(jobID string, offset, length int64) string {
	return filepath.Join(l.folder(jobID), fmt.Sprintf("%d-%d", offset, offset+length))
}

// write returns once the chunk is on the disk under its name, so that a row may refer to it.
func (l logFiles) write(jobID string, chunk LogChunk) error {
	folder := l.folder(jobID)
	if _, err := os.Stat(folder); err != nil {
		if err := os.MkdirAll(folder, 0o700); err != nil {
			return err
		}
		if err := durable.SyncFolders(string(l), filepath.Dir(string(l))); err != nil {
			return err
		}
	}
	return durable.WriteFile(l.path(jobID, chunk.Offset, int64(len(chunk.Data))), chunk.Data)
}

// read fills data, which has the chunk's length.
func (l logFiles) read(jobID string, offset int64, data []byte) error {
	file, err := os.Open(l.path(jobID, offset, int64(len(data))))
	if err != nil {
		return err
	}
	_, err = io.ReadFull(file, data)
	return errors.Join(err, file.Close())
}

// remove ignores a failure, since what stays goes with the job's folder.
func (l logFiles) remove(jobID string, offset, length int64) {
	_ = os.Remove(l.path(jobID, offset, length))
}

func (l logFiles) removeAll(jobID string) error {
	if l == "" {
		return nil
	}
	return os.RemoveAll(l.folder(jobID))
}

// logBuffers keep a download from leaving as much garbage as the log is long.
var logBuffers = sync.Pool{New: func() any { return new([]byte) }}

// useLogFile skips a chunk that has been dropped since its row was read.
func (s *Store) useLogFile(ctx context.Context, jobID string, row chunkRow, use func(LogChunk) error) error {
	buffer := logBuffers.Get().(*[]byte)
	defer logBuffers.Put(buffer)
	*buffer = slices.Grow((*buffer)[:0], int(row.FileBytes))[:row.FileBytes]
	unread := s.logFiles.read(jobID, row.Offset, *buffer)
	if unread == nil {
		return use(LogChunk{Offset: row.Offset, Data: *buffer})
	}
	var kept bool
	err := s.get(ctx, &kept, `SELECT COUNT(*) > 0 FROM log_chunks WHERE job_id = ? AND byte_offset = ?`, jobID, row.Offset)
	if err != nil || !kept {
		return err
	}
	return fmt.Errorf("read the log of job %s: %w", jobID, unread)
}

// PruneLogFiles removes the files of jobs that ended before a time and have no log in SQL. A crash or a failed
// transaction leaves such files. A folder of a job that this database does not know is left alone.
func (s *Store) PruneLogFiles(ctx context.Context, before Micros) error {
	folders, err := os.ReadDir(string(s.logFiles))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	for _, folder := range folders {
		var unused bool
		err := s.get(ctx, &unused, `SELECT COUNT(*) > 0 FROM jobs j WHERE id = ? AND finished_at > 0 AND finished_at < ?
			AND NOT EXISTS (SELECT 1 FROM log_chunks WHERE job_id = j.id)`, folder.Name(), before)
		if err == nil && unused {
			err = s.logFiles.removeAll(folder.Name())
		}
		if err != nil {
			return err
		}
	}
	return nil
}
