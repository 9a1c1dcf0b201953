// Package placement is the planner: a snapshot of a project's fleets, hosts, leases and queue goes in,
// and decisions and reasons come out.
//
// The broker calls it from workflow code, so it reads no clock, starts no goroutine, ranges over no map
// and breaks every tie. Any change to what Decide returns for some State changes how recorded histories
// replay, and has to be guarded by a workflow version.
package placement

import (
	"cmp"
	"math"
	"time"
)

// Forever is a duration that never runs out.
const Forever = time.Duration(math.MaxInt64)

// never is a moment that does not come, or that nobody can foresee.
const never = int64(math.MaxInt64)

// Key names one replica of a run. A task is replica 0.
type Key struct {
	Run     string `json:"run"`
	Replica int    `json:"replica,omitempty"`
}

func (k Key) compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Run, other.Run), cmp.Compare(k.Replica, other.Replica))
}

// Request asks for one lease. A State keeps its times to the microsecond.
type Request struct {
	Key Key `json:"key"`
	// Seq is the broker's own, and only kept.
	Seq      int `json:"seq,omitempty"`
	Priority int `json:"priority,omitempty"`
	// Submitted orders requests of one priority. A retried run keeps it.
	Submitted time.Time `json:"submitted"`
	// Queued is when this wait began, from which reserve_after and rent_after count.
	Queued time.Time `json:"queued"`
	User   string    `json:"user,omitempty"`
	// Wait is false for a run that would rather fail than queue.
	Wait bool `json:"wait,omitempty"`
	// Shape must not be nil, nor change once a State has seen it.
	Shape *Shape `json:"shape"`
}

// Lease is a request that owns blocks.
type Lease struct {
	// ID is assigned by the broker. It is zero in a Plan.
	ID      int64   `json:"id"`
	Request Request `json:"request"`
	// Nodes are in rank order, each on a host of its own.
	Nodes []Node `json:"nodes"`
	// Since is when max_duration began to count.
	Since time.Time `json:"since"`
	// Evicting marks a lease that has been told to stop.
	Evicting bool `json:"evicting,omitempty"`
	// EvictedFor is the run that preempted it, if any did.
	EvictedFor Key `json:"evicted_for,omitzero"`
}

// Node is one job's part of a host.
type Node struct {
	Host string `json:"host"`
	// Blocks are indexes, ascending.
	Blocks []int `json:"blocks"`
	// Of is how many blocks the host had at the time, so that splitting it anew cannot share a GPU.
	Of int `json:"of,omitempty"`
	// GPUs are the indexes of those that the job sees.
	GPUs []int `json:"gpus,omitempty"`
}

// end is when the lease's processes are due to be gone, or never.
func (l *Lease) end() int64 {
	return l.Request.Shape.endIfStarted(l.Since.UnixMicro())
}

// endless reports whether waiting for the lease to end is pointless.
func (l *Lease) endless() bool {
	return l.Request.Shape.Endless && !l.Evicting
}

// after adds a duration to a time in Unix microseconds, which is how a pass keeps time.
func after(moment int64, d time.Duration) int64 {
	if d == Forever {
		return never
	}
	return moment + d.Microseconds()
}

func timeOf(moment int64) time.Time {
	if moment == never {
		return time.Time{}
	}
	return time.UnixMicro(moment).UTC()
}

// rounded is t as it comes back from an encoded State.
func rounded(t time.Time) time.Time { return timeOf(t.UnixMicro()) }
