package runpod

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/cloud/rest"
	"github.com/berth-run/berth/internal/gpu"
)

// cloud is one of RunPod's two pools.
type cloud string

const (
	secureCloud    cloud = "SECURE"
	communityCloud cloud = "COMMUNITY"

	// communityRegion stands for Community Cloud, where a data centre cannot be chosen.
	communityRegion = "community"
	// anyRegion is for a GPU that the catalogue lists without data centres.
	anyRegion = "any"

	minDiskGB = 5
	// maxDiskGB is Berth's own bound: the catalogue gives none.
	maxDiskGB = 4096
)

type perCloud struct{ Secure, Community float64 }

func (p perCloud) of(c cloud) float64 {
	if c == secureCloud {
		return p.Secure
	}
	return p.Community
}

type stock string

func (s stock) some() bool { return s != "" && s != "NONE" }

type gpuType struct {
	ID           string
	Manufacturer string
	Memory       float64
	Secure       bool
	Community    bool
	Price        perCloud
	MaxCount     perCloud
	Availability stock
	DataCenters  []struct {
		ID           string
		Availability stock
	}
	CUDAVersions []struct {
		Version   string
		Available bool
	}
}

// Offers reads the catalogue, once for each GPU count and pool, because its stock depends on both.
func (b *Backend) Offers(ctx context.Context, query backend.Query) ([]backend.Offer, error) {
	if query.Spot {
		return nil, nil
	}
	clouds := []cloud{secureCloud}
	if b.community {
		clouds = append(clouds, communityCloud)
	}
	var offers []backend.Offer
	for _, pool := range clouds {
		for _, count := range counts(query) {
			reply, err := rest.Do[struct{ GPUs []gpuType }](ctx, b.api, rest.Call{
				Method: http.MethodGet, Path: "/catalog/gpus", Limits: b.limits,
				Query: url.Values{"include": {"AVAILABILITY"}, "product": {"POD"}, "count": {strconv.Itoa(count)}, "cloud": {string(pool)}},
			})
			if err == nil && reply.GPUs == nil {
				err = backend.Errorf(backend.Transient, "the catalogue has no list of GPUs")
			}
			if err != nil {
				return offers, err
			}
			for _, listed := range reply.GPUs {
				offers = append(offers, listed.offers(pool, count)...)
			}
		}
	}
	return offers, nil
}

// counts are the least that will do and the powers of two above it.
func counts(query backend.Query) []int {
	wanted := []int{max(query.MinGPUs, 1)}
	for count := 2; count <= 8; count *= 2 {
		if count > wanted[0] && (query.MaxGPUs == 0 || count <= query.MaxGPUs) {
			wanted = append(wanted, count)
		}
	}
	return wanted
}

func (g gpuType) offers(pool cloud, count int) []backend.Offer {
	sold := g.Secure && pool == secureCloud || g.Community && pool == communityCloud
	if !sold || g.Price.of(pool) <= 0 || float64(count) > g.MaxCount.of(pool) {
		return nil
	}
	offer := backend.Offer{
		Region: anyRegion, InstanceType: instanceType(g.ID, count), Arch: "x86", DiskGB: minDiskGB, MaxDiskGB: maxDiskGB,
		GPUCount: count, GPUVendor: gpu.Vendor(g.Manufacturer + " " + g.ID), GPUName: gpu.Name(g.ID), GPUMemoryGB: g.Memory,
		Price: g.Price.of(pool) * float64(count), Available: g.Availability.some(), Container: true,
	}
	offer.CUDA, offer.MaxCUDA = g.cudaRange()
	if pool == communityCloud {
		offer.Region = communityRegion
	}
	if pool == communityCloud || len(g.DataCenters) == 0 {
		return []backend.Offer{offer}
	}
	var offers []backend.Offer
	for _, center := range g.DataCenters {
		offer.Region, offer.Available = center.ID, center.Availability.some()
		offers = append(offers, offer)
	}
	return offers
}

// cudaRange spans the hosts in stock, on any of which a pod may land.
func (g gpuType) cudaRange() (oldest, newest string) {
	var versions []string
	for _, v := range g.CUDAVersions {
		if v.Available {
			versions = append(versions, v.Version)
		}
	}
	if len(versions) == 0 {
		return "", ""
	}
	return slices.MinFunc(versions, gpu.CompareVersions), slices.MaxFunc(versions, gpu.CompareVersions)
}

// instanceType puts the count before RunPod's ID for the GPU, as in "2x NVIDIA L40S", so that offers of
// different sizes have different keys.
func instanceType(gpuID string, count int) string { return strconv.Itoa(count) + "x " + gpuID }
