package console

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/web/internal/readmodel"
)

const (
	maxDots  = 1000
	maxTicks = 6
	// logRatio is the ratio of the largest value to the smallest from which an axis is logarithmic.
	logRatio = 100
)

// sample keeps at most maxDots of the points that have results, each with the same chance. Every n-th would follow a grid's pattern.
type sample struct {
	rows []api.ResultsRow
	seen int
	// random has a fixed seed, so that a page which refreshes keeps its dots.
	random rand.PCG
}

func (s *sample) add(row api.ResultsRow) {
	if len(row.Results) == 0 {
		return
	}
	if s.seen++; len(s.rows) < maxDots {
		s.rows = append(s.rows, row)
	} else if at := rand.New(&s.random).IntN(s.seen); at < maxDots {
		s.rows[at] = row
	}
}

// plot is a result against a parameter. Places are percentages from the top left.
type plot struct {
	X, Y plotAxis
	Dots []dot
	// Of is the number of points from which Dots were drawn at random, or 0 if they are all.
	Of int
}

type dot struct {
	api.ResultsRow
	X, Y  float64
	Label string
}

type plotAxis struct {
	Choices []readmodel.Column
	Chosen  readmodel.Column
	Log     bool
	Ticks   []plotTick
	// place gives a value's share of the axis, from 0 to 1.
	place func(readmodel.Value) float64
	table api.ResultsTable
}

// Heading names a column as the table does.
func (a plotAxis) Heading(column readmodel.Column) string { return clip(column.Heading(a.table), 40) }

// Title names the chosen column.
func (a plotAxis) Title() string { return a.Heading(a.Chosen) }

type plotTick struct {
	At    float64
	Label string
}

// plotOf takes the columns' full names, and the first of its choices for one that it does not offer.
func plotOf(table api.ResultsTable, points sample, x, y string) (p plot) {
	p.X.table, p.Y.table = table, table
	for _, column := range readmodel.Columns(table) {
		if column.Source == readmodel.FromParams {
			p.X.Choices = append(p.X.Choices, column)
		} else if slices.ContainsFunc(points.rows, func(row api.ResultsRow) bool { return column.Of(row).Kind == readmodel.Number }) {
			p.Y.Choices = append(p.Y.Choices, column)
		}
	}
	if len(p.Y.Choices) == 0 {
		return p
	}
	p.X.Choices = append(p.X.Choices, readmodel.IndexColumn)
	p.X.choose(x)
	p.Y.choose(y)
	var xs, ys []readmodel.Value
	for _, row := range points.rows {
		if across, up := p.X.Chosen.Of(row), p.Y.Chosen.Of(row); up.Kind == readmodel.Number {
			xs, ys = append(xs, across), append(ys, up)
			p.Dots = append(p.Dots, dot{ResultsRow: row, Label: fmt.Sprintf("%s: %s %.40s, %s %.40s", row.Name, p.X.Title(), across.Text, p.Y.Title(), up.Text)})
		}
	}
	p.X.fit(xs)
	p.Y.fit(ys)
	for i := range p.Dots {
		p.Dots[i].X, p.Dots[i].Y = 100*p.X.place(xs[i]), 100-100*p.Y.place(ys[i])
	}
	for i, tick := range p.Y.Ticks {
		p.Y.Ticks[i].At = 100 - tick.At
	}
	if points.seen > maxDots {
		p.Of = points.seen
	}
	return p
}

func (a *plotAxis) choose(name string) {
	a.Chosen = a.Choices[max(0, slices.IndexFunc(a.Choices, func(c readmodel.Column) bool { return c.String() == name }))]
}

// fit scales the axis to some values, of which there must be one at least.
func (a *plotAxis) fit(values []readmodel.Value) {
	ascending := func(x, y readmodel.Value) int { return x.Compare(y, false) }
	distinct := slices.Compact(slices.SortedFunc(slices.Values(values), ascending))
	low, high := distinct[0], distinct[len(distinct)-1]
	span := high.Number - low.Number
	switch {
	// Numbers that are too close or too large for arithmetic are placed by their order, as text is.
	case high.Kind != readmodel.Number || span <= 1e-9*math.Abs(high.Number) || span < 1e-300 || span > 1e300:
		a.place = func(v readmodel.Value) float64 {
			at, _ := slices.BinarySearchFunc(distinct, v, ascending)
			return (float64(at) + 0.5) / float64(len(distinct))
		}
		for group := range slices.Chunk(distinct, (len(distinct)+maxTicks-1)/maxTicks) {
			a.Ticks = append(a.Ticks, plotTick{100 * a.place(group[0]), clip(group[0].Text, 10)})
		}
	case low.Number > 0 && high.Number/low.Number >= logRatio:
		a.Log = true
		a.fitNumbers(math.Log10(low.Number), math.Log10(high.Number), 1, math.Log10, func(power float64) string { return fmt.Sprintf("1e%.0f", power) })
	default:
		least := 0.0 // whole numbers get no tick between them
		if !slices.ContainsFunc(distinct, func(v readmodel.Value) bool { return v.Number != math.Trunc(v.Number) }) {
			least = 1
		}
		a.fitNumbers(low.Number, high.Number, least, func(n float64) float64 { return n }, tickLabel)
	}
}

// fitNumbers takes the ends of the values as they are once scaled, and the least step between ticks.
func (a *plotAxis) fitNumbers(low, high, least float64, scale func(float64) float64, label func(float64) string) {
	unit := math.Pow(10, math.Floor(math.Log10((high-low)/maxTicks)))
	step := 10 * unit
	for _, times := range []float64{5, 2} {
		if (high-low)/(times*unit) < maxTicks {
			step = times * unit
		}
	}
	step = max(step, least)
	margin := (high - low) / 20
	share := func(n float64) float64 { return (n - low + margin) / (high - low + 2*margin) }
	a.place = func(v readmodel.Value) float64 { return share(scale(v.Number)) }
	for i := math.Ceil((low - margin) / step); i*step <= high+margin; i++ {
		a.Ticks = append(a.Ticks, plotTick{100 * share(i*step), label(cmp.Or(i*step, 0))}) // never -0
	}
}

// tickLabel drops the error that multiplying has left, and writes millions as powers.
func tickLabel(n float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(n, 'g', 12, 64), 64) // it has just been written
	return strconv.FormatFloat(rounded, 'g', -1, 64)
}
