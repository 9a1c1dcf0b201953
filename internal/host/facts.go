package host

// Facts is what Inspect found. It is stored as JSON.
type Facts struct {
	HostKey     string `json:"host_key,omitempty"`
	JumpHostKey string `json:"jump_host_key,omitempty"`

	OS        string `json:"os"`   // linux or darwin
	Arch      Arch   `json:"arch"` // x86 or arm
	CPUs      int    `json:"cpus"`
	MemoryMiB int64  `json:"memory_mib"`
	// DiskMiB is the size of the file system that holds the jobs' folders.
	DiskMiB     int64 `json:"disk_mib"`
	DiskFreeMiB int64 `json:"disk_free_mib"`
	// GPUs are those that jobs are given, in the order of the blocks. UnusedGPUs are the others.
	GPUs       []GPU `json:"gpus,omitempty"`
	UnusedGPUs []GPU `json:"unused_gpus,omitempty"`
	// GPUToolHung means that it is not known whether the host has GPUs. Missing names the tool.
	GPUToolHung bool `json:"-"`
	// Addresses are the machine's IP addresses, without loopback and link-local ones.
	Addresses []string `json:"addresses,omitempty"`

	Docker       bool `json:"docker"`
	DockerBridge bool `json:"docker_bridge"`
	// DockerGPU says that containers can be given the host's GPUs.
	DockerGPU bool `json:"docker_gpu"`
	// Pythons lists the versions, such as "3.12", that can make a virtual environment.
	Pythons    []string `json:"pythons,omitempty"`
	NVCC       bool     `json:"nvcc"`
	InfiniBand bool     `json:"infiniband"`

	// LacksForPeers names those of ssh and sshd that a job on the host itself would not find.
	LacksForPeers []string `json:"lacks_for_peers,omitempty"`

	Missing []Missing `json:"missing,omitempty"`
}

// Arch is a CPU family, named as in configurations.
type Arch string

// The values of Arch. Any other machine has the name that `uname -m` gives.
const (
	ArchX86 Arch = "x86"
	ArchARM Arch = "arm"
)

// Vendor is a GPU's maker, named as in configurations.
type Vendor string

// The values of Vendor.
const (
	NVIDIA Vendor = "nvidia"
	AMD    Vendor = "amd"
)

// GPU is one device, or one MIG slice, that a job can be given.
type GPU struct {
	Vendor Vendor `json:"vendor"`
	// Index is the number that the vendor's tool gives the device; MIG slices share their parent's.
	Index int `json:"index"`
	// ID is NVIDIA's UUID or AMD's PCI address.
	ID                string  `json:"id"`
	Name              string  `json:"name"`
	MemoryGB          float64 `json:"memory_gb"`
	ComputeCapability string  `json:"compute_capability,omitempty"`
	RenderNode        string  `json:"render_node,omitempty"`
	MIG               bool    `json:"mig,omitempty"`
	UnifiedMemory     bool    `json:"unified_memory,omitempty"`
	// Bus is the device's PCI address, in the kernel's spelling. It is empty where the tool gave none.
	Bus string `json:"bus,omitempty"`
	// Parent is the UUID of the device that a MIG slice is cut from.
	Parent string `json:"parent,omitempty"`
	// Unidentified marks a device that has not answered since its host joined. It is taken to be like the
	// others, and its ID is only a label.
	Unidentified bool `json:"unidentified,omitempty"`
	// ROCr is nil unless the kernel said how AMD's runtime knows the device.
	ROCr *ROCrDevice `json:"rocr,omitempty"`
}

// ROCrDevice is an AMD GPU as ROCR_VISIBLE_DEVICES names it. Its order is not always amd-smi's.
type ROCrDevice struct {
	Index int    `json:"index"`
	UUID  string `json:"uuid,omitempty"`
}

// Missing is something that a host lacks.
type Missing struct {
	Name string `json:"name"`
	// Detail says what will not work, and how to mend it.
	Detail string `json:"detail"`
	// Required means that no job can run without it.
	Required bool `json:"required,omitempty"`
}
