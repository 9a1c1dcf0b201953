package launch

import (
	"errors"
	"slices"

	"github.com/berth-run/berth/internal/placement"
)

// Mode is the way that a job runs.
type Mode string

// The modes. On a Container host the three image modes say what the machine was started from, and the
// job runs directly in it.
const (
	// Direct runs on the host as it is.
	Direct Mode = "direct"
	// Venv runs on the host, in a virtual environment of the run's Python.
	Venv Mode = "venv"
	// OwnImage runs in a container of the run's image.
	OwnImage Mode = "own_image"
	// ServerImage runs in a container of the server's default image for python, nvcc or docker.
	ServerImage Mode = "server_image"
	// FleetImage runs in a container of the fleet's default_image.
	FleetImage Mode = "fleet_image"
)

// Setup is how a shape runs on a host.
type Setup struct {
	Mode Mode
	// HostNetwork means that the job binds the host's own ports, rather than those of a Docker bridge.
	HostNetwork bool
}

// On says how a shape runs on a host of a fleet. The error says what the host lacks or the fleet forbids.
func On(shape *placement.Shape, host *placement.Host, fleet *placement.Fleet) (Setup, error) {
	mode, why := ModeOn(shape, host, fleet)
	if why != NoObstacle {
		return Setup{}, errors.New(why.Describe(shape))
	}
	return Setup{Mode: mode, HostNetwork: OnHostNetwork(shape, host, fleet, mode)}, nil
}

// OnHostNetwork reports whether a job that is launched in a mode binds the host's own ports.
func OnHostNetwork(shape *placement.Shape, host *placement.Host, fleet *placement.Fleet, mode Mode) bool {
	return mode == Direct || mode == Venv || host.Container || shape.Nodes() > 1 || !host.Bridge && !fleet.NoHostAccess
}

// ModeOn is the mode in which a shape runs on a host, or what keeps it from running there.
func ModeOn(shape *placement.Shape, host *placement.Host, fleet *placement.Fleet) (Mode, Obstacle) {
	r := &shape.Runtime
	mode := imageMode(r, fleet)
	switch {
	case fleet.NoHostAccess && r.NeedsHostAccess():
		return "", hostAccess
	case host.Container:
		return modeInContainer(r, fleet)
	case host.Docker && mode != Direct:
		// Ruling out a rented machine for what its offer could not tell would only rent another. Its start fails instead.
		if fleet.NoHostAccess && !host.Bridge && !host.Rented && shape.Nodes() == 1 {
			return "", noBridge
		}
		return mode, NoObstacle
	case shape.ForFleet:
		return Direct, NoObstacle
	case mode == OwnImage, mode == FleetImage, r.Docker:
		return "", noDocker
	case fleet.NoHostAccess && mode == Direct:
		return "", needsImage
	case r.NeedsContainer && mode == Direct:
		return "", needsContainer
	case fleet.NoHostAccess, r.NeedsContainer:
		return "", noDocker
	case r.Python != "" && !slices.Contains(host.Pythons, r.Python):
		return "", noPython
	case r.NVCC && !host.NVCC:
		return "", noNVCC
	case r.Python != "":
		return Venv, NoObstacle
	}
	return Direct, NoObstacle
}

// modeInContainer is the mode on a rented container, where every job runs as root beside the others.
func modeInContainer(r *placement.Runtime, fleet *placement.Fleet) (Mode, Obstacle) {
	switch mode := imageMode(r, fleet); {
	case fleet.NoHostAccess:
		return "", sharedContainer
	case r.Privileged || r.Docker || r.NeedsMounts:
		return "", isContainer
	case r.NonRoot:
		return "", onlyRoot
	case r.ImageCommand:
		return "", needsCommands
	case mode == Direct:
		return ServerImage, NoObstacle
	default:
		return mode, NoObstacle
	}
}

// imageMode is the mode on a host that has Docker.
func imageMode(r *placement.Runtime, fleet *placement.Fleet) Mode {
	switch {
	case r.Image != "":
		return OwnImage
	case r.Python != "", r.NVCC, r.Docker:
		return ServerImage
	case fleet.DefaultImage != "":
		return FleetImage
	case r.NamedVolumes:
		return ServerImage
	}
	return Direct
}
