package vastai

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/gpu"
)

const (
	minDiskGB     = 8
	hoursPerMonth = 720
	// maxGBPerCore is more memory for each core than GPU hosts have.
	maxGBPerCore = 16
)

type ask struct {
	ID            int64       `json:"id"`
	MachineID     int64       `json:"machine_id"`
	GPUName       string      `json:"gpu_name"`
	GPUs          int         `json:"num_gpus"`
	GPURAM        float64     `json:"gpu_ram"`
	Cores         float64     `json:"cpu_cores"`
	OwnCores      float64     `json:"cpu_cores_effective"`
	RAM           float64     `json:"cpu_ram"`
	Arch          string      `json:"cpu_arch"`
	Disk          float64     `json:"disk_space"`
	StorageCost   float64     `json:"storage_cost"`
	Price         float64     `json:"dph_base"`
	MinBid        float64     `json:"min_bid"`
	Reliability   float64     `json:"reliability"`
	Reliability2  float64     `json:"reliability2"`
	Score         float64     `json:"score"`
	Download      float64     `json:"inet_down"`
	CUDA          json.Number `json:"cuda_max_good"`
	ComputeCap    float64     `json:"compute_cap"`
	Geolocation   string      `json:"geolocation"`
	Rented        bool        `json:"rented"`
	Rentable      *bool       `json:"rentable"`
	DirectPorts   *int        `json:"direct_port_count"`
	SecondsToLive *float64    `json:"duration"`
}

// usable repeats the search's conditions, which Vast.ai does not always apply.
func (a ask) usable() bool {
	return !a.Rented && (a.Rentable == nil || *a.Rentable) && (a.DirectPorts == nil || *a.DirectPorts > 0) &&
		(a.SecondsToLive == nil || *a.SecondsToLive >= minContract) && a.Disk >= minDiskGB && a.OwnCores >= 1 && a.RAM > 0 && a.Price > 0
}

func (a ask) offer(spot bool) backend.Offer {
	price, diskPrice, memory := a.Price, a.StorageCost/hoursPerMonth, a.RAM/1024
	if spot {
		price = cmp.Or(a.MinBid, a.Price)
	}
	// Most clients find cpu_ram to be the offer's share, and some the whole host's. Only the latter could be this much.
	if a.Cores > a.OwnCores && memory > maxGBPerCore*a.OwnCores {
		memory *= a.OwnCores / a.Cores
	}
	offer := backend.Offer{
		Region: region(a.Geolocation), InstanceType: strconv.FormatInt(a.ID, 10),
		Arch: "x86", CPUs: int(a.OwnCores), MemoryGB: math.Round(memory*10) / 10, DiskGB: minDiskGB, MaxDiskGB: math.Floor(a.Disk),
		GPUCount: a.GPUs, GPUVendor: gpu.Vendor(a.GPUName), GPUName: gpu.Name(a.GPUName), GPUMemoryGB: gpu.MemoryGB(a.GPURAM),
		ComputeCapability: a.ComputeCap / 100,
		Price:             price + minDiskGB*diskPrice, DiskPrice: diskPrice, Spot: spot,
		Available: true, Container: true, Marketplace: true,
		Reliability: cmp.Or(a.Reliability2, a.Reliability), Score: a.Score, DownloadMbps: a.Download, CUDA: a.CUDA.String(),
	}
	if a.MachineID != 0 {
		offer.HostID = strconv.FormatInt(a.MachineID, 10)
	}
	if strings.HasPrefix(a.Arch, "arm") || a.Arch == "aarch64" {
		offer.Arch = "arm"
	}
	return offer
}

// region turns "New York, US" into "us-newyork", as dstack does.
func region(geolocation string) string {
	parts := strings.Split(strings.ToLower(strings.ReplaceAll(geolocation, " ", "")), ",")
	slices.Reverse(parts)
	return cmp.Or(strings.Trim(strings.Join(parts, "-"), "-"), "unknown")
}
