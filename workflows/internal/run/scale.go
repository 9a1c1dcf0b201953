package run

import (
	"slices"
	"strconv"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/wire"
)

// census sorts a run's replicas for a rolling update.
type census struct {
	current, outdated []*replica
	// ready counts the current ones that have passed their probes, and leaving the retired ones that still run.
	ready, leaving int
}

func (r *run) census() census {
	var c census
	for _, rep := range r.Replicas {
		switch {
		case rep.Retired:
			c.leaving++
		case rep.Terms.Generation != r.in.Terms.Generation:
			c.outdated = append(c.outdated, rep)
		default:
			c.current = append(c.current, rep)
			if rep.WasReady {
				c.ready++
			}
		}
	}
	return c
}

// scale adds and retires replicas until the run has as many as it wants, all of its present generation.
// An outdated one goes only when a new one is ready to take its place, with one extra at a time.
func (r *run) scale() {
	if r.Stop != nil {
		return
	}
	want := r.wanted()
	for _, rep := range r.census().outdated {
		if !rep.WasReady {
			r.retire(rep)
		}
	}
	for c := r.census(); len(c.outdated) > 0 && c.ready+len(c.outdated) > want; c = r.census() {
		r.retire(leastUseful(c.outdated))
	}
	for c := r.census(); len(c.current) > want; c = r.census() {
		r.retire(r.surplus(c.current))
	}
	for c := r.census(); r.wantsAnother(c); c = r.census() {
		if r.in.Terms.Autoscales() && len(c.current) >= r.in.Terms.Replicas {
			// It takes its turn from now, and waits for as long as the load calls for it.
			r.enqueue(&replica{Since: r.Now(), Patient: true})
			continue
		}
		since, updating := r.Triggered, r.in.Terms.Revision > 1
		if updating || r.in.Terms.AlwaysQueues() {
			since = r.Now()
		}
		r.addReplica(updating || r.in.Terms.Waits(), since)
	}
}

func (r *run) wantsAnother(c census) bool {
	want, others := r.wanted(), len(c.outdated)+c.leaving
	if len(c.outdated) > 0 && r.Spent > 0 {
		return false // the update has failed, and the old replicas stay
	}
	room := want
	if r.in.Terms.Autoscales() && len(c.outdated) == 0 { // those that are finishing their requests must not hold up a rise
		room = r.in.Terms.MaxReplicas
	}
	return len(c.current)+r.Spent < want && len(c.current)+others < room+min(others, 1)
}

// surplus picks the replica to give up. A falling load first gives up those that still wait for room, from the newest.
func (r *run) surplus(replicas []*replica) *replica {
	for i := len(replicas) - 1; i >= 0 && r.in.Terms.Autoscales(); i-- {
		if replicas[i].Attempt == nil {
			return replicas[i]
		}
	}
	return leastUseful(replicas)
}

// leastUseful prefers a replica that serves nothing, then the oldest.
func leastUseful(replicas []*replica) *replica {
	idle := slices.IndexFunc(replicas, func(rep *replica) bool {
		return rep.Attempt == nil || rep.Attempt.Jobs[0].Reached != wire.Ready
	})
	return replicas[max(idle, 0)]
}

func (r *run) retire(rep *replica) {
	rep.Retired, rep.Halt = true, &wire.RunResult{Reason: api.ReasonAllJobsDone}
	r.replicaEvent(rep, "No longer needed, and stopping")
}

// rolloutMessage describes an update in progress, or replicas that have given up.
func (r *run) rolloutMessage() string {
	c, revision := r.census(), strconv.Itoa(r.in.Terms.Revision)
	switch {
	case len(c.outdated) > 0 && r.Spent > 0:
		return "Revision " + revision + " failed, so the old replicas stay: " + describe(r.Result)
	case len(c.outdated) > 0:
		return "Updating to revision " + revision + ": " + strconv.Itoa(c.ready) + " of " + strconv.Itoa(r.wanted()) + " replicas are ready"
	case r.Spent > 0:
		return strconv.Itoa(r.Spent) + " of " + strconv.Itoa(r.wanted()) + " replicas ended for good: " + describe(r.Result)
	default:
		return ""
	}
}
