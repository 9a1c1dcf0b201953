package api

import "time"

// PhaseName is a part of the way from a request for blocks to a running command.
type PhaseName string

// The phases of a start, in the order in which they are listed.
const (
	PhaseQueue PhaseName = "queue"
	PhaseRent  PhaseName = "rent"
	PhasePull  PhaseName = "pull"
	PhaseFiles PhaseName = "files"
	PhaseStart PhaseName = "start"
)

// PhaseNames lists them all, in order.
var PhaseNames = []PhaseName{PhaseQueue, PhaseRent, PhasePull, PhaseFiles, PhaseStart}

// Phase is the time that a job's start has spent in one phase.
type Phase struct {
	Name PhaseName `json:"name"`
	// Seconds leaves out the time from Since on.
	Seconds float64 `json:"seconds"`
	// Since is set for the phase that the job is in now.
	Since time.Time `json:"since,omitzero"`
}

// Duration is all of the phase's time up to now.
func (p Phase) Duration(now time.Time) time.Duration {
	spent := time.Duration(p.Seconds * float64(time.Second))
	if p.Since.IsZero() {
		return spent
	}
	return spent + max(now.Sub(p.Since), 0)
}
