// Package placement has the types that the planner works on: requests, leases, fleets, hosts and decisions.
//
// Workflow histories and SQL hold these types as JSON. Add fields freely, but never rename a key or change its meaning.
//
// The work is done by the packages beneath it:
//
//   - state indexes a project's queue, leases and hosts, encodes them, and applies decisions.
//   - fit says whether a node suits a host at all, and what it would take of it.
//   - planner walks the queue once and decides.
//   - explain says why a request waits.
package placement
