package launch

import "github.com/berth-run/berth/internal/placement"

// Obstacle is what a host lacks, or its fleet forbids, for a job to be launched there.
type Obstacle uint8

// The obstacles.
const (
	NoObstacle Obstacle = iota
	hostAccess
	needsImage
	needsContainer
	sharedContainer
	isContainer
	onlyRoot
	needsCommands
	OtherImage
	noDocker
	noBridge
	noPython
	noNVCC
)

// HostAccessText says what allow_host_access: false does, in words that follow "a fleet that".
const HostAccessText = "forbids privileged, docker, host volumes and repo URLs other than HTTP(S) (allow_host_access: false)"

// Describe says what is wrong with a host, in words that follow its name.
func (o Obstacle) Describe(s *placement.Shape) string {
	switch o {
	case hostAccess:
		return "is in a fleet that " + HostAccessText
	case needsImage:
		return "is in a fleet that forbids running directly on the host (allow_host_access: false)"
	case needsContainer:
		return "would run it outside a container, which cannot give its user or move a volume to another path"
	case sharedContainer:
		return "is a rented container, which cannot keep its jobs apart (allow_host_access: false)"
	case onlyRoot:
		return "is a rented container, which runs jobs only as root"
	case needsCommands:
		return "is a rented container, which does not run its image's own entrypoint"
	case noBridge:
		return "has no Docker bridge, and its fleet keeps jobs off the host's network (allow_host_access: false)"
	case isContainer:
		return "is a rented container, which cannot give privileged, docker or host volumes"
	case OtherImage:
		return "is a rented container of another image"
	case noPython:
		return "has neither Docker nor Python " + s.Runtime.Python
	case noNVCC:
		return "has neither Docker nor nvcc"
	}
	return "has no Docker, which the run's container needs"
}

// Advice says what to change.
func (o Obstacle) Advice() string {
	switch o {
	case needsImage, needsContainer:
		return "Give the run an image, or the fleet a default_image."
	case hostAccess, isContainer:
		return "Drop those keys, or use another fleet."
	case sharedContainer:
		return "Use a backend that rents virtual machines, or another fleet."
	case onlyRoot:
		return "Drop user, or use another fleet."
	case needsCommands:
		return "Give the run commands or an entrypoint."
	case noBridge:
		return "Turn on Docker's default bridge, and apply the fleet again."
	case OtherImage:
		return "Use that image, or let the run rent."
	}
	return "Install what is missing and apply the fleet again, or change the run's image, python or nvcc."
}
