package placement

import "time"

// Decision is the outcome of one pass, as the broker records it in its history. It says what is to change and not why, so
// that replaying it needs no planner.
type Decision struct {
	// At is when it was made. Its leases count from then.
	At time.Time `json:"at"`
	// Grants and Rentals are in queue order.
	Grants      []Grant      `json:"grants,omitempty"`
	Denials     []Denial     `json:"denials,omitempty"`
	Evictions   []Eviction   `json:"evictions,omitempty"`
	Nominations []Nomination `json:"nominations,omitempty"`
	Retirements []Retirement `json:"retirements,omitempty"`
	Rentals     []Rental     `json:"rentals,omitempty"`
}

// Grant turns a waiting request into a lease.
type Grant struct {
	Key   Key    `json:"key"`
	Lease int64  `json:"lease"`
	Nodes []Node `json:"nodes"`
	// Point is set for a sweep's request. It is the ID of the run that gets the lease.
	Point string `json:"point,omitempty"`
}

// Denial takes a request out of the queue, and says why.
type Denial struct {
	Key     Key    `json:"key"`
	Seq     int    `json:"seq"`
	Message string `json:"message"`
}

// Eviction interrupts a lease, for a waiting request unless a budget is the cause.
type Eviction struct {
	Lease int64         `json:"lease"`
	For   Key           `json:"for"`
	Cause EvictionCause `json:"cause,omitempty"`
}

// EvictionCause says why the planner evicts a lease.
type EvictionCause string

// The causes of an eviction.
const (
	// Preempted is for a run of higher priority, and Reclaimed for one within its quota that needs what the lease has borrowed.
	Preempted EvictionCause = "preempted"
	Reclaimed EvictionCause = "reclaimed"
	// OverBudget is for a spent budget that stops running jobs.
	OverBudget EvictionCause = "budget"
)

// Nomination names the hosts, by rank, on which a request has preempted others. Without it, the request could later choose
// the room that was cleared for another, and its own evictions would have been in vain.
type Nomination struct {
	Key   Key      `json:"key"`
	Hosts []string `json:"hosts"`
}

// Rental is a set of machines to rent together.
type Rental struct {
	// For is zero for a machine that keeps a fleet at its minimum.
	For Key `json:"for,omitzero"`
	// Quotes has one entry for each machine. In a plan, its host has no ID, name or index yet.
	Quotes []Quote `json:"quotes"`
	// Gang means that if any machine cannot be had, the others are given back.
	Gang bool `json:"gang,omitempty"`
}

// RetireReason says why a machine is given back.
type RetireReason string

// The reasons to give a machine back.
const (
	RetireIdle      RetireReason = "idle"
	RetireUnwanted  RetireReason = "unwanted"
	RetireOverLimit RetireReason = "over_limit"
	RetireReplaced  RetireReason = "replaced"
	RetireGangShort RetireReason = "gang_short"
	RetireUnhealthy RetireReason = "unhealthy"
	RetireBudget    RetireReason = "budget"
	RetireNoFleet   RetireReason = "fleet_removed"
)

// Retirement gives a machine back.
type Retirement struct {
	Host   string       `json:"host"`
	Reason RetireReason `json:"reason"`
}
