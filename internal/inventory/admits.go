package inventory

import (
	"slices"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/store"
)

// InService reports whether new jobs may start on some blocks of an instance. Given none, it asks about the host as a whole.
func InService(i store.Instance, blocks ...int) bool {
	health := i.Health()
	bad := slices.ContainsFunc(blocks, func(block int) bool { return slices.Contains(health.BadBlocks, block) })
	return i.Status == api.InstanceReady && !i.Drained && health.Status != api.Unhealthy && !bad
}

// Admits reports whether a request may be granted some blocks of an instance.
func Admits(i store.Instance, blocks []int, request *placement.Request) bool {
	ignoresDrain := request != nil && request.Shape != nil && request.Shape.IgnoreDrain
	return InService(i, blocks...) || ignoresDrain && i.Status == api.InstanceReady
}
