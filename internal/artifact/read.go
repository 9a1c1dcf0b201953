package artifact

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
)

// bufferSize is how many bytes are moved at a time.
const bufferSize = 256 << 10

// Outputs lists a run's outputs, sorted by path. A sweep's are under each point's index.
func (s *Store) Outputs(ctx context.Context, run store.Run) ([]api.Output, error) {
	outputs := []api.Output{}
	err := s.eachOutput(ctx, run, ".", func(_ *streamReader, e entry) error {
		outputs = append(outputs, api.Output{Path: e.Path, Size: e.Content.Size})
		return nil
	})
	slices.SortFunc(outputs, func(a, b api.Output) int { return strings.Compare(a.Path, b.Path) })
	return outputs, err
}

// OpenOutput returns one file's content, or a NotFound refusal.
func (s *Store) OpenOutput(ctx context.Context, run store.Run, name string) (io.ReadSeekCloser, error) {
	var file struct {
		io.ReadSeeker
		io.Closer
	}
	err := s.eachOutput(ctx, run, path.Clean(name), func(from *streamReader, e entry) error {
		if e.Path != path.Clean(name) {
			return refusal.New(refusal.NotFound, "%s's output %q is a folder: name a file in it", run.Name, name)
		}
		own := s.reader(ctx, from.runID)
		file.ReadSeeker, file.Closer = own.content(e.Content), own
		return fs.SkipAll
	})
	switch {
	case errors.Is(err, fs.SkipAll):
		return file, nil
	case err == nil:
		err = noOutput(run, name)
	}
	return nil, err
}

// WriteOutputs writes a tar of the outputs at or under a path, which may be empty for all. It holds only regular files.
// If a path matches none, it writes nothing and returns a NotFound refusal.
func (s *Store) WriteOutputs(ctx context.Context, w io.Writer, run store.Run, prefix string) error {
	archive, found := newArchive(w), false
	err := s.eachOutput(ctx, run, path.Clean(prefix), func(from *streamReader, e entry) error {
		found = true
		return archive.add(from, e)
	})
	switch {
	case err != nil:
		return err
	case !found && path.Clean(prefix) != ".":
		return noOutput(run, prefix)
	}
	return archive.close()
}

func noOutput(run store.Run, name string) error {
	return refusal.New(refusal.NotFound, "%s has no output %q", run.Name, name)
}

// eachOutput visits the outputs within a clean path, under the names that users see.
func (s *Store) eachOutput(ctx context.Context, run store.Run, under string, visit func(*streamReader, entry) error) error {
	artifacts, err := s.outputsOf(ctx, run, under)
	if err != nil {
		return err
	}
	for _, a := range artifacts {
		folder := rankFolder(a.Rank)
		if run.Points > 0 {
			folder = path.Join(strconv.Itoa(a.PointIndex), folder)
		}
		if !within(folder, under) && !within(under, folder) {
			continue
		}
		from := s.reader(ctx, a.RunID)
		err := s.eachEntry(ctx, a, func(e entry) error {
			if e.Path = path.Join(folder, e.Path); !within(e.Path, under) {
				return nil
			}
			return visit(from, e)
		})
		if _ = from.Close(); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) outputsOf(ctx context.Context, run store.Run, under string) ([]store.Artifact, error) {
	if run.Points == 0 {
		return s.db.RunOutputs(ctx, run.ID)
	}
	if under == "." {
		return s.db.SweepOutputs(ctx, run.ID, 0, math.MaxInt32)
	}
	top, _, _ := strings.Cut(under, "/")
	if index, err := strconv.ParseInt(top, 10, 32); err == nil {
		return s.db.SweepOutputs(ctx, run.ID, int(index), int(index))
	}
	return nil, nil
}

// rankFolder is where a rank's outputs are shown.
func rankFolder(rank int) string {
	if rank == 0 {
		return "."
	}
	return "rank-" + strconv.Itoa(rank)
}

// WriteInputs writes a tar of the outputs of other runs, each in a folder of its name.
func (s *Store) WriteInputs(ctx context.Context, w io.Writer, inputs []store.Dependency) error {
	archive := newArchive(w)
	for _, input := range inputs {
		run, err := s.db.Run(ctx, input.TargetID)
		if err != nil {
			return err
		}
		if run.Deleted {
			return fmt.Errorf("%w: %s was deleted, with its outputs", ErrDamaged, input.Name)
		}
		if err := archive.add(nil, entry{Path: input.Name, Mode: fs.ModeDir | 0o755, ModTime: run.FinishedAt.Time().UnixNano()}); err != nil {
			return err
		}
		err = s.eachOutput(ctx, run, ".", func(from *streamReader, e entry) error {
			e.Path = path.Join(input.Name, e.Path)
			return archive.add(from, e)
		})
		if err != nil {
			return err
		}
	}
	return archive.close()
}
