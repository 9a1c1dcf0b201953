// Package artifact keeps runs' outputs and checkpoints in a blob store.
//
// An artifact is one rank's outputs, or one save of its checkpoint. It has an index of its files, a stream of bytes for
// each large file, and one stream for all the small ones. It exists once SQL has its row, which is written last.
package artifact

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"gocloud.dev/blob"
	"gocloud.dev/blob/fileblob"
	"gocloud.dev/blob/s3blob"

	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/spec"
)

// DefaultLimit is the most bytes that one run keeps.
const DefaultLimit = 200 << 30

// Config says where the blobs are.
type Config struct {
	// URL passes ValidURL.
	URL   string
	Limit int64
	// Unshared says that other processes of the installation may not see the same blobs.
	Unshared bool
	// OnLargeSave is called when a save has grown large, and done when that save ends. It may be nil.
	OnLargeSave func() (done func())
}

// Store is an open blob store, with the database that lists what is in it.
type Store struct {
	db     *store.Store
	bucket *blob.Bucket
	// folder is empty for a bucket.
	folder      string
	limit       int64
	unshared    bool
	onLargeSave func() (done func())
}

// ValidURL reports whether a text is a folder's absolute path, a file:// URL or an s3:// one.
func ValidURL(text string) bool {
	_, err := parseURL(text)
	return err == nil
}

func parseURL(text string) (*url.URL, error) {
	if filepath.IsAbs(text) {
		return &url.URL{Scheme: "file", Path: text}, nil
	}
	u, err := url.Parse(text)
	if err == nil && u.User == nil && (u.Scheme == "s3" && u.Host != "" || u.Scheme == "file" && u.Host == "" && u.Path != "") {
		return u, nil
	}
	return nil, fmt.Errorf("%q is neither a folder nor a bucket", text)
}

// Open makes the folder if there is none. A bucket must exist.
func Open(ctx context.Context, db *store.Store, config Config) (*Store, error) {
	u, err := parseURL(config.URL)
	if err != nil {
		return nil, err
	}
	s := &Store{db: db, limit: config.Limit, unshared: config.Unshared, onLargeSave: config.OnLargeSave}
	if u.Scheme == "s3" {
		s.bucket, err = openS3(ctx, u)
	} else {
		s.folder = filepath.Clean(u.Path)
		s.bucket, err = fileblob.OpenBucket(s.folder, &fileblob.Options{
			CreateDir: true, DirFileMode: 0o700, NoTempDir: true, Metadata: fileblob.MetadataDontWrite,
		})
	}
	if err != nil {
		return nil, fmt.Errorf("open the artifact store %s: %w", config.URL, err)
	}
	return s, nil
}

// openS3 does not let an outage of the bucket keep berthd from starting.
func openS3(ctx context.Context, u *url.URL) (*blob.Bucket, error) {
	// A range has no checksum, and the SDK would log as much at every read.
	if query := u.Query(); !query.Has("response_checksum_validation") {
		query.Set("response_checksum_validation", "when_required")
		u.RawQuery = query.Encode()
	}
	bucket, err := new(s3blob.URLOpener).OpenBucketURL(ctx, u)
	if err != nil {
		return nil, err
	}
	if prefix := strings.Trim(u.Path, "/"); prefix != "" {
		bucket = blob.PrefixedBucket(bucket, prefix+"/")
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if exists, err := bucket.IsAccessible(ctx); err != nil {
		slog.Warn("the artifact store cannot be listed, and no outputs or checkpoints are kept until it can", "bucket", u.Host, "error", err)
	} else if !exists {
		return nil, errors.Join(fmt.Errorf("there is no bucket named %s: create it first", u.Host), bucket.Close())
	}
	return bucket, nil
}

// Close ends the use of the store.
func (s *Store) Close() error { return s.bucket.Close() }

// Check refuses a run that needs a blob store, if the installation's processes do not share one.
func (s *Store) Check(config *spec.Run) error {
	var keys []string
	if len(config.Outputs) > 0 {
		keys = append(keys, "outputs")
	}
	if config.Checkpoint != nil {
		keys = append(keys, "checkpoint")
	}
	if len(config.Inputs) > 0 {
		keys = append(keys, "inputs")
	}
	if len(keys) == 0 || !s.unshared {
		return nil
	}
	return refusal.New(refusal.Invalid, "%s cannot be used: this server is set up for several processes, and they have no shared store. "+
		"Ask its admin to give each of them the same --artifact-url", strings.Join(keys, " and "))
}
