package store

import (
	"context"
	"fmt"
)

// LogChunk is a stretch of a job's output. Offsets count all that the job wrote, so a gap shows what was dropped.
type LogChunk struct {
	Offset int64  `db:"byte_offset"`
	Data   []byte `db:"data"`
}

// End is the offset after the chunk.
func (c LogChunk) End() int64 { return c.Offset + int64(len(c.Data)) }

// chunkRow is a chunk as SQL has it: with its data, or else with the length of its file.
type chunkRow struct {
	LogChunk
	FileBytes int64 `db:"file_bytes"`
}

const chunkLength = `(LENGTH(data) + file_bytes)`

// AppendLog stores whatever part of a chunk is new, so two watchers of one job store each byte once.
// Past limit bytes it drops the middle of the log, and keeps its first quarter and its end.
func (s *Store) AppendLog(ctx context.Context, jobID string, chunk LogChunk, limit int64) error {
	inFile := s.logFiles != "" && len(chunk.Data) >= minLogFile
	if inFile {
		if err := s.logFiles.write(jobID, chunk); err != nil {
			return fmt.Errorf("store the log of job %s: %w", jobID, err)
		}
	}
	var dropped []droppedChunk
	var fileUnused bool
	err := s.write(ctx, func(t *tx) (err error) {
		var size int64
		if err := t.get(&size, t.forUpdate(`SELECT log_size FROM jobs WHERE id = ?`), jobID); err != nil {
			return err
		}
		if chunk.Offset > size {
			return fmt.Errorf("the log of job %s has %d bytes, so it cannot go on at %d", jobID, size, chunk.Offset)
		}
		if inFile && chunk.Offset < size { // another watcher was first, so no later row can refer to the file
			err = t.get(&fileUnused, `SELECT COUNT(*) = 0 FROM log_chunks WHERE job_id = ? AND byte_offset = ? AND file_bytes = ?`,
				jobID, chunk.Offset, len(chunk.Data))
		}
		if err != nil || chunk.End() <= size {
			return err
		}
		row := chunkRow{LogChunk: LogChunk{Offset: size, Data: chunk.Data[size-chunk.Offset:]}}
		if inFile && chunk.Offset == size {
			row.Data, row.FileBytes = []byte{}, int64(len(chunk.Data))
		}
		dropped, err = t.addChunk(jobID, row, limit)
		return err
	})
	if err != nil {
		return err
	}
	if fileUnused {
		s.logFiles.remove(jobID, chunk.Offset, int64(len(chunk.Data)))
	}
	for _, chunk := range dropped {
		if chunk.InFile {
			s.logFiles.remove(jobID, chunk.Offset, chunk.Length)
		}
	}
	return nil
}

// addChunk adds a row at the end of a log, and returns the chunks that it dropped to stay within the limit.
func (t *tx) addChunk(jobID string, row chunkRow, limit int64) (dropped []droppedChunk, err error) {
	end := row.End() + row.FileBytes
	err = t.exec(`INSERT INTO log_chunks (job_id, byte_offset, written_at, data, file_bytes) VALUES (?, ?, ?, ?, ?)`,
		jobID, row.Offset, Now(), row.Data, row.FileBytes)
	if err == nil && end > limit {
		dropped, err = t.dropChunks(jobID, limit/4, end-(limit-limit/4))
	}
	if err != nil {
		return nil, err
	}
	var bytes int64
	for _, chunk := range dropped {
		bytes += chunk.Length
	}
	t.touch(LogTopic(jobID))
	return dropped, t.exec(`UPDATE jobs SET log_size = ?, log_dropped = log_dropped + ? WHERE id = ?`, end, bytes, jobID)
}

type droppedChunk struct {
	Offset int64 `db:"byte_offset"`
	Length int64 `db:"length"`
	InFile bool  `db:"in_file"`
}

// dropChunks deletes those that lie wholly between two offsets.
func (t *tx) dropChunks(jobID string, from, to int64) (dropped []droppedChunk, err error) {
	err = t.list(&dropped, `DELETE FROM log_chunks WHERE job_id = ? AND byte_offset >= ? AND byte_offset <
		(SELECT MAX(byte_offset) FROM log_chunks WHERE job_id = ? AND byte_offset <= ?)
		RETURNING byte_offset, `+chunkLength+` AS length, file_bytes > 0 AS in_file`, jobID, from, jobID, to)
	return dropped, err
}

// logPage bounds what ReadLog holds in memory.
const logPage = 1 << 20

// ReadLog gives use the next chunks that end after an offset, about a megabyte in all, and reports whether there were any.
// The first may begin before the offset. use must not keep their data.
func (s *Store) ReadLog(ctx context.Context, jobID string, offset int64, use func(LogChunk) error) (found bool, err error) {
	var rows []chunkRow
	err = s.list(ctx, &rows, `SELECT byte_offset, data, file_bytes`+fromChunkAt+`
		AND byte_offset <= COALESCE((SELECT MIN(byte_offset) FROM log_chunks WHERE job_id = ? AND byte_offset > ?), ?) + ?
		AND byte_offset + `+chunkLength+` > ? ORDER BY byte_offset LIMIT 1000`, jobID, jobID, offset, jobID, offset, offset, logPage, offset)
	for i := 0; err == nil && i < len(rows); i++ {
		if rows[i].FileBytes == 0 {
			err = use(rows[i].LogChunk)
		} else {
			err = s.useLogFile(ctx, jobID, rows[i], use)
		}
	}
	return len(rows) > 0, err
}

// LogOffsetAt returns the offset of the first output that was stored at or after a time.
func (s *Store) LogOffsetAt(ctx context.Context, job Job, since Micros) (int64, error) {
	var offset int64
	err := s.get(ctx, &offset, `SELECT COALESCE(MIN(byte_offset), ?) FROM log_chunks WHERE job_id = ? AND written_at >= ?`, job.LogSize, job.ID, since)
	return offset, err
}

// fromChunkAt selects a job's chunks from the last that begins at or before an offset. It takes the job's ID twice, and the offset.
const fromChunkAt = ` FROM log_chunks WHERE job_id = ?
	AND byte_offset >= COALESCE((SELECT MAX(byte_offset) FROM log_chunks WHERE job_id = ? AND byte_offset <= ?), 0)`

// LogKeptFrom returns the offset itself if that byte is kept or is yet to come, and otherwise the end of its gap.
func (s *Store) LogKeptFrom(ctx context.Context, job Job, offset int64) (int64, error) {
	var kept int64
	err := s.get(ctx, &kept, `SELECT COALESCE((SELECT byte_offset`+fromChunkAt+` AND byte_offset + `+chunkLength+` > ? ORDER BY byte_offset LIMIT 1), ?)`,
		job.ID, job.ID, offset, offset, job.LogSize)
	return max(kept, offset), err
}

// LogWholeFrom returns the first offset, from the given one on, that no gap follows. It reads every chunk's length from there.
func (s *Store) LogWholeFrom(ctx context.Context, job Job, offset int64) (int64, error) {
	var whole int64
	err := s.get(ctx, &whole, `SELECT COALESCE(MAX(byte_offset), 0) FROM (SELECT byte_offset,
		LAG(byte_offset + `+chunkLength+`) OVER (ORDER BY byte_offset) AS previous_end`+fromChunkAt+`) AS chunks WHERE previous_end < byte_offset`,
		job.ID, job.ID, offset)
	return max(whole, offset), err
}
