// Package launch says how a job runs on a host: directly or in a container, from which image, and on which network.
package launch

import (
	"cmp"
	"hash/fnv"
	"strconv"
	"strings"

	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/spec"
)

// Images are those of runs that ask for python, nvcc or docker and name none. {python} stands for the version.
type Images struct{ Default, NVCC, Docker string }

// DefaultImages are public.
var DefaultImages = Images{
	Default: "ghcr.io/astral-sh/uv:python{python}-trixie",
	NVCC:    "nvidia/cuda:12.8.1-devel-ubuntu24.04",
	Docker:  "docker:dind",
}

const defaultPython = "3.12"

// nvidiaDocker has NVIDIA's container toolkit beside dockerd, as `docker run --gpus` needs.
const nvidiaDocker = "dstackai/dind"

// Given returns the images for a job with those GPUs. One that an admin has chosen stays.
func (i Images) Given(arch host.Arch, gpus []host.GPU) Images {
	if i.Docker == DefaultImages.Docker && arch == host.ArchX86 && len(gpus) > 0 && gpus[0].Vendor == host.NVIDIA {
		i.Docker = nvidiaDocker
	}
	return i
}

// For returns the image of a run that is launched in a mode. It is empty where the mode has none.
func (i Images) For(mode Mode, run *spec.Run, fleet *spec.Fleet) string {
	image := i.Default
	switch {
	case mode == OwnImage:
		return run.Image
	case mode == FleetImage:
		return fleet.DefaultImage
	case mode != ServerImage:
		return ""
	case run.Docker:
		image = i.Docker
	case run.NVCC:
		image = i.NVCC
	}
	return strings.ReplaceAll(image, "{python}", cmp.Or(run.Python, defaultPython))
}

// ImageIn identifies the image that a container rented in the fleet would be started from.
func ImageIn(r *placement.Runtime, fleet *placement.Fleet) string {
	switch imageMode(r, fleet) {
	case OwnImage:
		return r.Image
	case FleetImage:
		return "fleet:" + fleet.DefaultImage
	}
	return "server:" + r.Python + ":" + strconv.FormatBool(r.NVCC)
}

// KeyOfImage stands for the image that a job would run in on a Docker host of the fleet, or is zero if it would run in none.
func KeyOfImage(r *placement.Runtime, fleet *placement.Fleet) placement.ImageKey {
	mode := imageMode(r, fleet)
	if mode == Direct {
		return 0
	}
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(ImageIn(r, fleet) + strconv.FormatBool(mode == ServerImage && r.Docker))) // never fails
	return placement.ImageKey(hash.Sum32() | 1)
}

// ImageOn is KeyOfImage where the host's Docker would have to have the image, and otherwise zero.
func ImageOn(shape *placement.Shape, host *placement.Host, fleet *placement.Fleet) placement.ImageKey {
	if !host.Docker || host.Container {
		return 0
	}
	return KeyOfImage(&shape.Runtime, fleet)
}
