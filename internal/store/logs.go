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

// AppendLog stores whatever part of a chunk is new, so two watchers of one job store each byte once.
// Past limit bytes it drops the middle of the log, and keeps its first quarter and its end.
func (s *Store) AppendLog(ctx context.Context, jobID string, chunk LogChunk, limit int64) error {
	return s.write(ctx, func(t *tx) error {
		var size int64
		if err := t.get(&size, t.forUpdate(`SELECT log_size FROM jobs WHERE id = ?`), jobID); err != nil {
			return err
		}
		if chunk.End() <= size {
			return nil
		}
		if chunk.Offset > size {
			return fmt.Errorf("the log of job %s has %d bytes, so it cannot go on at %d", jobID, size, chunk.Offset)
		}
		err := t.exec(`INSERT INTO log_chunks (job_id, byte_offset, written_at, data) VALUES (?, ?, ?, ?)`,
			jobID, size, Now(), chunk.Data[size-chunk.Offset:])
		if err != nil {
			return err
		}
		var dropped int64
		if head := limit / 4; chunk.End() > limit {
			var lengths []int64
			keepFrom := chunk.End() - (limit - head)
			err := t.list(&lengths, `DELETE FROM log_chunks WHERE job_id = ? AND byte_offset >= ? AND byte_offset <
				(SELECT MAX(byte_offset) FROM log_chunks WHERE job_id = ? AND byte_offset <= ?) RETURNING LENGTH(data)`, jobID, head, jobID, keepFrom)
			if err != nil {
				return err
			}
			for _, length := range lengths {
				dropped += length
			}
		}
		t.touch(LogTopic(jobID))
		return t.exec(`UPDATE jobs SET log_size = ?, log_dropped = log_dropped + ? WHERE id = ?`, chunk.End(), dropped, jobID)
	})
}

// logPage bounds what ReadLog holds in memory.
const logPage = 1 << 20

// ReadLog returns the next chunks that end after an offset, about a megabyte at most. The first may begin before the offset.
func (s *Store) ReadLog(ctx context.Context, jobID string, offset int64) ([]LogChunk, error) {
	var chunks []LogChunk
	err := s.list(ctx, &chunks, `SELECT byte_offset, data FROM log_chunks WHERE job_id = ?
		AND byte_offset >= COALESCE((SELECT MAX(byte_offset) FROM log_chunks WHERE job_id = ? AND byte_offset <= ?), 0)
		AND byte_offset <= COALESCE((SELECT MIN(byte_offset) FROM log_chunks WHERE job_id = ? AND byte_offset > ?), ?) + ?
		AND byte_offset + LENGTH(data) > ? ORDER BY byte_offset LIMIT 1000`, jobID, jobID, offset, jobID, offset, offset, logPage, offset)
	return chunks, err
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
	err := s.get(ctx, &kept, `SELECT COALESCE((SELECT byte_offset`+fromChunkAt+` AND byte_offset + LENGTH(data) > ? ORDER BY byte_offset LIMIT 1), ?)`,
		job.ID, job.ID, offset, offset, job.LogSize)
	return max(kept, offset), err
}

// LogWholeFrom returns the first offset, from the given one on, that no gap follows. It reads every chunk's length from there.
func (s *Store) LogWholeFrom(ctx context.Context, job Job, offset int64) (int64, error) {
	var whole int64
	err := s.get(ctx, &whole, `SELECT COALESCE(MAX(byte_offset), 0) FROM (SELECT byte_offset,
		LAG(byte_offset + LENGTH(data)) OVER (ORDER BY byte_offset) AS previous_end`+fromChunkAt+`) AS chunks WHERE previous_end < byte_offset`,
		job.ID, job.ID, offset)
	return max(whole, offset), err
}
