package console

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/spec"
	"github.com/berth-run/berth/web/internal/app"
)

// The sizes of a graph, in pixels.
const (
	boxWidth, boxHeight = 156, 48
	columnGap, rowGap   = 72, 14
)

// graph draws runs in columns, each to the right of those that it depends on.
type graph struct {
	Boxes                              []*box
	Lines                              []line
	Width, Height, BoxWidth, BoxHeight int
	// Cut says that further runs may be connected.
	Cut bool
}

// box is a run, or else the room that a run's lines need to pass through a later column.
type box struct {
	Run  *api.Run
	X, Y int
	// from are the boxes of the column before that lead here.
	from []*box
}

type line struct {
	Path string
	// Ends says that it reaches a run, and When is set for any condition but done.
	Ends           bool
	When           spec.Condition
	LabelX, LabelY int
}

// graphOf takes runs that are each after those which they depend on.
func graphOf(runs []api.Run) *graph {
	g := &graph{BoxWidth: boxWidth, BoxHeight: boxHeight, Cut: len(runs) == app.MaxGraph}
	columns, conditions := arrange(runs)
	for number, column := range columns {
		// Ordering by where their lines come from keeps most lines from crossing.
		slices.SortStableFunc(column, func(a, b *box) int { return cmp.Compare(a.meanSourceY(), b.meanSourceY()) })
		for row, b := range column {
			b.X, b.Y = number*(boxWidth+columnGap), row*(boxHeight+rowGap)
			g.Width, g.Height = max(g.Width, b.X+boxWidth), max(g.Height, b.Y+boxHeight)
			if b.Run != nil {
				g.Boxes = append(g.Boxes, b)
			}
			for _, source := range b.from {
				g.Lines = append(g.Lines, lineBetween(source, b, conditions[[2]*box{source, b}]))
			}
		}
	}
	return g
}

// arrange gives each run the first column that it can have. All lines from one run share their way through the columns between.
func arrange(runs []api.Run) (columns [][]*box, conditions map[[2]*box]spec.Condition) {
	conditions = map[[2]*box]spec.Condition{}
	// ways has a run's own box, and then one in each later column that its lines pass.
	ways, columnOf := map[string][]*box{}, map[string]int{}
	add := func(column int, b *box) *box {
		if column == len(columns) {
			columns = append(columns, nil)
		}
		columns[column] = append(columns[column], b)
		return b
	}
	for _, run := range runs {
		drawn := slices.DeleteFunc(slices.Clone(run.DependsOn), func(d api.Dependency) bool { return ways[d.RunID] == nil })
		column := 0
		for _, d := range drawn {
			column = max(column, columnOf[d.RunID]+1)
		}
		own := add(column, &box{Run: &run})
		ways[run.ID], columnOf[run.ID] = []*box{own}, column
		for _, d := range drawn {
			way, first := ways[d.RunID], columnOf[d.RunID]
			for first+len(way) < column {
				way = append(way, add(first+len(way), &box{from: []*box{way[len(way)-1]}}))
			}
			source := way[column-1-first]
			ways[d.RunID], own.from, conditions[[2]*box{source, own}] = way, append(own.from, source), d.When
		}
	}
	return columns, conditions
}

func (b *box) meanSourceY() (mean float64) {
	for _, source := range b.from {
		mean += float64(source.Y) / float64(len(b.from))
	}
	return mean
}

func lineBetween(from, to *box, when spec.Condition) line {
	x, middle, y1, y2 := from.X+boxWidth, to.X-columnGap/2, from.Y+boxHeight/2, to.Y+boxHeight/2
	l := line{Path: fmt.Sprintf("M%d %dC%d %d %d %d %d %d", x, y1, middle, y1, middle, y2, to.X, y2), Ends: to.Run != nil, LabelX: middle, LabelY: (y1 + y2) / 2}
	if !l.Ends {
		l.Path += fmt.Sprintf("h%d", boxWidth)
	}
	if when != spec.WhenDone {
		l.When = when
	}
	return l
}

func (g *graph) active() bool {
	return g != nil && slices.ContainsFunc(g.Boxes, func(b *box) bool { return !b.Run.Status.Final() })
}
