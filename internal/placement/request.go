package placement

import (
	"cmp"
	"slices"
	"strconv"
	"time"
)

// Key names one replica of a run. A task is replica 0.
type Key struct {
	Run     string `json:"run"`
	Replica int    `json:"replica,omitempty"`
}

// String is RUN/REPLICA.
func (k Key) String() string { return k.Run + "/" + strconv.Itoa(k.Replica) }

// Compare orders keys by run, and then by replica.
func (k Key) Compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Run, other.Run), cmp.Compare(k.Replica, other.Replica))
}

// Request asks for one lease. A State keeps its times to the microsecond.
type Request struct {
	Key Key `json:"key"`
	// Seq numbers a replica's messages to its broker, so that a later one supersedes an earlier.
	Seq      int `json:"seq,omitempty"`
	Priority int `json:"priority,omitempty"`
	// PriorityVersion counts the changes to Priority since submission, so that a late message cannot undo one.
	PriorityVersion int `json:"priority_version,omitempty"`
	// Submitted orders requests of one priority. A retried run keeps it.
	Submitted time.Time `json:"submitted"`
	// Queued is when this wait began, from which reserve_after and rent_after count.
	Queued  time.Time `json:"queued"`
	Project string    `json:"project,omitempty"`
	User    string    `json:"user,omitempty"`
	// Wait is false for a run that would rather fail than queue.
	Wait bool `json:"wait,omitempty"`
	// Shape must not be nil, nor change once a State has seen it.
	Shape *Shape `json:"shape"`
	// Sweep is set for a sweep and for its points. It must not change either.
	Sweep *Sweep `json:"sweep,omitempty"`
}

// Owner is whom a request counts against.
type Owner struct{ Project, User string }

// Owner is the request's project and user.
func (r *Request) Owner() Owner { return Owner{Project: r.Project, User: r.User} }

// Lease is a request that owns blocks.
type Lease struct {
	// ID rises from one lease to the next. It is zero in a plan, and set in the decision.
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
	// EvictedBecause is empty if its host was the cause.
	EvictedBecause EvictionCause `json:"evicted_because,omitempty"`
	// SweepSeq is set in a point's first lease. It is the Seq of the sweep's request that the lease was granted to.
	SweepSeq int `json:"sweep_seq,omitempty"`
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

// TiedUp is how many GPUs the node's blocks have on its host, whether its job sees them or not.
func (n *Node) TiedUp(h *Host) int { return len(n.Blocks) * h.GPUs / max(cmp.Or(n.Of, h.Blocks), 1) }

// End is when the lease's processes are due to be gone, or never.
func (l *Lease) End() int64 {
	return l.Request.Shape.EndIfStarted(l.Since.UnixMicro())
}

// Endless reports whether waiting for the lease to end is pointless.
func (l *Lease) Endless() bool {
	return l.Request.Shape.Endless && !l.Evicting
}

// RankOn is the rank of the lease's node on a host, or -1.
func (l *Lease) RankOn(host string) int {
	return slices.IndexFunc(l.Nodes, func(n Node) bool { return n.Host == host })
}
