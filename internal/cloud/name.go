package cloud

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

// MachineName is the name at its provider of the instance with that ID. It fits every provider's rules.
func MachineName(installationID, instanceID string) string {
	return namePrefix(installationID) + shorten(instanceID, 16)
}

// VolumeName is the name at its provider of the volume with that ID, which must never be used again.
func VolumeName(installationID, volumeID string) string {
	return volumePrefix(installationID) + shorten(volumeID, 16)
}

// volumePrefix tells volumes from machines' own disks, which bear the machines' names.
func volumePrefix(installationID string) string { return namePrefix(installationID) + "vol-" }

// namePrefix begins the name of every machine that the installation rents.
func namePrefix(installationID string) string {
	return "berth-" + shorten(installationID, 8) + "-"
}

// shorten hashes instead of cutting, because IDs that begin with a timestamp share their first characters.
func shorten(id string, length int) string {
	sum := sha256.Sum256([]byte(strings.TrimSpace(id)))
	return hex.EncodeToString(sum[:])[:length]
}
