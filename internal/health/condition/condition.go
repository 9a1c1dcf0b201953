// Package condition has the rules by which checks and failed jobs change a host's standing. It is pure.
// Its types are stored as JSON in the instance's row.
package condition

import (
	"slices"
	"time"

	"github.com/berth-run/berth/internal/host"
)

// Drained is the kind of finding by which an admin takes one GPU out of service.
const Drained host.FaultKind = "drained"

const (
	// cleanChecks in a row clear a finding, so that a part which comes and goes is not tried each time.
	cleanChecks = 2
	// missesToStop is how many checks must miss a GPU while others answer before the job on it is stopped.
	missesToStop = 2
	// blameFor is how long a finding that has cleared can still explain a failure, which a job may be slow to report.
	blameFor = 30 * time.Second
)

// Condition is all that is held against a host. The zero value is a healthy one.
type Condition struct {
	Findings []Finding `json:"findings,omitempty"`
	// Cleared are the findings that cleared last.
	Cleared []Finding `json:"cleared,omitempty"`
	// Dismissed is damage that an admin has overruled. It is no finding again until there is more.
	Dismissed []Finding `json:"dismissed,omitempty"`
	Warnings  []string  `json:"warnings,omitempty"`
	// CheckedAt is when the last check that changed anything began.
	CheckedAt time.Time `json:"checked_at,omitzero"`

	// Rest is nil unless the host rests, or is on trial after a rest.
	Rest *Rest `json:"rest,omitempty"`
	// CountFrom is when it was last forgiven its failed jobs, and MendedAt when anything was last cleared.
	CountFrom time.Time `json:"count_from,omitzero"`
	MendedAt  time.Time `json:"mended_at,omitzero"`
}

// Finding is a fault, and what later checks have made of it.
type Finding struct {
	host.Fault
	Since time.Time `json:"since"`
	// Until is set once it has cleared.
	Until time.Time `json:"until,omitzero"`
	// Boot is the host's when the fault was last seen.
	Boot string `json:"boot,omitempty"`
	// Clean counts the checks since then.
	Clean int `json:"clean,omitempty"`
	// Misses counts the checks that missed a GPU while others answered, up to missesToStop.
	Misses int `json:"misses,omitempty"`
	// Evict makes a drained GPU stop its job.
	Evict bool `json:"evict,omitempty"`
}

func (f Finding) is(fault host.Fault) bool { return f.Kind == fault.Kind && f.GPU == fault.GPU }

// damage does not go away by itself, even if its counter is reset or its line leaves the log.
func (f Finding) damage() bool {
	return f.Kind == host.FaultECC || f.Kind == host.FaultRemap || f.Kind == host.FaultXid
}

// stopsJobs reports whether a job on the finding's GPU can no longer be doing good work.
func (f Finding) stopsJobs() bool { return f.damage() || f.Misses >= missesToStop || f.Evict }

// After returns the condition that follows from a check. One that has been counted already changes nothing.
func (c Condition) After(checkup host.Checkup) Condition {
	if !checkup.Began.After(c.CheckedAt) {
		return c
	}
	next := c
	next.Dismissed = slices.DeleteFunc(slices.Clone(c.Dismissed), func(f Finding) bool { return outdated(f, checkup) })
	faults := slices.DeleteFunc(slices.Clone(checkup.Faults), func(fault host.Fault) bool {
		return slices.ContainsFunc(next.Dismissed, func(f Finding) bool { return f.is(fault) && f.Evidence == fault.Evidence })
	})
	next.Findings, next.Warnings = nil, checkup.Warnings
	for _, f := range c.Findings {
		if at := slices.IndexFunc(faults, f.is); at >= 0 {
			next.Findings = append(next.Findings, f.seen(faults[at], checkup))
			faults = slices.Delete(faults, at, at+1)
		} else if f, stands := f.unseen(checkup); stands {
			next.Findings = append(next.Findings, f)
		} else {
			next.clear(f, checkup.Began)
		}
	}
	for _, fault := range faults {
		next.Findings = append(next.Findings, Finding{Since: checkup.Began}.seen(fault, checkup))
	}
	if slices.Equal(next.Findings, c.Findings) && slices.Equal(next.Dismissed, c.Dismissed) && slices.Equal(next.Warnings, c.Warnings) {
		return c
	}
	next.CheckedAt = checkup.Began
	return next
}

