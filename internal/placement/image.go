package placement

import "slices"

// ImageKey stands for an image, and is short since the broker keeps several for each host. Zero means no image.
// Two images with one key would only be mistaken for each other where hosts tie.
type ImageKey uint32

// MaxImages is how many of a host's images are remembered.
const MaxImages = 8

// HasImage reports whether the host is known to have an image.
func (h *Host) HasImage(key ImageKey) bool { return slices.Contains(h.Images, key) }

// LikelyHost is a waiting run that needs an image, and a host that it is likely to get.
type LikelyHost struct {
	Run   string   `json:"run"`
	Host  string   `json:"host"`
	Image ImageKey `json:"image"`
}
