package readmodel

import (
	"context"
	"encoding/csv"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/spec"
)

// WriteCostCSV writes a report whose columns add up to its total: idle time that no line holds gets a line of its own, as does each volume.
func WriteCostCSV(w io.Writer, cost api.Cost) error {
	lines := cost.Items
	if !cost.By.HasIdle() {
		lines = append(slices.Clip(lines), api.CostLine{Name: "(idle)", Idle: cost.Idle})
	}
	for _, volume := range cost.Volumes {
		lines = append(slices.Clip(lines), api.CostLine{Name: "(volume " + volume.Project + "/" + volume.Name + ")", Used: api.Spend{Dollars: volume.Dollars}})
	}
	rows := [][]string{{
		"name", "run_id", "user", "used_dollars", "used_gpu_hours", "idle_dollars", "idle_gpu_hours",
		"busy_gpu_hours", "measured_gpu_hours", "starts", "median_wait_seconds", "p95_wait_seconds",
	}}
	for _, line := range lines {
		measured, started := line.Busy.MeasuredGPUHours > 0, line.Wait.Starts > 0
		rows = append(rows, []string{
			textCell(line.Name), textCell(line.RunID), textCell(line.User),
			numberCell(line.Used.Dollars), numberCell(line.Used.GPUHours), numberCell(line.Idle.Dollars), numberCell(line.Idle.GPUHours),
			cellIf(measured, line.Busy.GPUHours), numberCell(line.Busy.MeasuredGPUHours),
			strconv.Itoa(line.Wait.Starts), cellIf(started, line.Wait.MedianSeconds), cellIf(started, line.Wait.P95Seconds),
		})
	}
	return csv.NewWriter(w).WriteAll(rows)
}

// WriteResultsCSV writes the whole of a sweep's table. It writes nothing if it refuses.
func WriteResultsCSV(ctx context.Context, s *store.Store, w io.Writer, sweep store.Run, order Order) error {
	r, err := rank(ctx, s, sweep, order, spec.MaxPoints, nil)
	if err != nil {
		return err
	}
	if r.keysLeftOut {
		return refusal.New(refusal.Conflict, "the results of %s have over %d different keys, which is too many columns for CSV: read them as JSON", sweep.Name, maxKeys)
	}
	out, columns := csv.NewWriter(w), Columns(r.ResultsTable)
	headings := convert(columns, func(c Column) string {
		if heading := c.Heading(r.ResultsTable); textCell(heading) == heading {
			return heading
		}
		return c.String() // with an apostrophe it could be another column's
	})
	if err := out.Write(slices.Concat(fixedHeadings, headings)); err != nil {
		return err
	}
	err = eachRow(ctx, s, sweep.ID, r.first, func(row api.ResultsRow) error {
		cells := convert(columns, func(c Column) string { return valueCell(c.Of(row)) })
		return out.Write(append([]string{strconv.Itoa(row.Index), row.Name, string(row.Status)}, cells...))
	})
	if err != nil {
		return err
	}
	out.Flush()
	return out.Error()
}

// valueCell leaves a negative number a number.
func valueCell(v Value) string {
	if v.Kind == Number {
		return v.Text
	}
	return textCell(v.Text)
}

func numberCell(number float64) string { return strconv.FormatFloat(number, 'f', 6, 64) }

// cellIf leaves a number that is not known empty, so that nobody reads it as 0.
func cellIf(known bool, number float64) string {
	if !known {
		return ""
	}
	return numberCell(number)
}

// textCell puts an apostrophe before text that a spreadsheet would run as a formula.
func textCell(text string) string {
	if strings.IndexAny(strings.TrimLeft(text, " "), "=+-@\t\r\n") == 0 {
		return "'" + text
	}
	return text
}
