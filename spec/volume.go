package spec

import (
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"
)

// VolumeConfig is a named volume: storage at a cloud provider that outlives machines.
type VolumeConfig struct {
	Type             Type   `json:"type"`
	Name             string `json:"name,omitempty"`
	Backend          string `json:"backend"`
	Region           string `json:"region"`
	AvailabilityZone string `json:"availability_zone,omitempty"`
	Size             Size   `json:"size,omitempty"`
	// VolumeID is the provider's ID of storage that exists already. Berth never formats or deletes that.
	VolumeID string `json:"volume_id,omitempty"`
	// AutoCleanupDuration is how long it may go unused before it is deleted. Zero keeps it.
	AutoCleanupDuration Duration          `json:"auto_cleanup_duration,omitempty"`
	Tags                map[string]string `json:"tags,omitempty"`
}

// NewSizeGB is the size to create it with, and 0 for an existing one.
func (c VolumeConfig) NewSizeGB() int {
	if c.VolumeID != "" {
		return 0
	}
	return int(math.Ceil(float64(c.Size)))
}

// VolumeChoice is the names of the volumes that a mount may use, with commas between them. Its canonical form is a list.
type VolumeChoice string

func choiceOf(names []string) VolumeChoice { return VolumeChoice(strings.Join(names, ",")) }

func (c VolumeChoice) asWritten() []string {
	return strings.FieldsFunc(string(c), func(r rune) bool { return r == ',' })
}

// For returns the names that they have for the node of a rank.
func (c VolumeChoice) For(rank int) []string {
	return VolumeChoice(substitute(string(c), referenceOpen, func(reference) string { return strconv.Itoa(rank) })).asWritten()
}

// MarshalJSON writes a list.
func (c VolumeChoice) MarshalJSON() ([]byte, error) { return json.Marshal(c.asWritten()) }

// UnmarshalJSON reads a list.
func (c *VolumeChoice) UnmarshalJSON(data []byte) error {
	var names []string
	err := json.Unmarshal(data, &names)
	*c = choiceOf(names)
	return err
}

// NamedMounts returns those of its Volumes that are not paths of the host.
func (r Run) NamedMounts() []Volume {
	return slices.DeleteFunc(slices.Clone(r.Volumes), func(v Volume) bool { return v.Name == "" })
}

// VolumeNames returns every named volume that any of its nodes could mount, sorted.
func (r Run) VolumeNames() []string {
	var names []string
	for _, mount := range r.NamedMounts() {
		for rank := range r.NodeCount() {
			names = append(names, mount.Name.For(rank)...)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
