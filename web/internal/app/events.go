package app

import (
	"cmp"
	"context"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/web/internal/readmodel"
)

// EventQuery selects events. Empty fields select everything.
type EventQuery struct {
	Run, Fleet string
	Since      time.Time
	// After is the ID of the newest event that is not wanted.
	After int64
	Paging
}

// Events lists events, newest first.
func (p *Project) Events(ctx context.Context, query EventQuery) (api.Page[api.Event], error) {
	before, limit, err := query.keyset()
	var run store.Run
	if err == nil && query.Run != "" {
		run, err = p.FindRun(ctx, query.Run)
	}
	if err := cmp.Or(err, checkText(query.Fleet)); err != nil {
		return api.Page[api.Event]{}, err
	}
	return readmodel.Events(ctx, p.store, store.EventFilter{
		Project: p.name, RunID: run.ID, Fleet: query.Fleet, Since: store.At(query.Since), After: query.After, Before: before, Limit: limit,
	})
}
