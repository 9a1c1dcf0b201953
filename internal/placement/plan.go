package placement

import "time"

// Plan is what the broker should do now. It shares memory with the State, so treat it as read-only.
type Plan struct {
	// Leases are in queue order. Give each an ID and pass it to AddLease.
	Leases []Lease
	// Denied are requests that will not wait and have nothing to wait for. Dequeue them.
	Denied []Denial
	// Evict are leases to interrupt. Pass each to MarkEvicting.
	Evict []Eviction
	// Holds are worked out afresh in every pass. Pass them to KeepHolds.
	Holds []Hold
	// Rentals are in queue order. Give each host an ID, name and index, and pass it to PutHost.
	Rentals []Rental
	// Retire are machines to give back. Set each one's status to Retiring.
	Retire []Retirement
	// WantQuotes are the shapes whose quotes matter, in queue order.
	WantQuotes []QuoteWant
	// NextCheck is when the answer could next change without the State changing. It is zero for never.
	NextCheck time.Time
	// More means that Decide has more to say once this plan is applied and the limit allows.
	More bool
}

// Denial refuses a request.
type Denial struct {
	Request Request
	Code    Code
	Message string
}

// Eviction preempts a lease.
type Eviction struct {
	Lease int64
	For   Key
}

// HoldKind says why room is being kept for a run.
type HoldKind string

// The kinds of hold.
const (
	// HoldReservation keeps whole hosts under reserve_after.
	HoldReservation HoldKind = "reservation"
	// HoldPreemption keeps blocks while the runs evicted from them stop.
	HoldPreemption HoldKind = "preemption"
	// HoldRental keeps a gang's ready machines while the rest of them boot.
	HoldRental HoldKind = "rental"
)

// Hold keeps room for a waiting run from those that rank below it.
type Hold struct {
	For   Key
	Kind  HoldKind
	Fleet string
	Hosts []string
	// Start is when a reservation's run is expected to start, or zero where that is unknown.
	Start time.Time
}

// Rental is a set of machines to rent together.
type Rental struct {
	// For is zero for a machine that keeps a fleet at its minimum.
	For Key
	// Quotes has one entry for each machine. Each Host is complete but for its ID, Name and Index.
	Quotes []Quote
	// Gang means that if any machine cannot be had, the broker should call SetRentingAside, upon which
	// the planner gives the others back.
	Gang bool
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
	RetireNoFleet   RetireReason = "fleet_removed"
)

// Retirement gives a machine back.
type Retirement struct {
	Host   string
	Reason RetireReason
}

// QuoteLife is how long quotes are acted on. The broker must refresh them more often than this.
const QuoteLife = 5 * time.Minute

// QuoteWant asks for a shape's offers. Answer with SetQuotes, even when there are none.
type QuoteWant struct {
	Shape *Shape
	// Fleets are those that it could rent in, by name.
	Fleets []string
	// Missing means that the shape has no current quotes, so someone is waiting for the answer. Otherwise
	// they are due on the broker's timer.
	Missing bool
}
