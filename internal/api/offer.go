package api

// OfferState is how a search for offers went. Clients should expect new ones.
type OfferState string

// The states of a search. After the first three, some backend's offers are missing or old, and those of others may be listed.
const (
	// OffersListed means that every backend answered, and some offer matches.
	OffersListed OfferState = "listed"
	// OffersEmpty means that every backend answered, and no offer matches.
	OffersEmpty OfferState = "empty"
	// OffersNoBackend means that the project has no backend to ask.
	OffersNoBackend OfferState = "no_backend"
	// OffersLoading means that a backend has yet to answer.
	OffersLoading OfferState = "loading"
	// OffersThrottled means that a provider's rate limit holds the search back.
	OffersThrottled OfferState = "throttled"
	// OffersFailed means that a backend could not be reached, or broke.
	OffersFailed OfferState = "failed"
	// OffersRefused means that a backend turned the search down, as it does for a wrong key.
	OffersRefused OfferState = "refused"
)

// Explanation says what the state means for a search that lists no offer.
func (s OfferState) Explanation() string {
	switch s {
	case OffersNoBackend:
		return "The project has no backend to rent from. The server's admin adds one in server.yml."
	case OffersLoading:
		return "A backend has yet to answer, so there may be offers in a moment."
	case OffersThrottled:
		return "A provider's rate limit or daily quota holds the search back, so there may be offers later."
	case OffersFailed:
		return "A backend could not be asked, so its offers are unknown."
	case OffersRefused:
		return "A backend refused the search, so its offers are unknown. The server's admin can look into it with berthd check-backends."
	}
	return "No offer matches."
}

// Offer is a machine that a backend could rent.
type Offer struct {
	Backend      string   `json:"backend"`
	Region       string   `json:"region"`
	Zone         string   `json:"zone,omitempty"`
	InstanceType string   `json:"instance_type"`
	Fleet        string   `json:"fleet,omitempty"`
	CPUs         int      `json:"cpus"`
	MemoryGB     float64  `json:"memory"`
	GPUName      string   `json:"gpu_name"`
	GPUCount     int      `json:"gpu_count"`
	GPUMemoryGB  float64  `json:"gpu_memory"`
	Price        float64  `json:"price"`
	Spot         bool     `json:"spot"`
	Available    bool     `json:"available"`
	Reliability  *float64 `json:"reliability,omitempty"`
	DownloadMbps *float64 `json:"download_mbps,omitempty"`
	CUDA         string   `json:"cuda,omitempty"`
	// UsualStartSeconds is how long such a machine has lately taken from its create to being ready.
	UsualStartSeconds *float64 `json:"usual_start_seconds,omitempty"`
}
