package backend

import "context"

// Volumes is a Backend that also sells storage which outlives machines. Its methods make the same promises as
// those for machines. Unless it is also an Attacher, machines get their volumes from CreateRequest.Volumes.
//
// The built-in backends for AWS and RunPod implement it. A custom backend's worker is not asked for volumes.
type Volumes interface {
	// CreateVolume asks for one empty volume. It must not repeat a request that may have taken effect.
	CreateVolume(ctx context.Context, request VolumeRequest) (Volume, error)
	// GetVolume describes any volume of the account. One that the provider does not know is VolumeGone, which is no error.
	GetVolume(ctx context.Context, ref Ref) (Volume, error)
	// ListVolumes returns every volume that matches and is not gone, or an error.
	ListVolumes(ctx context.Context, filter Filter) ([]Volume, error)
	// DeleteVolume asks for a volume to be destroyed. Deleting one that is gone succeeds.
	DeleteVolume(ctx context.Context, ref Ref) error
}

// Attacher is for volumes that are disks: each joins one running machine of its zone as a block device.
// Both methods return without waiting, and may be repeated. GetVolume tells how far they have come.
type Attacher interface {
	Volumes
	// AttachVolume must leave the volume to outlive the machine.
	AttachVolume(ctx context.Context, request AttachRequest) error
	// DetachVolume succeeds if the volume is not attached to that machine, and never takes it from another.
	DetachVolume(ctx context.Context, request DetachRequest) error
}

// VolumeRequest asks for one volume.
type VolumeRequest struct {
	// Name is unique to this volume. GetVolume and ListVolumes must report it.
	Name   string `json:"name"`
	Region string `json:"region"`
	// Zone is empty to let the backend choose, and where it has no zones.
	Zone string `json:"zone,omitempty"`
	// Zones, unless empty, are the only ones that the backend may choose from.
	Zones  []string `json:"zones,omitempty"`
	SizeGB int      `json:"size_gb"`
	// Tags label the volume where the provider has labels.
	Tags map[string]string `json:"tags,omitempty"`
}

// VolumeState is where a volume is in its life. It is billed in every state but VolumeGone.
type VolumeState string

// The states of a volume. One that is ready may or may not be attached.
const (
	VolumeCreating VolumeState = "creating"
	VolumeReady    VolumeState = "ready"
	VolumeFailed   VolumeState = "failed"
	VolumeDeleting VolumeState = "deleting"
	VolumeGone     VolumeState = "gone"
)

// Volume is storage as its provider describes it.
type Volume struct {
	// ID is the provider's.
	ID string `json:"id"`
	// Name is the one in the VolumeRequest.
	Name string `json:"name,omitempty"`
	// Region, and Zone if it is set, are where a machine must be to use it, as offers name them.
	Region string      `json:"region,omitempty"`
	Zone   string      `json:"zone,omitempty"`
	State  VolumeState `json:"state"`
	SizeGB int         `json:"size_gb,omitempty"`
	// Price is dollars an hour for the whole volume, or zero where it is not known.
	Price float64 `json:"price,omitempty"`
	// Serial is the serial number of a disk's block device, as lsblk shows it. Device names change from one boot to the next.
	Serial string `json:"serial,omitempty"`
	// Attachments are the machines that hold a disk.
	Attachments []Attachment `json:"attachments,omitempty"`
}

// Ref addresses the volume.
func (v Volume) Ref() Ref { return Ref{ID: v.ID, Region: v.Region} }

// AttachmentState is how far a disk has joined a machine.
type AttachmentState string

// The states of an attachment. One that has ended is not listed.
const (
	Attaching AttachmentState = "attaching"
	Attached  AttachmentState = "attached"
	Detaching AttachmentState = "detaching"
)

// Attachment is one machine's hold on a disk.
type Attachment struct {
	MachineID string          `json:"machine_id"`
	State     AttachmentState `json:"state"`
}

// AttachRequest joins a disk to a machine of its zone.
type AttachRequest struct {
	Volume    Ref    `json:"volume"`
	MachineID string `json:"machine_id"`
}

// DetachRequest takes a disk from a machine.
type DetachRequest struct {
	Volume    Ref    `json:"volume"`
	MachineID string `json:"machine_id"`
	// Force does not wait for the machine to let go, so what it has yet to write is lost.
	Force bool `json:"force,omitempty"`
}

// Mount is a volume that a machine is created with. Any number of machines may have it at once.
type Mount struct {
	VolumeID string `json:"volume_id"`
	// Path is where the provider mounts it, with a file system of its own.
	Path string `json:"path"`
}
