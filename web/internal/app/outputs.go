package app

import (
	"context"
	"io"
	"path"
	"strings"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/store"
)

// Outputs is what the app uses of artifact.Store, which checks no rights.
type Outputs interface {
	Outputs(ctx context.Context, run store.Run) ([]api.Output, error)
	OpenOutput(ctx context.Context, run store.Run, path string) (io.ReadSeekCloser, error)
	WriteOutputs(ctx context.Context, w io.Writer, run store.Run, prefix string) error
}

// RunOutputs are the files that one run has kept. Having them is the right to download them.
type RunOutputs struct {
	Run   store.Run
	files Outputs
}

// Outputs opens a run's outputs. Any user may, since inputs would hand them to a job of theirs, unless the run is private.
func (p *Project) Outputs(ctx context.Context, run string) (RunOutputs, error) {
	if err := p.Need(api.RoleUser, "read outputs"); err != nil {
		return RunOutputs{}, err
	}
	row, err := p.FindRun(ctx, run)
	if err == nil {
		err = p.needIfPrivate(ctx, row, "read its outputs")
	}
	if err != nil {
		return RunOutputs{}, err
	}
	return RunOutputs{Run: row, files: p.caller.app.Outputs}, nil
}

// CleanPath writes a path among outputs as they are listed, so ./model/ is model. The top is empty.
func CleanPath(text string) string { return path.Clean("/" + text)[1:] }

// List returns the files at or under a path, sorted.
func (o RunOutputs) List(ctx context.Context, under string) ([]api.Output, error) {
	all, err := o.files.Outputs(ctx, o.Run)
	found, under := []api.Output{}, CleanPath(under)
	for _, file := range all {
		if rest, ok := strings.CutPrefix(file.Path, under); ok && (under == "" || rest == "" || rest[0] == '/') {
			found = append(found, file)
		}
	}
	return found, err
}

// Open opens one file.
func (o RunOutputs) Open(ctx context.Context, file string) (io.ReadSeekCloser, error) {
	return o.files.OpenOutput(ctx, o.Run, CleanPath(file))
}

// WriteTar writes the files at or under a path.
func (o RunOutputs) WriteTar(ctx context.Context, w io.Writer, under string) error {
	return o.files.WriteOutputs(ctx, w, o.Run, CleanPath(under))
}
