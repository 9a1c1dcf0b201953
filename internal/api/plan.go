package api

// PlanAction is what applying a configuration would do.
type PlanAction string

// The actions of a plan. ActionConflict means that an active run of that name must be stopped first.
const (
	ActionCreate    PlanAction = "create"
	ActionUpdate    PlanAction = "update"
	ActionUnchanged PlanAction = "unchanged"
	ActionConflict  PlanAction = "conflict"
)

// Plan is what would happen if a configuration were applied now.
type Plan struct {
	Action PlanAction `json:"action"`
	// Changes describes an update or a conflict, a line each.
	Changes []string `json:"changes,omitempty"`
	// Instances names the existing machines on which a run would start at once.
	Instances []string `json:"instances,omitempty"`
	// Why is set when a run would not start at once on existing machines.
	Why *Why `json:"why,omitempty"`
	// Offers are machines that could be rented, in the order in which they would be tried.
	Offers      []Offer `json:"offers"`
	TotalOffers int     `json:"total_offers"`
	// Cheapest is set when the cheapest offer is not among Offers.
	Cheapest *Offer   `json:"cheapest,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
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
}
