package readmodel

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/spec"
)

const (
	// pointsAtOnce bounds what is read in one query. A point may have 16 KiB of results.
	pointsAtOnce = 500
	// maxKeys bounds the columns of results, since each point may invent its own.
	maxKeys = 2000
	// sortedBytes is how much of a text decides its place.
	sortedBytes = 64
)

// Order sorts a table of results. Ties go by index.
type Order struct {
	// By is as FindColumn reads it.
	By         string
	Descending bool
}

// ranking is a sweep's table without its rows, and the first of its points in order. It holds one short value for each of those.
type ranking struct {
	api.ResultsTable
	first []ranked
	// keysLeftOut says that there are more than maxKeys.
	keysLeftOut bool
}

type ranked struct {
	value Value
	index int
}

// rank orders the first keep points. It calls visit, unless that is nil, once with each point.
func rank(ctx context.Context, s *store.Store, sweep store.Run, order Order, keep int, visit func(api.ResultsRow)) (ranking, error) {
	var config spec.Run
	if err := json.Unmarshal([]byte(sweep.Config), &config); err != nil {
		return ranking{}, fmt.Errorf("read the configuration of run %s: %w", sweep.ID, err)
	}
	empty := ranking{ResultsTable: api.ResultsTable{Params: append([]string{}, config.Sweep.Names()...)}}
	column := FindColumn(empty.ResultsTable, order.By)
	r, err := empty.scan(ctx, s, sweep.ID, column, order.Descending, keep, visit)
	if err != nil {
		return r, err
	}
	if meant := FindColumn(r.ResultsTable, order.By); meant != column { // a result has turned out to have a parameter's name
		return empty.scan(ctx, s, sweep.ID, meant, order.Descending, keep, nil)
	}
	mayCome := column.Source == FromResults && (len(r.Keys) == 0 || r.keysLeftOut)
	if columns := Columns(r.ResultsTable); column != IndexColumn && !mayCome && !slices.Contains(columns, column) {
		headings := convert(columns, func(c Column) string { return ", " + c.Heading(r.ResultsTable) })
		return r, refusal.New(refusal.Invalid, "%s has no parameter or result %.64q: sort by one of index%.500s", sweep.Name, order.By, strings.Join(headings, ""))
	}
	return r, nil
}

func (r ranking) scan(ctx context.Context, s *store.Store, sweepID string, by Column, descending bool, keep int, visit func(api.ResultsRow)) (ranking, error) {
	keys := map[string]bool{}
	trim := func() {
		slices.SortFunc(r.first, func(a, b ranked) int { return cmp.Or(a.value.Compare(b.value, descending), a.index-b.index) })
		r.first = r.first[:min(len(r.first), keep)]
	}
	for after, more := -1, true; more; {
		points, err := s.ResultsAfter(ctx, sweepID, after, pointsAtOnce)
		if err != nil {
			return r, err
		}
		for _, row := range convert(points, rowOf) {
			for key := range row.Results {
				if len(keys) < maxKeys {
					keys[key] = true
				}
				r.keysLeftOut = r.keysLeftOut || !keys[key]
			}
			r.first, after = append(r.first, ranked{shorten(by.Of(row)), row.Index}), row.Index
			if visit != nil {
				visit(row)
			}
		}
		if r.Total, more = r.Total+len(points), len(points) == pointsAtOnce; !more || len(r.first) > 2*keep {
			trim()
		}
	}
	r.Keys = append([]string{}, slices.Sorted(maps.Keys(keys))...)
	return r, nil
}

// shorten keeps what decides a value's place.
func shorten(v Value) Value {
	if v.Kind == Number {
		return Value{Number: v.Number}
	}
	v.Text = strings.Clone(v.Text[:min(len(v.Text), sortedBytes)])
	return v
}

func rowOf(p store.PointResults) api.ResultsRow {
	return api.ResultsRow{RunID: p.ID, Name: p.Name, Index: p.Index, Status: p.Status, Params: paramsOf(p.Params), Results: p.Results.V}
}

// paramsOf is never nil, so that JSON has {} for none.
func paramsOf(stored store.JSON[spec.Params]) spec.Params {
	if stored.V == nil {
		return spec.Params{}
	}
	return stored.V
}

// eachRow reads points in the order given. It passes over any that has been deleted meanwhile.
func eachRow(ctx context.Context, s *store.Store, sweepID string, points []ranked, use func(api.ResultsRow) error) error {
	for batch := range slices.Chunk(convert(points, func(p ranked) int { return p.index }), pointsAtOnce) {
		found, err := s.ResultsAt(ctx, sweepID, batch)
		if err != nil {
			return err
		}
		for _, index := range batch {
			at, ok := slices.BinarySearchFunc(found, index, func(p store.PointResults, index int) int { return p.Index - index })
			if !ok {
				continue
			}
			if err := use(rowOf(found[at])); err != nil {
				return err
			}
		}
	}
	return nil
}

// Results returns a page of a sweep's table. It reads every point that has started, and shows each to visit unless that is nil.
func Results(ctx context.Context, s *store.Store, sweep store.Run, order Order, offset, limit int, visit func(api.ResultsRow)) (api.ResultsTable, error) {
	r, err := rank(ctx, s, sweep, order, offset+limit, visit)
	if err != nil {
		return api.ResultsTable{}, err
	}
	r.Items = []api.ResultsRow{}
	err = eachRow(ctx, s, sweep.ID, r.first[min(offset, len(r.first)):], func(row api.ResultsRow) error {
		r.Items = append(r.Items, row)
		return nil
	})
	return r.ResultsTable, err
}
