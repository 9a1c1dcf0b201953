package placement

import (
	"errors"
	"slices"
	"strconv"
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

// Launch is how a shape runs on a host.
type Launch struct {
	Mode Mode
	// HostNetwork means that the job binds the host's own ports, rather than those of a Docker bridge.
	HostNetwork bool
}

// LaunchOn says how a shape runs on a host of a fleet. The error says what the host lacks or the fleet forbids.
func LaunchOn(shape *Shape, host *Host, fleet *Fleet) (Launch, error) {
	mode, why := modeOn(shape, host, fleet)
	if why != fits {
		return Launch{}, errors.New(why.describe(shape, shape.GroupOf(0), host))
	}
	return Launch{Mode: mode, HostNetwork: onHostNetwork(shape, host, fleet, mode)}, nil
}

func onHostNetwork(shape *Shape, host *Host, fleet *Fleet, mode Mode) bool {
	return mode == Direct || mode == Venv || host.Container || shape.Nodes() > 1 || !host.Bridge && !fleet.NoHostAccess
}

func modeOn(shape *Shape, host *Host, fleet *Fleet) (Mode, misfit) {
	r := &shape.Runtime
	mode := r.imageMode(fleet)
	switch {
	case fleet.NoHostAccess && r.needsHostAccess():
		return "", hostAccess
	case host.Container:
		return r.modeInContainer(fleet)
	case host.Docker && mode != Direct:
		// Ruling out a rented machine for what its offer could not tell would only rent another. Its start fails instead.
		if fleet.NoHostAccess && !host.Bridge && !host.Rented && shape.Nodes() == 1 {
			return "", noBridge
		}
		return mode, fits
	case shape.ForFleet:
		return Direct, fits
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
		return Venv, fits
	}
	return Direct, fits
}

func (r *Runtime) needsHostAccess() bool { return r.Privileged || r.Docker || r.Mounts || r.HostRepo }

// modeInContainer is the mode on a rented container, where every job runs as root beside the others.
func (r *Runtime) modeInContainer(fleet *Fleet) (Mode, misfit) {
	switch mode := r.imageMode(fleet); {
	case fleet.NoHostAccess:
		return "", sharedContainer
	case r.Privileged || r.Docker || r.NeedsMounts:
		return "", isContainer
	case r.NonRoot:
		return "", onlyRoot
	case r.ImageCommand:
		return "", needsCommands
	case mode == Direct:
		return ServerImage, fits
	default:
		return mode, fits
	}
}

// imageMode is the mode on a host that has Docker.
func (r *Runtime) imageMode(fleet *Fleet) Mode {
	switch {
	case r.Image != "":
		return OwnImage
	case r.Python != "", r.NVCC, r.Docker:
		return ServerImage
	case fleet.DefaultImage != "":
		return FleetImage
	}
	return Direct
}

// imageIn identifies the image that a container rented in the fleet would be started from.
func (r *Runtime) imageIn(fleet *Fleet) string {
	switch r.imageMode(fleet) {
	case OwnImage:
		return r.Image
	case FleetImage:
		return "fleet:" + fleet.DefaultImage
	}
	return "server:" + r.Python + ":" + strconv.FormatBool(r.NVCC)
}
