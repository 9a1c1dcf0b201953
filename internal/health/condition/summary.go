package condition

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/host"
)

// Layout is a host's GPUs, in order, and the number of blocks that share them equally.
type Layout struct {
	GPUs   []host.GPU
	Blocks int
}

func (l Layout) position(id string) int {
	return slices.IndexFunc(l.GPUs, func(g host.GPU) bool { return g.ID == id })
}

// Describe puts a finding into words that name the hardware.
func (l Layout) Describe(f Finding) string {
	if f.GPU == "" {
		return f.Detail
	}
	return fmt.Sprintf("GPU %d (%s): %s", l.position(f.GPU), f.GPU, f.Detail)
}

// Summary is what a condition means for jobs.
type Summary struct {
	api.Health
	DockerDown, OnTrial bool
	// StopGPUs are the positions of the GPUs whose jobs must be stopped.
	StopGPUs []int
	// LostGPU means that the driver may have numbered the GPUs anew.
	LostGPU bool
}

// Summary sums up the condition of a host that has existed since a time.
func (c Condition) Summary(l Layout, joined time.Time) Summary {
	s := Summary{Health: api.Health{Status: api.Healthy, Since: joined, BadBlocks: []int{}}, OnTrial: c.OnTrial()}
	findings := slices.DeleteFunc(slices.Clone(c.Findings), func(f Finding) bool { return f.GPU != "" && l.position(f.GPU) < 0 })
	closed := c.Resting()
	var starts []time.Time
	for _, f := range findings {
		starts = append(starts, f.Since)
		switch position := l.position(f.GPU); {
		case f.Kind == host.FaultDocker:
			s.DockerDown = true
		case f.GPU == "":
			closed = true
		default:
			s.BadBlocks, s.LostGPU = append(s.BadBlocks, position*l.Blocks/len(l.GPUs)), s.LostGPU || f.Kind != Drained
			if f.stopsJobs() {
				s.StopGPUs = append(s.StopGPUs, position)
			}
		}
	}
	slices.Sort(s.BadBlocks)
	s.BadBlocks = slices.Compact(s.BadBlocks)
	sentences := l.describeAll(findings)
	if c.Rest != nil {
		starts, sentences = append(starts, c.Rest.Since), append(sentences, c.Rest.describe())
	}
	s.Message = strings.Join(append(sentences, c.Warnings...), "; ")
	switch {
	case len(starts) > 0:
		s.Status, s.Since = api.Degraded, slices.MinFunc(starts, time.Time.Compare)
		if closed || len(s.BadBlocks) > 0 && len(s.BadBlocks) >= l.Blocks {
			s.Status = api.Unhealthy
		}
	case !c.MendedAt.IsZero():
		s.Since = c.MendedAt
	}
	s.Since = s.Since.UTC()
	return s
}

// describeAll says once what several GPUs have in common, as they do when their driver is down.
func (l Layout) describeAll(findings []Finding) []string {
	var sentences []string
	for i, f := range findings {
		alike := func(other Finding) bool { return other.Detail == f.Detail }
		if slices.IndexFunc(findings, alike) < i {
			continue
		}
		var positions []string
		for _, other := range findings {
			if alike(other) {
				positions = append(positions, strconv.Itoa(l.position(other.GPU)))
			}
		}
		if len(positions) > 1 {
			sentences = append(sentences, "GPUs "+strings.Join(positions, ", ")+": "+f.Detail)
		} else {
			sentences = append(sentences, l.Describe(f))
		}
	}
	return sentences
}

func (r Rest) describe() string {
	if r.OnTrial {
		return "jobs that are sound failed on it, so it takes one at a time until one lasts"
	}
	return "jobs that are sound failed on it, so it rests until " + r.Until.UTC().Format(api.ClockInMessage)
}

// ForGuests returns the condition as other projects of a pool may read it. What a health_check prints is for its fleet's owner.
func (c Condition) ForGuests() Condition {
	c.Findings, c.Cleared = slices.Clone(c.Findings), slices.Clone(c.Cleared)
	for _, findings := range [][]Finding{c.Findings, c.Cleared} { // one that has cleared can still be blamed
		for i := range findings {
			if findings[i].Kind == host.FaultCommand {
				findings[i].Detail = "it fails its owner's check"
			}
		}
	}
	return c
}
