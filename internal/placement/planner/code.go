package planner

// Code sorts the reasons for which a request waits. Clients should expect new ones.
type Code string

// The codes.
const (
	// CodeStarting has room now.
	CodeStarting Code = "starting"
	// CodePreempting waits for evicted runs to stop.
	CodePreempting Code = "preempting"
	// CodeProvisioning waits for machines to boot.
	CodeProvisioning Code = "provisioning"
	// CodeNeverFits would not fit even if all hosts were idle, and cannot rent.
	CodeNeverFits Code = "never_fits"
	// CodeFragmented has enough free in total, but not on enough hosts.
	CodeFragmented Code = "fragmented"
	// CodeBusy waits for other runs to end.
	CodeBusy Code = "busy"
	// CodePortInUse would fit but for a port that another run has.
	CodePortInUse Code = "port_in_use"
	// CodeVolumeInUse needs a disk that another run has.
	CodeVolumeInUse Code = "volume_in_use"
	// CodeReserved would fit but for room that is held for a run ahead of it.
	CodeReserved Code = "reserved"
	// CodeBudget would draw on a budget that is spent.
	CodeBudget Code = "budget"
	// CodeQuota is over max_gpus_per_user, or its project's gpus.
	CodeQuota Code = "quota"
	// CodeMaxRunning waits for one of its sweep's points to end.
	CodeMaxRunning Code = "max_running"
	// CodeUnavailable needs hosts that are unreachable, draining, unhealthy, about to close or set aside.
	CodeUnavailable Code = "unavailable"
	// CodeQuoting waits for the backends to list their offers.
	CodeQuoting Code = "searching"
	// CodeNoOffers fits no host, and finds nothing to rent.
	CodeNoOffers Code = "no_offers"
	// CodeFleetLimit could rent but for nodes.max or max_hourly_spend.
	CodeFleetLimit Code = "fleet_limit"
	// CodeRentAfter fits no host, and has yet to wait out rent_after.
	CodeRentAfter Code = "rent_after"
	// CodeBackoff waits to rent again after a rental failed.
	CodeBackoff Code = "backoff"
)
