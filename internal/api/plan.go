package api

import "github.com/berth-run/berth/spec"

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
	// Owner is the user whose active run has the configuration's name.
	Owner string `json:"owner,omitempty"`
	// Refusal says why the server would not take the run or fleet as it is. Instances and Why are then left out.
	Refusal string `json:"refusal,omitempty"`
	// Changes describes an update or a conflict, a line each.
	Changes []string `json:"changes,omitempty"`
	// Defaults has the keys that the project's policy fills in for a run, each in its canonical form.
	Defaults spec.Defaults `json:"defaults,omitempty"`
	// Instances names the existing machines on which a run would start at once.
	Instances []string `json:"instances,omitempty"`
	// Why is set when a run would not start at once on existing machines.
	Why *Why `json:"why,omitempty"`
	// Offers are machines that could be rented, in the order in which they would be tried.
	Offers      []Offer `json:"offers"`
	TotalOffers int     `json:"total_offers"`
	// OfferState tells a list of offers that is whole from one that is not, and Warnings name each backend that is missing.
	// It is left out of a plan in which nothing could be rented.
	OfferState OfferState `json:"offer_state,omitempty"`
	// Cheapest is set when the cheapest offer is not among Offers.
	Cheapest *Offer   `json:"cheapest,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}
