package spec

import "cmp"

// CloudSelector narrows the machines that a run or fleet may have. An empty list allows all. Histories hold it.
type CloudSelector struct {
	Backends          []string          `json:"backends,omitempty"` // in lower case
	Regions           []string          `json:"regions,omitempty"`
	AvailabilityZones []string          `json:"availability_zones,omitempty"`
	InstanceTypes     []string          `json:"instance_types,omitempty"`
	SpotPolicy        SpotPolicy        `json:"spot_policy,omitempty"`
	MaxPrice          float64           `json:"max_price,omitempty"` // dollars an hour; 0 is no cap
	Tags              map[string]string `json:"tags,omitempty"`
}

// SpotPolicy says whether to rent machines that the provider may take back. Histories hold it.
type SpotPolicy string

// The values of spot_policy. Unset means SpotOnDemand.
const (
	SpotOnly     SpotPolicy = "spot"
	SpotOnDemand SpotPolicy = "on-demand"
	SpotAuto     SpotPolicy = "auto"
)

// Allows reports whether a machine that is, or is not, spot may be rented.
func (p SpotPolicy) Allows(spot bool) bool { return p == SpotAuto || spot == (p == SpotOnly) }

// OfferOrder says how a marketplace's offers are sorted. Histories hold it.
type OfferOrder string

// The values of offer_order. Unset everywhere means OrderRecommended.
const (
	OrderRecommended OfferOrder = "recommended"
	OrderPrice       OfferOrder = "price"
	OrderScore       OfferOrder = "score"
)

// OfferPolicy orders and filters offers. It stands on a run, a fleet or a backend. Histories hold it.
type OfferPolicy struct {
	OfferOrder      OfferOrder `json:"offer_order,omitempty"`
	MinReliability  *float64   `json:"min_reliability,omitempty"`
	MinScore        float64    `json:"min_score,omitempty"`
	MinDownloadMbps float64    `json:"min_download_mbps,omitempty"`
	MinCUDA         float64    `json:"min_cuda,omitempty"`
	// What OrderRecommended takes for a dependable offer.
	DependableReliability  *float64 `json:"dependable_reliability,omitempty"`
	DependableDownloadMbps *float64 `json:"dependable_download_mbps,omitempty"`
	// Read these through For.
	BackendOptions []BackendOptions `json:"backend_options,omitempty"`
}

// BackendOptions is an OfferPolicy for one backend alone. Histories hold it.
type BackendOptions struct {
	Type string `json:"type"`
	OfferPolicy
}

// For returns the policy for one backend: that backend's options take the place of the general keys.
func (p OfferPolicy) For(backend string) OfferPolicy {
	options := p.BackendOptions
	p.BackendOptions = nil
	for _, o := range options {
		if o.Type == backend {
			p.OfferOrder = cmp.Or(o.OfferOrder, p.OfferOrder)
			p.MinReliability = cmp.Or(o.MinReliability, p.MinReliability)
			p.MinScore = cmp.Or(o.MinScore, p.MinScore)
			p.MinDownloadMbps = cmp.Or(o.MinDownloadMbps, p.MinDownloadMbps)
			p.MinCUDA = cmp.Or(o.MinCUDA, p.MinCUDA)
			p.DependableReliability = cmp.Or(o.DependableReliability, p.DependableReliability)
			p.DependableDownloadMbps = cmp.Or(o.DependableDownloadMbps, p.DependableDownloadMbps)
		}
	}
	return p
}
