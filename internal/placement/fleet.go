package placement

import (
	"time"

	"github.com/berth-run/berth/spec"
)

// Fleet is a set of hosts and the rules for using them.
type Fleet struct {
	Name string `json:"name"`
	// Version is that of its row in SQL, so that the broker can ignore a late message.
	Version int64 `json:"version,omitempty"`
	// Local marks the server's own machine. It takes only server admins' runs, and only when they name
	// it or there is no other fleet.
	Local bool `json:"local,omitempty"`
	// Cluster means that its hosts reach each other, so that it takes gangs.
	Cluster bool `json:"cluster,omitempty"`

	// ReserveAfter is how long a run waits before it reserves hosts. Zero is off.
	ReserveAfter time.Duration `json:"reserve_after,omitempty"`
	Preemption   bool          `json:"preemption,omitempty"`
	// MaxGPUsPerUser is zero for no cap.
	MaxGPUsPerUser int `json:"max_gpus_per_user,omitempty"`
	// Borrowing makes that cap a guarantee, which preemptible runs may pass.
	Borrowing bool `json:"borrowing,omitempty"`

	// NoHostAccess is allow_host_access: false.
	NoHostAccess bool   `json:"no_host_access,omitempty"`
	DefaultImage string `json:"default_image,omitempty"`

	// Cloud is nil for a fleet of the team's own hosts.
	Cloud *Cloud `json:"cloud,omitempty"`
}

// Unlimited stands for no upper bound on a count.
const Unlimited = 1<<31 - 1

// Cloud is what a fleet may rent.
type Cloud struct {
	Min int `json:"min,omitempty"`
	// Target is how many machines the fleet starts with. It then shrinks to Min as they idle.
	Target int `json:"target,omitempty"`
	// Max may be Unlimited.
	Max int `json:"max"`
	// IdleDuration may be Forever.
	IdleDuration time.Duration `json:"idle_duration"`
	// MaxHourlySpend is in dollars, and zero for no cap.
	MaxHourlySpend float64 `json:"max_hourly_spend,omitempty"`
	// Blocks is a count or AutoBlocks.
	Blocks int `json:"blocks"`
	// Shape is what the fleet rents for itself, to reach Min and Target. It holds the fleet's own
	// resources, selectors and offer policy.
	Shape *Shape `json:"shape"`
}

// FleetOf is a fleet's configuration as the planner sees it. The caller sets Version and Local.
func FleetOf(f *spec.Fleet) Fleet {
	fleet := Fleet{
		Name:           f.Name,
		Cluster:        f.Placement == spec.PlacementCluster,
		Preemption:     f.Preemption,
		MaxGPUsPerUser: f.MaxGPUsPerUser,
		Borrowing:      f.Borrowing,
		NoHostAccess:   !f.AllowHostAccessOrDefault(),
		DefaultImage:   f.DefaultImage,
	}
	if wait := f.ReserveAfterOrDefault(); !wait.IsOff() {
		fleet.ReserveAfter = max(wait.Std(), time.Nanosecond) // Zero would mean off.
	}
	if f.Nodes == nil {
		return fleet
	}
	own := &Shape{
		Groups: []Group{{Nodes: 1, Resources: f.Resources}}, Fleets: []string{f.Name},
		Selector: f.CloudSelector, Offers: f.OfferPolicy, IdleDuration: Forever, ForFleet: true,
	}
	own.Selector.Tags = nil
	fleet.Cloud = &Cloud{
		Min: f.Nodes.Min, Target: f.Nodes.TargetOrDefault(), Max: Unlimited,
		IdleDuration:   durationOf(f.IdleDurationOrDefault()),
		MaxHourlySpend: f.MaxHourlySpend,
		Blocks:         int(f.BlocksOrDefault()),
		Shape:          own,
	}
	if f.Nodes.Max != nil {
		fleet.Cloud.Max = min(*f.Nodes.Max, Unlimited)
	}
	return fleet
}
