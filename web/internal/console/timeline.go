package console

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/berth-run/berth/internal/api"
)

var timelinePeriods = []period{{"10m", 10 * time.Minute}, {"1h", time.Hour}, {"6h", 6 * time.Hour}, {"24h", day}, {"7d", 7 * day}}

// Heights are in pixels, and widths in percent of the period.
const (
	blockHeight   = 18
	maxLaneHeight = 8 * blockHeight
	minBarWidth   = 0.25
	minLabelWidth = 4
	minLabelRoom  = 14
)

type timelinePage struct {
	*frame
	Tabs      []tab
	Ticks     []tick
	Lanes     []laneView
	Truncated bool
}

type tick struct {
	At time.Time
	X  float64
	// As is the format that time.js gives it. A minor tick has no label on a narrow screen.
	As    string
	Minor bool
}

type laneView struct {
	Fleet, Instance string
	Height          float64
	Bars            []bar
}

// bar is a job's hold on blocks that are next to each other.
type bar struct {
	RunID, Run, Title   string
	X, Y, Width, Height float64
}

// Labelled reports whether the run's name has room.
func (b bar) Labelled() bool { return b.Width >= minLabelWidth && b.Height >= minLabelRoom }

func showTimeline(v *visit) error {
	chosen, tabs, err := v.choosePeriod(timelinePeriods, "1h")
	if err != nil {
		return err
	}
	timeline, err := v.project.Timeline(v.ctx, v.Query.Get("fleet"), chosen)
	if err != nil {
		return err
	}
	page := timelinePage{frame: v.page("Timeline", "/timeline"), Tabs: tabs, Truncated: timeline.Truncated}
	scale := scale{timeline.From, timeline.To}
	page.Ticks = scale.ticks()
	for _, lane := range timeline.Lanes {
		page.Lanes = append(page.Lanes, scale.lane(lane))
	}
	return render(v.c, "timeline", page)
}

// scale places times across the page.
type scale struct{ from, to time.Time }

func (s scale) x(t time.Time) float64 {
	if t.IsZero() {
		return 100
	}
	return hundredths(min(100, max(0, 100*t.Sub(s.from).Seconds()/s.to.Sub(s.from).Seconds())))
}

func hundredths(f float64) float64 { return math.Round(f*100) / 100 }

func (s scale) ticks() (ticks []tick) {
	const most, margin = 8, 4
	step, as := day, "day"
	for _, finer := range []time.Duration{4 * time.Hour, time.Hour, 10 * time.Minute, 2 * time.Minute} {
		if s.to.Sub(s.from) <= most*finer {
			step, as = finer, "clock"
		}
	}
	for at := s.from.Truncate(step); at.Before(s.to); at = at.Add(step) {
		if x := s.x(at); x > margin && x < 100-margin {
			ticks = append(ticks, tick{At: at, X: x, As: as, Minor: len(ticks)%2 == 0})
		}
	}
	return ticks
}

func (s scale) lane(lane api.Lane) laneView {
	// A host may have had more blocks before it was split anew.
	blocks := max(1, lane.Blocks)
	for _, span := range lane.Spans {
		for _, block := range span.Blocks {
			blocks = max(blocks, block+1)
		}
	}
	view := laneView{Fleet: lane.Fleet, Instance: lane.Instance, Height: float64(min(maxLaneHeight, max(2, blocks)*blockHeight))}
	row := view.Height / float64(blocks)
	for _, span := range lane.Spans {
		end := s.to
		if !span.End.IsZero() {
			end = span.End
		}
		b := bar{RunID: span.RunID, Run: span.Run, Title: fmt.Sprintf("%s, of %s: %s, %s", span.Run, span.User, span.Status, elapsed(span.Start, end))}
		b.X = min(s.x(span.Start), 100-minBarWidth)
		b.Width = hundredths(max(minBarWidth, s.x(span.End)-b.X))
		for first, count := range stretches(span.Blocks) {
			b.Y, b.Height = hundredths(float64(first)*row), hundredths(float64(count)*row)
			view.Bars = append(view.Bars, b)
		}
	}
	return view
}

// stretches yields the first number and the length of each series of consecutive numbers.
func stretches(numbers []int) func(yield func(first, count int) bool) {
	return func(yield func(first, count int) bool) {
		for rest := slices.Sorted(slices.Values(numbers)); len(rest) > 0; {
			count := 1
			for count < len(rest) && rest[count] == rest[0]+count {
				count++
			}
			if !yield(rest[0], count) {
				return
			}
			rest = rest[count:]
		}
	}
}
