package offers

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/berth-run/berth/activities/backend"
)

const (
	// StartsKeptFor is the age at which a start no longer counts for anything.
	StartsKeptFor = 6 * 7 * 24 * time.Hour
	halfLife      = 7 * 24 * time.Hour
	// startsCounted is few, so that a long good record does not hide a host that has gone bad.
	startsCounted = 3
	// A bad start outweighs the other two that are counted. Evidence under convincing is ignored.
	quickWeight, badWeight, convincing = 1, -3, 0.25

	quickStart, slowStart = 3 * time.Minute, 5 * time.Minute
	// placesToCompare is at how many places an image must have started before its size can excuse a slow start.
	placesToCompare = 5
)

// Outcome is how a start ended.
type Outcome string

// The outcomes of a start.
const (
	Ready  Outcome = "ready"
	Failed Outcome = "failed"
	// Abandoned was given back before it was ready, so it would have taken longer than it did.
	Abandoned Outcome = "abandoned"
)

// Start is one machine's way from its create to being ready.
type Start struct {
	// Place comes from PlaceOf.
	Place string
	// Image identifies a container's image, and is empty for a VM.
	Image   string
	Outcome Outcome
	Took    time.Duration
	EndedAt time.Time
}

// PlaceOf names what an offer's starts are recorded under: its marketplace host, or else its region and type.
func PlaceOf(o backend.Offer) string {
	if o.HostID != "" {
		return o.Backend + "/" + o.HostID
	}
	return o.Backend + "/" + o.Region + "/" + o.InstanceType
}

// verdict is what its starts say of a place.
type verdict int

const (
	bad verdict = iota - 1
	unproven
	quick
)

// Experience is what Berth has seen of each place. Its zero value has seen nothing.
type Experience map[string]standing

type standing struct {
	verdict verdict
	usual   time.Duration
}

// Learn weighs starts, which may be in any order, as of a time.
func Learn(starts []Start, now time.Time) Experience {
	starts = slices.DeleteFunc(slices.Clone(starts), func(s Start) bool { return now.Sub(s.EndedAt) >= StartsKeptFor })
	slices.SortFunc(starts, func(a, b Start) int { return cmp.Or(b.EndedAt.Compare(a.EndedAt), cmp.Compare(a.Took, b.Took)) })
	limits := slowLimits(starts)
	weights, times := map[string][]float64{}, map[string][]time.Duration{}
	for _, s := range starts {
		if s.Outcome == Ready && len(times[s.Place]) < startsCounted {
			times[s.Place] = append(times[s.Place], s.Took)
		}
		// An image that has started nowhere may itself be at fault, and a start that was given up early says nothing.
		limit, works := limits[s.Image]
		if works && (s.Outcome != Abandoned || s.Took > limit) && len(weights[s.Place]) < startsCounted {
			weights[s.Place] = append(weights[s.Place], s.weight(limit)*math.Exp2(-float64(now.Sub(s.EndedAt))/float64(halfLife)))
		}
	}
	seen := Experience{}
	for place := range weights {
		seen[place] = standing{verdict: verdictOf(weights[place]), usual: median(times[place])}
	}
	return seen
}

func (s Start) weight(slow time.Duration) float64 {
	switch {
	case s.Outcome == Failed, s.Took > slow:
		return badWeight
	case s.Outcome == Ready && s.Took <= quickStart:
		return quickWeight
	}
	return 0
}

func verdictOf(weights []float64) verdict {
	total := 0.0
	for _, weight := range weights {
		total += weight
	}
	switch {
	case total >= convincing:
		return quick
	case total <= -convincing:
		return bad
	}
	return unproven
}

// slowLimits has, for each image that has started, the time beyond which a start of it is slow.
func slowLimits(starts []Start) map[string]time.Duration {
	longest := map[string]map[string]time.Duration{} // by image and place, since only the first start at a place has to pull
	for _, s := range starts {
		if s.Outcome != Ready {
			continue
		}
		if longest[s.Image] == nil {
			longest[s.Image] = map[string]time.Duration{}
		}
		longest[s.Image][s.Place] = max(longest[s.Image][s.Place], s.Took)
	}
	limits := map[string]time.Duration{}
	for image, byPlace := range longest {
		if limits[image] = slowStart; len(byPlace) >= placesToCompare {
			limits[image] = max(slowStart, 2*median(slices.Collect(maps.Values(byPlace))))
		}
	}
	return limits
}

// median is the lower one, and zero of nothing.
func median(times []time.Duration) time.Duration {
	if len(times) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(times))[(len(times)-1)/2]
}
