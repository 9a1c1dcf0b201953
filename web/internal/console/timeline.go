package console

import (
	"cmp"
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
	// A narrower bar is drawn as a mark, which can be seen at any width of the page.
	minBarWidth   = 1
	minLabelWidth = 4
	minLabelRoom  = 14
)

// maxMarksListed is how many of a lane's marks are also listed by name, since one mark can hide another.
const maxMarksListed = 100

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
	Bars, Marks     []bar
	Downtimes       []band
	// Short has the jobs of the newest marks, and ShortCount counts all.
	Short      []api.Span
	ShortCount int
}

// band is a downtime.
type band struct {
	api.Downtime
	Length   string
	X, Width float64
	// Veils cover the blocks that took no jobs.
	Veils []veil
}

type veil struct{ Y, Height float64 }

// bar is a job's hold on blocks that are next to each other. That of another project's run has no RunID.
type bar struct {
	RunID, Run, Title   string
	Hue                 int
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
	colours := paletteOf(timeline.Lanes)
	for _, lane := range timeline.Lanes {
		page.Lanes = append(page.Lanes, scale.lane(lane, colours))
	}
	return render(v.c, "timeline", page)
}

// paletteOf gives out hues in order of time, so that runs which share one lie far apart.
func paletteOf(lanes []api.Lane) *palette {
	var spans []api.Span
	for _, lane := range lanes {
		spans = append(spans, lane.Spans...)
	}
	slices.SortStableFunc(spans, func(a, b api.Span) int { return a.Start.Compare(b.Start) })
	p := &palette{}
	var holding []api.Span
	for _, span := range spans {
		holding = slices.DeleteFunc(holding, func(s api.Span) bool { return !s.End.IsZero() && s.End.Before(span.Start) })
		// Runs that still hold blocks count as just drawn. More than there are hues cannot be told apart anyway.
		holding = append(holding[max(0, len(holding)-hues):], span)
		for _, s := range holding {
			p.Hue(s.RunID)
		}
	}
	return p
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

func (s scale) lane(lane api.Lane, colours *palette) laneView {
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
		title := fmt.Sprintf("%s, of %s: %s, ", span.Run, span.User, span.Status)
		if api.IsRunOf(span.Run) {
			title = span.Run + ": "
		}
		title += elapsed(span.Start, cmp.Or(span.End, s.to))
		b := bar{RunID: span.RunID, Run: span.Run, Title: title, Hue: colours.Hue(span.RunID)}
		b.X, b.Width = s.extent(span.Start, span.End)
		kind := &view.Bars
		if b.Width < minBarWidth {
			kind, view.Short = &view.Marks, append(view.Short, span)
		}
		for first, count := range stretches(span.Blocks) {
			b.Y, b.Height = hundredths(float64(first)*row), hundredths(float64(count)*row)
			*kind = append(*kind, b)
		}
	}
	slices.Reverse(view.Short)
	view.ShortCount, view.Short = len(view.Short), view.Short[:min(len(view.Short), maxMarksListed)]
	for _, downtime := range lane.Downtimes {
		b := band{Downtime: downtime, Length: elapsed(downtime.Start, cmp.Or(downtime.End, s.to))}
		b.X, b.Width = s.extent(downtime.Start, downtime.End)
		if downtime.Kind != api.DowntimeDegraded {
			b.Veils = []veil{{Height: view.Height}}
		}
		for first, count := range stretches(downtime.Blocks) {
			b.Veils = append(b.Veils, veil{hundredths(float64(first) * row), hundredths(float64(count) * row)})
		}
		view.Downtimes = append(view.Downtimes, b)
	}
	return view
}

// extent places a stretch of time. Its width is never 0, at which not even an outline is drawn.
func (s scale) extent(start, end time.Time) (x, width float64) {
	const least = 0.01
	x = min(s.x(start), 100-least)
	return x, hundredths(max(least, s.x(end)-x))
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
