package api

import (
	"time"

	"github.com/berth-run/berth/spec"
)

// VolumeStatus is where a volume is in its life. Clients should expect new ones.
type VolumeStatus string

// The statuses of a volume. Runs may mount only an active one, and a deleted one is in no list.
const (
	VolumeCreating VolumeStatus = "creating"
	VolumeActive   VolumeStatus = "active"
	VolumeFailed   VolumeStatus = "failed"
	VolumeDeleting VolumeStatus = "deleting"
	VolumeDeleted  VolumeStatus = "deleted"
)

// Attachment is how far a disk has joined a machine. It is empty for one that is free.
type Attachment string

// The stages of an attachment, in order.
const (
	Attaching Attachment = "attaching"
	Attached  Attachment = "attached"
	Detaching Attachment = "detaching"
)

// Volume is a project's named storage at a cloud provider.
type Volume struct {
	ID     string       `json:"id"`
	Name   string       `json:"name"`
	Status VolumeStatus `json:"status"`
	// Message says why it failed, or what keeps it from going on.
	Message string `json:"message,omitempty"`
	// Kind is "disk", which one run has at a time, or "network".
	Kind    string `json:"kind"`
	Backend string `json:"backend"`
	Region  string `json:"region"`
	Zone    string `json:"zone,omitempty"`
	SizeGB  int    `json:"size"`
	// Price is dollars an hour, and 0 where it is not known.
	Price float64 `json:"price"`
	// VolumeID is the provider's.
	VolumeID string `json:"volume_id,omitempty"`
	// External means that Berth did not make it, and so never formats or deletes it.
	External   bool       `json:"external"`
	Attachment Attachment `json:"attachment,omitempty"`
	// Instance is the machine of the Attachment.
	Instance string `json:"instance,omitempty"`
	// Runs names those whose jobs have it or are about to.
	Runs      []string  `json:"runs"`
	CreatedBy string    `json:"created_by"`
	CreatedAt time.Time `json:"created_at"`
	// CleanupAt is when auto_cleanup_duration deletes it, unless a run names it first.
	CleanupAt     *time.Time        `json:"cleanup_at,omitempty"`
	Configuration spec.VolumeConfig `json:"configuration"`
}

// MonthlyPrice is its dollars for 730 hours, which is how providers list storage.
func (v Volume) MonthlyPrice() float64 { return v.Price * 730 }

// VolumeCost is what one volume that Berth made cost in a period.
type VolumeCost struct {
	Project string  `json:"project" db:"project"`
	Name    string  `json:"name" db:"name"`
	Dollars float64 `json:"dollars" db:"dollars"`
}
