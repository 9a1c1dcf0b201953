package planner

import (
	"time"

	"github.com/berth-run/berth/internal/placement"
)

// Plan is what one pass found. It shares memory with the State, so treat it as read-only.
type Plan struct {
	// Leases and Rentals are in queue order.
	Leases  []placement.Lease
	Rentals []placement.Rental
	// Denied are requests that will not wait and have nothing to wait for.
	Denied []Denied
	// Evict are leases to interrupt.
	Evict []placement.Eviction
	// Holds are worked out afresh in every pass.
	Holds []Hold
	// Retire are machines to give back.
	Retire []placement.Retirement
	// WantQuotes are the shapes whose quotes matter, in queue order.
	WantQuotes []QuoteWant
	// NextCheck is when the answer could next change without the State changing. It is zero for never.
	NextCheck time.Time
	// More means that Decide has more to say once this plan is applied and the limit allows.
	More bool
}

// Denied is a request that is refused, and why.
type Denied struct {
	Request placement.Request
	Code    Code
	Message string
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
	For   placement.Key
	Kind  HoldKind
	Fleet string
	Hosts []string
	// Start is when a reservation's run is expected to start, or zero where that is unknown.
	Start time.Time
}