func isMissing(checkup host.Checkup, gpu string) bool {
	return slices.ContainsFunc(checkup.Faults, Finding{Fault: host.Fault{Kind: host.FaultMissing, GPU: gpu}}.is)
}

// outdated reports whether dismissed damage is gone, so that the same evidence would be new.
func outdated(dismissed Finding, checkup host.Checkup) bool {
	return dismissed.Boot != checkup.Boot ||
		dismissed.Kind == host.FaultECC && !isMissing(checkup, dismissed.GPU) && !slices.ContainsFunc(checkup.Faults, dismissed.is)
}

func (f Finding) seen(fault host.Fault, checkup host.Checkup) Finding {
	f.Fault, f.Boot, f.Clean = fault, checkup.Boot, 0
	// If none answers, the fault is more likely the driver's or the tool's, and jobs may well be working.
	if f.Kind == host.FaultMissing && slices.ContainsFunc(checkup.GPUs, func(g host.GPU) bool { return !isMissing(checkup, g.ID) }) {
		f.Misses = min(f.Misses+1, missesToStop)
	}
	return f
}

func (f Finding) unseen(checkup host.Checkup) (_ Finding, stands bool) {
	switch {
	case f.GPU != "" && !slices.ContainsFunc(checkup.GPUs, func(g host.GPU) bool { return g.ID == f.GPU }): // replaced, or given up
		return f, false
	case f.Kind == Drained:
		return f, true
	case f.damage():
		return f, f.Boot == checkup.Boot
	}
	f.Clean, f.Misses = f.Clean+1, 0
	return f, f.Clean < cleanChecks
}

func (c *Condition) clear(f Finding, now time.Time) {
	f.Until, c.MendedAt = now, now
	c.Cleared = append(slices.DeleteFunc(slices.Clone(c.Cleared), func(old Finding) bool {
		return old.is(f.Fault) || now.Sub(old.Until) > blameFor
	}), f)
}

// DrainGPU returns the condition with a GPU taken out of service.
func (c Condition) DrainGPU(id, reason string, evict bool, now time.Time) Condition {
	f := Finding{Fault: host.Fault{Kind: Drained, GPU: id, Detail: "drained"}, Since: now, Evict: evict}
	if reason != "" {
		f.Detail += " (" + reason + ")"
	}
	c.Findings = append(slices.DeleteFunc(slices.Clone(c.Findings), func(old Finding) bool { return old.is(f.Fault) }), f)
	return c
}

// Undrain returns the condition without what only an admin can clear: drains, damage and rests. An ID
// limits it to one GPU.
func (c Condition) Undrain(id string, now time.Time) Condition {
	next := c
	next.Findings = nil
	for _, f := range c.Findings {
		switch {
		case id != "" && f.GPU != id, f.Kind != Drained && !f.damage():
			next.Findings = append(next.Findings, f)
			continue
		case f.damage():
			next.Dismissed = append(slices.DeleteFunc(slices.Clone(next.Dismissed), func(old Finding) bool { return old.is(f.Fault) }), f)
		}
		next.MendedAt = now
	}
	if id == "" && c.Rest != nil {
		return next.Forgive(now)
	}
	return next
}

// Job is what decides whether a finding bears on a job.
type Job struct {
	// GPUs are IDs.
	GPUs      []string
	Container bool
	// Created is when it was given its blocks, and Began says that its commands started.
	Created time.Time
	Began   bool
}

// Bearing returns a finding that explains why a job has just failed.
func (c Condition) Bearing(job Job, now time.Time) (Finding, bool) {
	for _, f := range slices.Concat(c.Findings, c.Cleared) {
		gone := f.Clean > 0 || !f.Until.IsZero()
		switch {
		case !f.Until.IsZero() && (f.Until.Before(job.Created) || now.Sub(f.Until) > blameFor):
		case f.Kind == Drained:
		case f.GPU != "" && !slices.Contains(job.GPUs, f.GPU):
		case f.Kind == host.FaultDocker && !job.Container:
		case f.Kind == host.FaultDisk && job.Began && gone: // removing the job's files made room, so it filled the disk itself
		default:
			return f, true
		}
	}
	return Finding{}, false
}
