package wire

import (
	"encoding/json"
	"math"
	"slices"
	"time"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/state"
)

// RecordsDecisions is a key in the memo of a broker whose history holds its decisions. A broker without it was started by
// the first release, and is replaced from SQL rather than replayed.
const RecordsDecisions = "records_decisions"

// BrokerInput starts or continues a broker.
type BrokerInput struct {
	// Project names the broker, here and wherever a broker says who it is. A pool's has the name from PoolBroker.
	Project string `json:"project"`
	// Carried is the state of the execution that this one continues. A broker without it recovers from SQL.
	Carried json.RawMessage `json:"carried,omitempty"`
}

// The signals that a broker receives. They may be repeated and may come in any order.
const (
	Request     Signal[Demand]      = "request"
	Release     Signal[Demand]      = "release"
	RunPriority Signal[NewPriority] = "reprioritise"
	// Restarted names a lease on which a further attempt has begun.
	Restarted Signal[int64]    = "restarted"
	Capacity  Signal[Holdings] = "capacity"
	// Reload has the broker recover from SQL, where its rules or its projects have changed.
	Reload Signal[None] = "reload"
)

// SnapshotQuery returns a broker's state.State, and adds nothing to its history.
const SnapshotQuery = "snapshot"

// LikelyHostsQuery returns planner.LikelyHosts at the time that it is given, and adds nothing to the history either.
const LikelyHostsQuery = "likely-hosts"

// LastSeq is the sequence number of a replica's last release.
const LastSeq = math.MaxInt32

// Demand is what a replica wants now. It supersedes all that the replica held or asked for under a
// lower Seq, and so is sent only when none of that has a live process.
type Demand struct {
	Key placement.Key `json:"key"`
	Seq int           `json:"seq"`
	// Request is nil in a bare release.
	Request         *placement.Request `json:"request,omitempty"`
	PriorityVersion int                `json:"priority_version,omitempty"`
}

// NewPriority moves a run within the queue.
type NewPriority struct {
	RunID    string   `json:"run_id"`
	Priority Priority `json:"priority"`
}

// Holdings reports the present state of some fleets and instances. The higher version of each wins.
type Holdings struct {
	// Project is whose they are. Only a pool's broker needs it.
	Project string        `json:"project,omitempty"`
	Fleets  []FleetUpdate `json:"fleets,omitempty"`
	Hosts   []HostUpdate  `json:"hosts,omitempty"`
}

// InPool returns them as a pool's broker knows them.
func (h Holdings) InPool() Holdings {
	h.Fleets, h.Hosts = slices.Clone(h.Fleets), slices.Clone(h.Hosts)
	for i := range h.Fleets {
		h.Fleets[i].Fleet = h.Fleets[i].InPool(h.Project)
	}
	for i := range h.Hosts {
		h.Hosts[i].Fleet = placement.QualifyFleet(h.Project, h.Hosts[i].Fleet)
	}
	return h
}

// FleetUpdate is one version of a fleet.
type FleetUpdate struct {
	placement.Fleet
	Gone bool `json:"gone,omitempty"`
}

// HostUpdate is one version of an instance.
type HostUpdate struct {
	placement.Host
	Gone bool `json:"gone,omitempty"`
	// Evict interrupts the runs on it.
	Evict bool `json:"evict,omitempty"`
	// Avoid is set when it could not be rented. It is a pattern for offers.Covers, whose offers are set aside.
	Avoid string `json:"avoid,omitempty"`
}

// The activities of a broker.
const (
	// Recover shuts out earlier brokers and then reads the project's fleets, leases and queue.
	Recover Activity[BrokerEpoch, Recovery] = "Recover"
	// Provision claims a lease's blocks on their hosts, records the lease, and grants it to its run.
	Provision Activity[Provisioning, Provisioned] = "Provision"
	// ProvisionAll is Provision for several leases on one host, side by side. The results are in their order.
	ProvisionAll Activity[[]Provisioning, []Provisioned] = "ProvisionAll"
	// FindOffers quotes the machines that some shapes could rent, in the one order of offers.
	FindOffers Activity[OfferSearch, FoundOffers] = "FindOffers"
	// Dispatch carries out actions in order.
	Dispatch Activity[ActionBatch, None] = "Dispatch"
)

// The types of the errors that an activity gives a broker which another has succeeded, and one that has no project to serve.
const (
	Fenced    = "Deposed"
	NoProject = "NoProject"
)

// BrokerEpoch names one broker, from its recovery through every continue-as-new.
type BrokerEpoch struct {
	Project string `json:"project"`
	Epoch   int64  `json:"epoch"`
}

