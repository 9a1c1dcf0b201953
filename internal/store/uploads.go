package store

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/spec"
)

// uploadChunkSize bounds both the memory that an upload takes and the time for which it keeps other writers waiting.
const uploadChunkSize = 512 << 10

func chunkLabel(id string, offset int64) []byte { return fmt.Appendf(nil, "upload/%s/%d", id, offset) }

// KeepUpload reports whether a project has the whole archive with that hash. It also puts off
// its pruning, since the caller is about to rely on the answer.
func (s *Store) KeepUpload(ctx context.Context, project, sha256 string) (found bool, err error) {
	err = s.write(ctx, func(t *tx) (err error) {
		found, err = t.update(`UPDATE uploads SET used_at = ? WHERE project = ? AND sha256 = ? AND sha256 <> ''`, Now(), project, sha256)
		return err
	})
	return found, err
}

// PutUpload stores an archive, encrypted, and returns its size. It can be found only once it is whole,
// has the stated hash, and has passed check. Storing it again is harmless.
func (s *Store) PutUpload(ctx context.Context, project, hash string, body io.Reader, check func(io.Reader) error) (int64, error) {
	id := NewID()
	err := s.write(ctx, func(t *tx) error {
		return t.exec(`INSERT INTO uploads (id, project, used_at) VALUES (?, ?, ?)`, id, project, Now())
	})
	if err != nil {
		return 0, err
	}
	size, err := s.receiveUpload(ctx, id, hash, body)
	if err == nil {
		err = check(&uploadReader{ctx: ctx, store: s, id: id, size: size})
	}
	if err == nil {
		err = s.write(ctx, func(t *tx) error {
			return t.exec(`UPDATE uploads SET sha256 = ?, size = ?, used_at = ? WHERE id = ?`, hash, size, Now(), id)
		})
	}
	if err == nil {
		return size, nil
	}
	if isUniqueViolation(err) {
		_, err = s.KeepUpload(ctx, project, hash)
	}
	// If this fails too, PruneUploads finds the remains.
	_ = s.write(context.WithoutCancel(ctx), func(t *tx) error { return t.exec(`DELETE FROM uploads WHERE id = ?`, id) })
	return size, err
}

func (s *Store) receiveUpload(ctx context.Context, id, hash string, body io.Reader) (size int64, err error) {
	digest := sha256.New()
	body = io.TeeReader(body, digest)
	for {
		chunk, err := io.ReadAll(io.LimitReader(body, uploadChunkSize))
		if err != nil {
			return 0, err
		}
		if len(chunk) == 0 {
			break
		}
		sealed := s.aead.Seal(nil, nil, chunk, chunkLabel(id, size))
		err = s.write(ctx, func(t *tx) error {
			return t.exec(`INSERT INTO upload_chunks (upload_id, byte_offset, sealed_data) VALUES (?, ?, ?)`, id, size, sealed)
		})
		if err != nil {
			return 0, err
		}
		size += int64(len(chunk))
	}
	if got := hex.EncodeToString(digest.Sum(nil)); got != hash {
		return 0, refusal.New(refusal.Invalid, "the upload's SHA-256 is %s, not %s: it changed on the way, so send it again", got, hash)
	}
	return size, nil
}

// OpenUpload reads an archive a chunk at a time, and holds no connection between reads.
func (s *Store) OpenUpload(ctx context.Context, project, sha256 string) (io.ReadCloser, error) {
	var row struct {
		ID   string `db:"id"`
		Size int64  `db:"size"`
	}
	err := s.get(ctx, &row, `SELECT id, size FROM uploads WHERE project = ? AND sha256 = ? AND sha256 <> ''`, project, sha256)
	if err != nil {
		return nil, orNotFound(err, "upload %s is not stored: apply the configuration again to send it", sha256)
	}
	return io.NopCloser(&uploadReader{ctx: ctx, store: s, id: row.ID, size: row.Size}), nil
}

type uploadReader struct {
	ctx          context.Context
	store        *Store
	id           string
	size, offset int64
	unread       []byte
}

func (r *uploadReader) Read(into []byte) (int, error) {
	if len(r.unread) == 0 {
		if r.offset == r.size {
			return 0, io.EOF
		}
		if err := r.fetch(); err != nil {
			return 0, fmt.Errorf("read an upload at byte %d: %w", r.offset, err)
		}
	}
	n := copy(into, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func (r *uploadReader) fetch() error {
	var sealed []byte
	err := r.store.get(r.ctx, &sealed, `SELECT sealed_data FROM upload_chunks WHERE upload_id = ? AND byte_offset = ?`, r.id, r.offset)
	if err != nil {
		return err
	}
	if r.unread, err = r.store.aead.Open(nil, nil, sealed, chunkLabel(r.id, r.offset)); err != nil {
		return errors.Join(ErrWrongKey, err)
	}
	r.offset += int64(len(r.unread))
	return nil
}

// PruneUploads removes the uploads, whole or not, that no client has touched since before, except those whose hash is in keep.
func (s *Store) PruneUploads(ctx context.Context, before Micros, keep []string) error {
	var stale []struct {
		ID     string `db:"id"`
		SHA256 string `db:"sha256"`
	}
	if err := s.list(ctx, &stale, `SELECT id, sha256 FROM uploads WHERE used_at < ?`, before); err != nil {
		return err
	}
	for _, upload := range stale {
		if upload.SHA256 != "" && slices.Contains(keep, upload.SHA256) {
			continue
		}
		// A client may have asked for it since it was listed.
		err := s.write(ctx, func(t *tx) error {
			return t.exec(`DELETE FROM uploads WHERE id = ? AND used_at < ?`, upload.ID, before)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// UploadsInUse returns the hashes of the archives that runs refer to: every revision of an active
// run, and the last of a finished one, which can still be resubmitted.
func (s *Store) UploadsInUse(ctx context.Context) ([]string, error) {
	var hashes []string
	note := func(config *spec.Run) {
		for _, file := range config.Files {
			hashes = append(hashes, file.Upload)
		}
		for _, repo := range config.Repos {
			hashes = append(hashes, repo.Upload)
		}
	}
	var configs []string
	if err := s.list(ctx, &configs, `SELECT DISTINCT config FROM runs WHERE NOT deleted AND sweep_id = '' AND config LIKE '%"upload"%'`); err != nil {
		return nil, err
	}
	for _, text := range configs {
		var config spec.Run
		if err := json.Unmarshal([]byte(text), &config); err != nil {
			return nil, err
		}
		note(&config)
	}
	var rows []struct {
		RunID string `db:"run_id"`
		revisionRow
	}
	err := s.list(ctx, &rows, `SELECT v.run_id, v.revision, v.generation, v.sealed_config FROM run_revisions v
		JOIN runs r ON r.id = v.run_id WHERE r.finished_at = 0 AND v.revision <> r.revision`)
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		revision, err := s.openRevision(row.RunID, row.revisionRow)
		if err != nil {
			return nil, err
		}
		note(revision.Config)
	}
	return hashes, nil
}
