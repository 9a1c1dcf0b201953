package console

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/web/internal/app"
	"github.com/berth-run/berth/web/internal/readmodel"
)

const (
	maxResultColumns = 50
	// maxLivePoints is the most points whose table is read again at every change. A larger one is at the stream's beat.
	maxLivePoints = 5000
)

// portion is the points of a sweep that stand alike.
type portion struct {
	Label string
	Count int
	// Status gives the colour, and Statuses filter the list of runs.
	Status   api.RunStatus
	Statuses string
	// X and Width are percentages of a bar.
	X, Width float64
}

func portions(s *api.Sweep) []portion {
	all := []portion{
		{Label: "done", Count: s.Done, Status: api.RunDone, Statuses: "done"},
		{Label: "failed", Count: s.Failed, Status: api.RunFailed, Statuses: "failed"},
		{Label: "stopped", Count: s.Stopped, Status: api.RunTerminated, Statuses: "terminated"},
		{Label: "running", Count: s.Running, Status: api.RunRunning, Statuses: runningStatuses},
		{Label: "waiting", Count: s.Waiting, Status: api.RunPending},
	}
	x := 0.0
	for i, p := range all {
		all[i].X, all[i].Width = x, 100*float64(p.Count)/float64(max(1, s.Total))
		x += all[i].Width
	}
	return all
}

// pointsView is a page of a sweep's table, and a plot of all of it.
type pointsView struct {
	api.ResultsTable
	Index   heading
	Columns []heading
	// MoreColumns counts the results that only the CSV has.
	MoreColumns int
	Pager       pager
	CSVLink     string
	// Problem says why the order was refused.
	Problem string
	Plot    plot
}

// heading leads to the table sorted by its column, or in the other order if it is already.
type heading struct {
	readmodel.Column
	Label, Address string
	// Sorted is a value of aria-sort, or empty.
	Sorted string
}

// IsResult tells results from parameters.
func (h heading) IsResult() bool { return h.Source == readmodel.FromResults }

func direction(descending bool) string {
	if descending {
		return "desc"
	}
	return "asc"
}

func readPoints(v *visit, sweep api.Run) (*pointsView, error) {
	offset, err := number("cursor", v.Query.Get("cursor"))
	if err != nil {
		return nil, err
	}
	var view pointsView
	var dots sample
	order := readmodel.Order{By: v.Query.Get("sort"), Descending: v.Query.Get("order") == "desc"}
	query := app.ResultsQuery{Order: order, Offset: offset, Limit: pageLength, Visit: dots.add}
	view.ResultsTable, err = v.project.Results(v.ctx, sweep.ID, query)
	if refusal.KindOf(err) == refusal.Invalid { // the last point with that result may have been deleted
		view.Problem, dots, order = v.explain(err), sample{}, readmodel.Order{}
		query.Order, query.Offset = order, 0
		view.ResultsTable, err = v.project.Results(v.ctx, sweep.ID, query)
	}
	if err != nil {
		return nil, err
	}
	sortedBy := readmodel.FindColumn(view.ResultsTable, order.By)
	head := func(column readmodel.Column) heading {
		h := heading{Column: column, Label: column.Heading(view.ResultsTable)}
		h.Address = v.with("sort", column.String(), "order", direction(column == sortedBy && !order.Descending), "cursor", "")
		if column == sortedBy {
			h.Sorted = direction(order.Descending) + "ending"
		}
		return h
	}
	columns := readmodel.Columns(view.ResultsTable)
	view.Index, view.MoreColumns = head(readmodel.IndexColumn), max(0, len(view.Keys)-maxResultColumns)
	for _, column := range columns[:len(columns)-view.MoreColumns] {
		view.Columns = append(view.Columns, head(column))
	}
	view.Pager = v.offsetPager(offset, view.Total)
	view.CSVLink = v.runAPI(sweep.ID, "results", "format", "csv", "sort", sortedBy.String(), "order", direction(order.Descending))
	view.Plot = plotOf(view.ResultsTable, dots, v.Query.Get("x"), cmp.Or(v.Query.Get("y"), sortedBy.String()))
	return &view, nil
}

// cell is a value as a table shows it.
type cell struct{ Short, Whole string }

// Cell keeps a parameter as it was written, and rounds a long result.
func (h heading) Cell(row api.ResultsRow) cell {
	const mostRunes = 40
	value := h.Of(row)
	switch short := clip(value.Text, mostRunes); {
	case value.Kind == readmodel.Missing:
		return cell{Short: "–"}
	case h.IsResult() && value.Kind == readmodel.Number && len(short) > 10 && strings.Contains(short, "."):
		return cell{strconv.FormatFloat(value.Number, 'g', 6, 64), value.Text}
	case short != value.Text:
		return cell{short, clip(value.Text, 10*mostRunes)}
	}
	return cell{Short: value.Text}
}
