package host

// FaultKind is the part of a check that a host failed.
type FaultKind string

// The kinds of fault. The first four are a GPU's.
const (
	// FaultMissing is a GPU that is gone, or about which its tool hangs.
	FaultMissing FaultKind = "missing"
	FaultECC     FaultKind = "ecc"
	FaultRemap   FaultKind = "remap"
	FaultXid     FaultKind = "xid"

	FaultDocker  FaultKind = "docker"
	FaultDisk    FaultKind = "disk"
	FaultCommand FaultKind = "health_check"
)

// Fault is something wrong that one check saw. It is stored as JSON.
type Fault struct {
	Kind FaultKind `json:"kind"`
	// GPU is the ID of the one that it concerns, if any.
	GPU string `json:"gpu,omitempty"`
	// Detail is for people. A GPU's follows the GPU's name.
	Detail string `json:"detail"`
	// Evidence is the counter or the line of a log that shows a GPU's damage. It changes when there is more.
	Evidence string `json:"evidence,omitempty"`
}
