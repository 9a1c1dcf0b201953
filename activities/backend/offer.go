package backend

import "strings"

// Offer is a machine that a backend could rent.
type Offer struct {
	// Backend is the backend's name in server.yml. Berth fills it in.
	Backend string `json:"backend,omitempty"`
	Region  string `json:"region"`
	// Zone is set when the offer is tied to one availability zone.
	Zone string `json:"zone,omitempty"`
	// Zones are those that sell it, when Zone is empty. Where the zone matters, Berth sets Zone to one of them.
	Zones        []string `json:"zones,omitempty"`
	InstanceType string   `json:"instance_type"`

	// Arch is "x86" or "arm". Empty means x86.
	Arch string `json:"arch,omitempty"`
	// CPUs and MemoryGB are zero where the provider does not list them. Create then gets the least that will do.
	CPUs     int     `json:"cpus,omitempty"`
	MemoryGB float64 `json:"memory_gb,omitempty"`
	// DiskGB is the disk's size. Where MaxDiskGB is set, Berth chooses it.
	DiskGB    float64 `json:"disk_gb,omitempty"`
	MaxDiskGB float64 `json:"max_disk_gb,omitempty"`

	GPUCount int `json:"gpu_count,omitempty"`
	// GPUVendor is "nvidia", "amd" or "intel". Berth infers it from GPUName when empty.
	GPUVendor string `json:"gpu_vendor,omitempty"`
	GPUName   string `json:"gpu_name,omitempty"`
	// GPUMemoryGB is the memory of each GPU.
	GPUMemoryGB float64 `json:"gpu_memory_gb,omitempty"`
	// ComputeCapability is NVIDIA's, such as 8.9. Berth knows it for common GPUs.
	ComputeCapability float64 `json:"compute_capability,omitempty"`

	// Price is dollars an hour for the whole machine, with a disk of DiskGB.
	Price float64 `json:"price"`
	// DiskPrice is dollars an hour for each further GB of disk.
	DiskPrice float64 `json:"disk_price,omitempty"`
	Spot      bool    `json:"spot,omitempty"`
	// Available is false for an offer that is known to be sold out.
	Available bool `json:"available"`

	// Container means that the run's image is the machine, so Docker, privileges and host mounts are out.
	Container bool `json:"container,omitempty"`
	// Cluster means that machines of this region and zone can share a private network.
	Cluster bool `json:"cluster,omitempty"`
	// Marketplace means that the offer is one third party's machine: it can be rented once, and is
	// ranked by offer_order.
	Marketplace bool `json:"marketplace,omitempty"`
	// HostID names the third party's machine, which outlasts its offers. Berth records how quickly each starts.
	HostID string `json:"host_id,omitempty"`

	// Reliability runs from 0 to 1. It and the figures below are zero where unknown.
	Reliability float64 `json:"reliability,omitempty"`
	// Score is the provider's own rating. Higher is better.
	Score        float64 `json:"score,omitempty"`
	DownloadMbps float64 `json:"download_mbps,omitempty"`
	// CUDA is the newest version that the driver supports, such as "12.8".
	CUDA string `json:"cuda,omitempty"`
	// MaxCUDA is set where hosts differ. Berth may raise CUDA up to it, and Create must honour that.
	MaxCUDA string `json:"max_cuda,omitempty"`
}

// Key identifies an offer across searches, whatever becomes of its price and stock.
func (o Offer) Key() string {
	market := "on-demand"
	if o.Spot {
		market = "spot"
	}
	return strings.Join([]string{o.Backend, o.Region, o.Zone, o.InstanceType, market}, "/")
}
