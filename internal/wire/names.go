// Package wire holds what passes between workflows, activities and their callers. All of it is
// recorded in histories, so stored names and JSON keys never change, and none of it may hold a secret. A type of another
// package that it refers to says "Histories hold it" in its comment.
package wire

import (
	"strings"

	"go.temporal.io/sdk/temporal"
)

// TaskQueue is where Berth's own workflows and activities run.
const TaskQueue = "berth"

// Workflow types.
const (
	RunWorkflow         = "Run"
	BrokerWorkflow      = "Broker"
	InstanceWorkflow    = "Instance"
	ReapWorkflow        = "Reap"
	WakeWorkflow        = "WakeDependents"
	BackendCallWorkflow = "BackendCall"
)

// Activity is the name of an activity that takes an In and returns an Out.
type Activity[In, Out any] string

// Signal is the name of a signal that carries a T.
type Signal[T any] string

// None is the payload of what has none.
type None struct{}

// RunID returns the ID of a run's workflow.
func RunID(project, name, id string) string { return "run/" + project + "/" + name + "/" + id[:8] }

// BrokerID returns the workflow ID of a broker, which has the name of its project or one from PoolBroker.
func BrokerID(broker string) string { return "broker/" + broker }

// PoolBroker names a pool's broker. No project has a slash in its name.
func PoolBroker(pool string) string { return "pool/" + pool }

// PoolOf undoes PoolBroker, and is empty for a project's own broker.
func PoolOf(broker string) string {
	if pool, found := strings.CutPrefix(broker, PoolBroker("")); found {
		return pool
	}
	return ""
}

// InstanceID returns the ID of an instance's workflow.
func InstanceID(project, name, id string) string {
	return "instance/" + project + "/" + name + "/" + id[len(id)-8:]
}

// ReapID returns the ID of the workflow that clears up after a run whose own was terminated.
func ReapID(project, name, id string) string { return "reap/" + project + "/" + name + "/" + id[:8] }

// WakeID returns the ID of the workflow that tells a run's dependents of its end.
func WakeID(project, name, id string) string {
	return "dependents/" + project + "/" + name + "/" + id[:8]
}

// The search attributes of a run's workflow.
var (
	ProjectAttribute  = temporal.NewSearchAttributeKeyKeyword("BerthProject")
	UserAttribute     = temporal.NewSearchAttributeKeyKeyword("BerthUser")
	StatusAttribute   = temporal.NewSearchAttributeKeyKeyword("BerthStatus")
	PriorityAttribute = temporal.NewSearchAttributeKeyInt64("BerthPriority")
)
