package vastai

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/cloud/rest"
	"github.com/berth-run/berth/internal/offers"
	"github.com/berth-run/berth/spec"
)

const (
	// searchLimit is low because each row that is returned counts against the daily quota.
	searchLimit = 24
	// minContract leaves out hosts that are about to be withdrawn, in seconds.
	minContract = 24 * 60 * 60
	// sizeSlack allows for the rounding by which 81,559 MiB are sold as 80 GB.
	sizeSlack = 0.1
)

type is[T bool | string] struct {
	Eq T `json:"eq"`
}

type between struct {
	Gte float64 `json:"gte,omitempty"`
	Lte float64 `json:"lte,omitempty"`
}

type among[T string | uint64] struct {
	In []T `json:"in"`
}

type searchRequest struct {
	// Numbers filter by ask_contract_id because id, which the spec lists, matches nothing.
	Numbers          among[uint64] `json:"ask_contract_id,omitzero"`
	Type             string        `json:"type"`
	Rentable         is[bool]      `json:"rentable"`
	Rented           is[bool]      `json:"rented"`
	Verified         is[bool]      `json:"verified"`
	Datacenter       is[bool]      `json:"datacenter,omitzero"`
	GPUs             between       `json:"num_gpus,omitzero"`
	GPUName          among[string] `json:"gpu_name,omitzero"`
	GPURAM           between       `json:"gpu_ram,omitzero"`
	TotalGPURAM      between       `json:"gpu_total_ram,omitzero"`
	ComputeCap       between       `json:"compute_cap,omitzero"`
	CUDA             between       `json:"cuda_max_good,omitzero"`
	Arch             is[string]    `json:"cpu_arch,omitzero"`
	Cores            between       `json:"cpu_cores_effective,omitzero"`
	RAM              between       `json:"cpu_ram,omitzero"`
	Disk             between       `json:"disk_space,omitzero"`
	Price            between       `json:"dph_total,omitzero"`
	Bid              between       `json:"min_bid,omitzero"`
	Reliability      between       `json:"reliability,omitzero"`
	Download         between       `json:"inet_down,omitzero"`
	Countries        among[string] `json:"geolocation,omitzero"`
	DirectPorts      between       `json:"direct_port_count"`
	Duration         between       `json:"duration"`
	AllocatedStorage float64       `json:"allocated_storage"`
	Order            [][2]string   `json:"order"`
	Limit            int           `json:"limit"`
}

// newSearch is for the cheapest verified hosts with a port that Berth can reach.
func newSearch(spot bool) searchRequest {
	search := searchRequest{
		Type: "on-demand", Rentable: is[bool]{true}, Verified: is[bool]{true}, DirectPorts: between{Gte: 1}, Duration: between{Gte: minContract},
		AllocatedStorage: minDiskGB, Order: [][2]string{{"dph_total", "asc"}}, Limit: searchLimit,
	}
	if spot {
		search.Type, search.Order = "bid", [][2]string{{"min_bid", "asc"}}
	}
	return search
}

