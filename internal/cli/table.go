package cli

import (
	"cmp"
	"strings"
	"time"

	"github.com/rivo/uniseg"
)

// colour is a terminal's code for one. The zero colour is the terminal's own.
type colour string

const (
	bold   colour = "1"
	dim    colour = "2"
	red    colour = "31"
	green  colour = "32"
	yellow colour = "33"
)

// statusColours paints the statuses of runs, jobs and instances.
var statusColours = map[string]colour{
	"running": green, "idle": green, "busy": green, "done": green,
	"submitted": yellow, "pending": yellow, "provisioning": yellow, "terminating": yellow,
	"failed": red, "unreachable": red, "terminated": dim,
}

// table lines up text that anyone may have written.
type table struct {
	header []string // may be nil
	rows   [][]string
}

func newTable(header ...string) *table { return &table{header: header} }

func (t *table) add(cells ...string) {
	row, now := make([]string, len(cells)), time.Now()
	for i, cell := range cells {
		row[i] = localTimes(cell, now)
	}
	t.rows = append(t.rows, row)
}

// addVerbatim is add for values of the user's, in which a time must stay as it was written.
func (t *table) addVerbatim(cells ...string) { t.rows = append(t.rows, cells) }

// render leaves out each column that is empty in every row, and fills other gaps with a dash, so that lines split evenly.
func (t *table) render(coloured bool) string {
	var widths []int
	for _, row := range t.rows {
		widths = append(widths, make([]int, max(0, len(row)-len(widths)))...)
		for i, cell := range row {
			widths[i] = max(widths[i], uniseg.StringWidth(plain(cell)))
		}
	}
	for i, title := range t.header[:min(len(t.header), len(widths))] {
		if widths[i] > 0 {
			widths[i] = max(widths[i], uniseg.StringWidth(plain(title)))
		}
	}
	var out strings.Builder
	if len(t.header) > 0 && len(t.rows) > 0 {
		writeRow(&out, t.header, widths, func(int, string) colour { return bold }, coloured)
	}
	for _, row := range t.rows {
		writeRow(&out, row, widths, t.colourOf, coloured)
	}
	return out.String()
}

func (t *table) colourOf(column int, text string) colour {
	if column >= len(t.header) || t.header[column] != "STATUS" {
		return ""
	}
	status, _, _ := strings.Cut(text, " ")
	return statusColours[status]
}

func writeRow(out *strings.Builder, row []string, widths []int, colourOf func(int, string) colour, coloured bool) {
	row = row[:min(len(row), len(widths))]
	for len(row) > 0 && row[len(row)-1] == "" {
		row = row[:len(row)-1]
	}
	gap := 0
	for i, cell := range row {
		if widths[i] == 0 {
			continue
		}
		text := cmp.Or(plain(cell), "-")
		out.WriteString(strings.Repeat(" ", gap))
		gap = widths[i] - uniseg.StringWidth(text) + 2
		if code := colourOf(i, text); coloured && code != "" {
			text = "\x1b[" + string(code) + "m" + text + "\x1b[0m"
		}
		out.WriteString(text)
	}
	out.WriteByte('\n')
}

// coloured reports whether stdout is a terminal whose user wants colour.
func (a *app) coloured() bool {
	_, ok := terminal(a.Stdout)
	return ok && a.getenv("NO_COLOR") == "" && a.getenv("TERM") != "dumb"
}

// facts is a table of labels and values, which leaves out those that are empty.
type facts struct{ table }

func (f *facts) add(label, value string) {
	if value != "" {
		f.table.add(label, value)
	}
}

// addVerbatim is add for a value of the user's.
func (f *facts) addVerbatim(label, value string) {
	if value != "" {
		f.table.addVerbatim(label, value)
	}
}
