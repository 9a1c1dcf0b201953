package readmodel

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"

	"github.com/berth-run/berth/internal/api"
)

// WriteCostCSV writes a report whose columns add up to its total: idle time that no line holds gets a line of its own.
func WriteCostCSV(w io.Writer, cost api.Cost) error {
	lines := cost.Items
	if cost.By != api.CostByFleet {
		lines = append(lines[:len(lines):len(lines)], api.CostLine{Name: "(idle)", Idle: cost.Idle})
	}
	rows := [][]string{{"name", "run_id", "user", "used_dollars", "used_gpu_hours", "idle_dollars", "idle_gpu_hours"}}
	for _, line := range lines {
		rows = append(rows, []string{
			textCell(line.Name), textCell(line.RunID), textCell(line.User),
			numberCell(line.Used.Dollars), numberCell(line.Used.GPUHours), numberCell(line.Idle.Dollars), numberCell(line.Idle.GPUHours),
		})
	}
	return csv.NewWriter(w).WriteAll(rows)
}

func numberCell(number float64) string { return strconv.FormatFloat(number, 'f', 6, 64) }

// textCell puts an apostrophe before text that a spreadsheet would run as a formula.
func textCell(text string) string {
	if strings.IndexAny(strings.TrimLeft(text, " "), "=+-@\t\r\n") == 0 {
		return "'" + text
	}
	return text
}
