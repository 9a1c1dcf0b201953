package artifact

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"gocloud.dev/blob"
	"gocloud.dev/gcerrors"
	"golang.org/x/sync/errgroup"

	"github.com/berth-run/berth/internal/sleep"
	"github.com/berth-run/berth/internal/store"
)

const (
	// purgeEvery is the pause after which deleted runs are looked for unprompted, and purgeRest the least between two looks.
	purgeEvery = time.Minute
	purgeRest  = time.Second

	deletesAtOnce = 8
	tidyDeadline  = 30 * time.Second
)

// PurgeDeleted deletes the blobs of runs as they are deleted or expire, until the context ends.
func (s *Store) PurgeDeleted(ctx context.Context) {
	if s.unshared {
		return // the blobs, if there are any, are in a store that this process was not told of
	}
	deleted, cancel := s.db.Subscribe(store.DeletionsTopic)
	defer cancel()
	for {
		if err := s.purge(ctx); err != nil && ctx.Err() == nil {
			slog.Warn("the files of deleted runs are still in the artifact store, and are tried again later", "error", err)
		}
		if sleep.For(ctx, purgeRest) != nil {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-deleted:
		case <-time.After(purgeEvery):
		}
	}
}

// purge goes on past a run that fails, which would otherwise be first in line for ever.
func (s *Store) purge(ctx context.Context) error {
	for {
		runs, err := s.db.DeletedBlobOwners(ctx, 1000)
		if err != nil || len(runs) == 0 {
			return err
		}
		for i := 0; i < len(runs) && ctx.Err() == nil; i++ {
			err = cmp.Or(err, s.purgeRun(ctx, runs[i]))
		}
		if err != nil {
			return err
		}
	}
}

func (s *Store) purgeRun(ctx context.Context, runID string) (err error) {
	if s.folder != "" { // the library would leave the empty folder
		err = os.RemoveAll(filepath.Join(s.folder, runID))
	} else {
		err = s.deleteBlobs(ctx, runID+"/", func(string) bool { return true })
	}
	if err != nil {
		return err
	}
	return s.db.ForgetArtifacts(ctx, runID)
}

// deleteBlobs deletes those with a prefix that unwanted picks.
func (s *Store) deleteBlobs(ctx context.Context, prefix string, unwanted func(key string) bool) error {
	var deletes errgroup.Group
	deletes.SetLimit(deletesAtOnce)
	err := s.eachBlob(ctx, prefix, func(next *blob.ListObject) {
		if unwanted(next.Key) {
			deletes.Go(func() error {
				if err := s.bucket.Delete(ctx, next.Key); gcerrors.Code(err) != gcerrors.NotFound {
					return err
				}
				return nil
			})
		}
	})
	return errors.Join(err, deletes.Wait())
}

// DeleteReplacedOutputs frees the room of earlier attempts' outputs, after a job's collection has ended without any.
func (s *Store) DeleteReplacedOutputs(ctx context.Context, job store.Job) {
	tidy(ctx, job.RunID, func(ctx context.Context) error {
		return s.deleteUnused(ctx, store.Artifact{RunID: job.RunID, Kind: store.Outputs, Rank: job.Rank, Generation: job.Attempt})
	})
}

// tidy deletes blobs that nothing refers to, even if ctx has ended. What it misses goes with the next save, or with the run.
func tidy(ctx context.Context, runID string, remove func(context.Context) error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyDeadline)
	defer cancel()
	if err := remove(ctx); err != nil {
		slog.Warn("blobs that are no longer needed stay in the artifact store for now", "run", runID, "error", err)
	}
}

// deleteUnused deletes the blobs of an artifact's family that no recorded artifact refers to. It leaves those of later
// generations, which may be on their way. One of this generation or an earlier one can no longer be recorded.
func (s *Store) deleteUnused(ctx context.Context, newest store.Artifact) error {
	kept, err := s.db.Artifacts(ctx, newest.RunID, newest.Kind, newest.Rank)
	if err != nil {
		return err
	}
	used := map[string]int64{}
	for i, a := range kept {
		// Later saves share blobs with the newest, so its index must be read.
		if err := s.addBlobsOf(ctx, a, used); err != nil && (i == 0 || !errors.Is(err, ErrDamaged)) {
			return err
		}
	}
	prefix := newest.RunID + "/" + family(newest)
	return s.deleteBlobs(ctx, prefix, func(key string) bool {
		number, _, _ := strings.Cut(strings.TrimPrefix(key, prefix), "-")
		generation, err := strconv.Atoi(number)
		isIndex := func(a store.Artifact) bool { return strings.HasPrefix(key, a.RunID+"/"+indexStream(a.Name)) }
		return err == nil && generation <= newest.Generation && used[key] == 0 && !slices.ContainsFunc(kept, isIndex)
	})
}
