package vastai

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/cloud/rest"
	"github.com/berth-run/berth/internal/gpu"
)

const (
	// searchLimit is high because there is no second page, and Berth's order is not Vast.ai's.
	searchLimit   = 3000
	minDiskGB     = 8
	hoursPerMonth = 720
	// minContract leaves out hosts that are about to be withdrawn, in seconds.
	minContract = 24 * 60 * 60
)

// gpuNames are Vast.ai's spellings of the GPUs that are asked for most.
var gpuNames = []string{
	"A10", "A40", "A100 PCIE", "A100 SXM4", "B200", "H100 NVL", "H100 PCIE", "H100 SXM", "H200", "H200 NVL", "L4", "L40", "L40S",
	"RTX 3090", "RTX 4090", "RTX 5090", "RTX 6000Ada", "RTX A4000", "RTX A5000", "RTX A6000", "Tesla T4", "Tesla V100",
}

type is struct {
	Eq bool `json:"eq"`
}

type between struct {
	Gte int `json:"gte,omitempty"`
	Lte int `json:"lte,omitempty"`
}

type among struct {
	In []string `json:"in"`
}

type numbered struct {
	Eq json.Number `json:"eq"`
}

type searchRequest struct {
	ID               numbered    `json:"id,omitzero"`
	Type             string      `json:"type"`
	Rentable         is          `json:"rentable"`
	Rented           is          `json:"rented"`
	Verified         is          `json:"verified"`
	Datacenter       is          `json:"datacenter,omitzero"`
	GPUs             between     `json:"num_gpus,omitzero"`
	GPUName          among       `json:"gpu_name,omitzero"`
	DirectPorts      between     `json:"direct_port_count"`
	Duration         between     `json:"duration"`
	AllocatedStorage int         `json:"allocated_storage"`
	Order            [][2]string `json:"order"`
	Limit            int         `json:"limit"`
}

type ask struct {
	ID            int64       `json:"id"`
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

// newSearch is for verified hosts with a port that Berth can reach.
func newSearch(spot bool) searchRequest {
	search := searchRequest{
		Type: "on-demand", Rentable: is{true}, Verified: is{true}, DirectPorts: between{Gte: 1}, Duration: between{Gte: minContract},
		AllocatedStorage: minDiskGB, Order: [][2]string{{"score", "desc"}}, Limit: searchLimit,
	}
	if spot {
		search.Type = "bid"
	}
	return search
}

func (b *Backend) asks(ctx context.Context, search searchRequest) ([]ask, error) {
	reply, err := rest.Do[struct{ Offers []ask }](ctx, b.api,
		rest.Call{Method: http.MethodPost, Path: "/api/v0/bundles/", Body: search, Limits: b.search})
	if err == nil && reply.Offers == nil {
		err = backend.Errorf(backend.Transient, "the reply to a search has no list of offers")
	}
	return reply.Offers, err
}

// Offers searches the marketplace.
func (b *Backend) Offers(ctx context.Context, query backend.Query) ([]backend.Offer, error) {
	search := newSearch(query.Spot)
	search.Datacenter, search.GPUs, search.GPUName = is{b.datacenterOnly}, between{query.MinGPUs, query.MaxGPUs}, among{spellings(query.GPUNames)}
	asks, err := b.asks(ctx, search)
	if err != nil {
		return nil, err
	}
	var offers []backend.Offer
	for _, a := range asks {
		if a.usable() {
			offers = append(offers, a.offer(query.Spot))
		}
	}
	return offers, nil
}

// SearchesByName reports whether a search can be narrowed to those GPUs. If not, it lists every GPU.
func SearchesByName(names []string) bool { return len(spellings(names)) > 0 }

// spellings returns nothing, which searches every GPU, unless it knows how to spell all of names.
func spellings(names []string) []string {
	var spelt []string
	for _, name := range names {
		matches := slices.DeleteFunc(slices.Clone(gpuNames), func(s string) bool { return !strings.EqualFold(gpu.Name(s), name) })
		if len(matches) == 0 {
			return nil
		}
		spelt = append(spelt, matches...)
	}
	return spelt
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
	if a.Cores > a.OwnCores {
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
