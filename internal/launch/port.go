package launch

import (
	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/spec"
)

// ServicePort is the port by which a service's host knows it.
func ServicePort(run *spec.Run) int {
	if placement.ChoosesPort(run) {
		return host.AnyPort
	}
	return run.Port
}
