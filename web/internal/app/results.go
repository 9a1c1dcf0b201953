package app

import (
	"cmp"
	"context"
	"io"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/web/internal/readmodel"
)

func (p *Project) findSweep(ctx context.Context, sweep string) (store.Run, error) {
	row, err := p.FindRun(ctx, sweep)
	if err == nil && row.Points == 0 {
		err = refusal.New(refusal.Invalid, "run %s is not a sweep", row.Name)
	}
	return row, err
}

// ResultsQuery asks for a page of a sweep's table.
type ResultsQuery struct {
	readmodel.Order
	Offset, Limit int
	// Visit, unless it is nil, is shown each point that has started, on this page or not.
	Visit func(api.ResultsRow)
}

// Results returns parameters beside results, for the points of a sweep that have started.
func (p *Project) Results(ctx context.Context, sweep string, query ResultsQuery) (api.ResultsTable, error) {
	limit, badLimit := pageSize(query.Limit)
	row, err := p.findSweep(ctx, sweep)
	if err := cmp.Or(badLimit, checkRange("offset", query.Offset, 0, 1<<30), err); err != nil {
		return api.ResultsTable{}, err
	}
	return readmodel.Results(ctx, p.store, row, query.Order, query.Offset, limit, query.Visit)
}

// WriteResultsCSV writes the whole table as a spreadsheet in which no text is a formula.
func (p *Project) WriteResultsCSV(ctx context.Context, w io.Writer, sweep string, order readmodel.Order) error {
	row, err := p.findSweep(ctx, sweep)
	if err != nil {
		return err
	}
	return readmodel.WriteResultsCSV(ctx, p.store, w, row, order)
}