func (b *Backend) searchFor(query offers.Query) searchRequest {
	const leastMiB, mostMiB = 1024 * (1 - sizeSlack), 1024 * (1 + sizeSlack)
	s, l := newSearch(query.Spot), query.Limits
	s.Datacenter.Eq, s.GPUs, s.GPUName.In = b.datacenterOnly, between{float64(query.MinGPUs), float64(query.MaxGPUs)}, spellings(query.GPUNames)
	s.GPURAM, s.TotalGPURAM.Gte = between{l.GPUMemoryGB * leastMiB, l.MaxGPUMemoryGB * mostMiB}, l.TotalGPUMemoryGB*leastMiB
	s.ComputeCap.Gte, s.CUDA.Gte = float64(int(l.ComputeCapability*100)), l.CUDA
	s.Arch.Eq = map[spec.Arch]string{spec.ArchX86: "amd64", spec.ArchARM: "arm64"}[l.Arch]
	s.Cores.Gte, s.RAM.Gte, s.Disk.Gte, s.AllocatedStorage = float64(l.CPUs), max(l.MemoryGB-0.05, 0)*1024, l.DiskGB, max(l.DiskGB, minDiskGB)
	s.Reliability.Gte, s.Download.Gte = l.Reliability, l.DownloadMbps
	if query.Spot {
		s.Bid.Lte = l.MaxPrice
	} else {
		s.Price.Lte = l.MaxPrice
	}
	for _, name := range l.InstanceTypes {
		if number, err := strconv.ParseUint(name, 10, 64); err == nil {
			s.Numbers.In = append(s.Numbers.In, number)
		}
	}
	for _, name := range l.Regions {
		country, _, _ := strings.Cut(name, "-")
		s.Countries.In = append(s.Countries.In, strings.ToUpper(country))
	}
	return s
}

// SearchGap is the pause between searches that the rate limit sustains.
func (b *Backend) SearchGap() time.Duration {
	return time.Duration(float64(time.Second) / float64(b.search[0].Limit()))
}

// Listing is what a search found.
type Listing struct {
	Offers []backend.Offer
	// Rows is what it cost.
	Rows int
	// Partial means that more offers match than are listed.
	Partial bool
}

// Search lists the cheapest offers that match and, if there are more, those that the query's order puts first.
func (b *Backend) Search(ctx context.Context, query offers.Query) (Listing, error) {
	search := b.searchFor(query)
	asks, partial, err := b.asks(ctx, search)
	if partial && query.Limits.Order != spec.OrderPrice {
		if least := query.Limits.Dependable; query.Limits.Order == spec.OrderScore {
			search.Order = [][2]string{{"score", "desc"}}
		} else {
			search.Reliability.Gte, search.Download.Gte = max(search.Reliability.Gte, least.Reliability), max(search.Download.Gte, least.DownloadMbps)
		}
		var best []ask
		best, _, err = b.asks(ctx, search)
		asks = append(asks, best...)
	}
	listing := Listing{Rows: len(asks), Partial: partial}
	for i, a := range asks {
		if a.usable() && !slices.ContainsFunc(asks[:i], func(earlier ask) bool { return earlier.ID == a.ID }) {
			listing.Offers = append(listing.Offers, a.offer(query.Spot))
		}
	}
	return listing, err
}

// Offers is Search without limits.
func (b *Backend) Offers(ctx context.Context, query backend.Query) ([]backend.Offer, error) {
	listing, err := b.Search(ctx, offers.Query{Query: query, Limits: offers.NoLimits()})
	return listing.Offers, err
}

func (b *Backend) asks(ctx context.Context, search searchRequest) (asks []ask, partial bool, err error) {
	if err := b.Quota.check(); err != nil {
		return nil, false, err
	}
	var header http.Header
	reply, err := rest.Do[struct {
		Offers    []ask
		Truncated bool
	}](ctx, b.api, rest.Call{Method: http.MethodPost, Path: "/api/v0/bundles/", Body: search, Limits: b.search, ReplyHeader: &header})
	b.Quota.record(header, len(reply.Offers))
	if body, ok := rest.Failure(err, http.StatusTooManyRequests); ok && backend.KindOf(err) == backend.Quota {
		var refusal struct {
			Seconds float64 `json:"retry_after"`
		}
		_ = json.Unmarshal(body, &refusal) // without a figure, the wait is until midnight
		return nil, false, b.Quota.refused(time.Duration(refusal.Seconds*float64(time.Second)), err)
	}
	if err == nil && reply.Offers == nil {
		err = backend.Errorf(backend.Transient, "the reply to a search has no list of offers")
	}
	if err != nil {
		return nil, false, err
	}
	return reply.Offers, reply.Truncated || len(reply.Offers) >= search.Limit, nil
}