// Recovery is the state that SQL holds for a broker.
type Recovery struct {
	Epoch int64       `json:"epoch"`
	State state.State `json:"state"`
	// Unstarted are leases whose grant may not have been delivered.
	Unstarted []int64 `json:"unstarted,omitempty"`
	// Evicting are the hosts whose runs must be interrupted.
	Evicting []string `json:"evicting,omitempty"`
}

// Decision is what a broker records of one pass, in a side effect.
type Decision struct {
	placement.Decision
	// LastID is the highest that it gave to a lease or a machine.
	LastID int64 `json:"last_id,omitempty"`
	// More means that another pass must follow. The fields below are then empty.
	More bool `json:"more,omitempty"`
	// NextCheck is when time alone calls for another pass.
	NextCheck time.Time `json:"next_check,omitzero"`
	// WantsQuotes means that some shape could rent, and Search lists those whose offers are to be looked up now.
	WantsQuotes bool          `json:"wants_quotes,omitempty"`
	Search      []ShapeSearch `json:"search,omitempty"`
}

// ShapeSearch is an OfferWant that names its shape by key.
type ShapeSearch struct {
	Shape  string   `json:"shape"`
	Fleets []string `json:"fleets"`
}

// Provisioning is the input of Provision. Its lease's request has no shape, which can be large and is in SQL already.
type Provisioning struct {
	BrokerEpoch
	Lease placement.Lease `json:"lease"`
}

// Provisioned is the result of Provision. The zero value means that the run has its grant.
type Provisioned struct {
	// Superseded is the run's later demand, if it no longer wants the lease. For a point that was never made it is its sweep's.
	Superseded *Demand `json:"superseded,omitempty"`
	// Withdrawn says that the lease will never be granted. Failed are the hosts to blame, as they now stand.
	Withdrawn bool         `json:"withdrawn,omitempty"`
	Failed    []HostUpdate `json:"failed,omitempty"`
	// Unwell are the hosts whose health is why, as they now stand.
	Unwell []HostUpdate `json:"unwell,omitempty"`
}

// FoundOffers is the result of FindOffers.
type FoundOffers struct {
	Quotes placement.QuoteTable `json:"quotes,omitempty"`
	// Shapes answers the wants in order: at least the first, and as many more as there was room for.
	Shapes []Quoted `json:"shapes"`
}

// Quoted is what FindOffers found for one shape.
type Quoted struct {
	// Quotes are indexes in the table, best first.
	Quotes []int `json:"quotes,omitempty"`
	// Missing says, where there are no quotes, which backends failed. Unsure means that asking again may find some.
	Missing string `json:"missing,omitempty"`
	Unsure  bool   `json:"unsure,omitempty"`
}

// OfferSearch is the input of FindOffers.
type OfferSearch struct {
	Project string            `json:"project"`
	Fleets  []placement.Fleet `json:"fleets"`
	Wants   []OfferWant       `json:"wants"`
	// Avoid holds patterns for offers.Covers.
	Avoid []string `json:"avoid,omitempty"`
}

// OfferWant is a shape, and the fleets that it could rent in.
type OfferWant struct {
	// Shape is nil for the one fleet's own, which may be too large to send twice.
	Shape  *placement.Shape `json:"shape"`
	Fleets []string         `json:"fleets"`
}

// ActionBatch is the input of Dispatch.
type ActionBatch struct {
	BrokerEpoch
	Actions []Action `json:"errands"`
}

// Action is a decision that the broker has committed. One of its fields is set.
type Action struct {
	Deny   *RunNotice   `json:"deny,omitempty"`
	Evict  *Eviction    `json:"evict,omitempty"`
	Rent   *Rental      `json:"rent,omitempty"`
	Retire *Retirement  `json:"retire,omitempty"`
	Filled *FilledFleet `json:"filled,omitempty"`
}

// RunNotice is a Notice and its run.
type RunNotice struct {
	RunID string `json:"run_id"`
	Notice
}

// Eviction interrupts a run on one of its leases.
type Eviction struct {
	RunNotice
	// For is the request that preempted it, if any did.
	For placement.Key `json:"for,omitzero"`
}

// FilledFleet is a version of a cloud fleet that has reached its target, and from then on keeps only its minimum.
type FilledFleet struct {
	Name    string `json:"name"`
	Version int64  `json:"version"`
}

// Rental orders one machine.
type Rental struct {
	// The quote's host has the ID, name and index that the broker gave it.
	placement.Quote
	// Runtime tells which revision of the run a container is to be started for.
	Runtime placement.Runtime `json:"runtime,omitzero"`
	// RunID is empty for a machine that keeps a fleet at its minimum.
	RunID string `json:"run_id,omitempty"`
}

// Retirement gives a rented machine back.
type Retirement struct {
	InstanceID string                 `json:"instance_id"`
	Reason     placement.RetireReason `json:"reason"`
}
