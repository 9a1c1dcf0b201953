// Package wire holds what passes between workflows, activities and their callers. All of it is
// recorded in histories, so stored names and JSON keys never change, and none of it may hold a secret. A type of another
// package that it refers to says "Histories hold it" in its comment.
package wire

import "go.temporal.io/sdk/temporal"

// TaskQueue is where Berth's own workflows and activities run.
const TaskQueue = "berth"

// Workflow types.
const (
	RunWorkflow         = "Run"
	BrokerWorkflow      = "Broker"
	InstanceWorkflow    = "Instance"
	ReapWorkflow        = "Reap"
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

// BrokerID returns the ID of a project's broker.
func BrokerID(project string) string { return "broker/" + project }

// InstanceID returns the ID of an instance's workflow.
func InstanceID(project, name, id string) string {
	return "instance/" + project + "/" + name + "/" + id[len(id)-8:]
}

// ReapID returns the ID of the workflow that clears up after a run whose own was terminated.
func ReapID(project, name, id string) string { return "reap/" + project + "/" + name + "/" + id[:8] }

// The search attributes of a run's workflow.
var (
	ProjectAttribute  = temporal.NewSearchAttributeKeyKeyword("BerthProject")
	UserAttribute     = temporal.NewSearchAttributeKeyKeyword("BerthUser")
	StatusAttribute   = temporal.NewSearchAttributeKeyKeyword("BerthStatus")
	PriorityAttribute = temporal.NewSearchAttributeKeyInt64("BerthPriority")
)
