package explain

import (
	"slices"
	"strconv"
	"strings"

	"github.com/berth-run/berth/internal/launch"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/phrase"
	"github.com/berth-run/berth/internal/placement/planner"
)

// verdict is a diagnosis in words.
type verdict struct {
	// summary is one sentence, and advice says what to change.
	summary, advice string
}

// Summary is the planner's Wording.
func Summary(p *planner.Pass, c *planner.Cursor, d planner.Diagnosis) string {
	return verdictOf(p, c, d).summary
}

// Denial words the failure of a run that has no room and will not wait. Missing names the backends that did not list their offers.
func Denial(p *planner.Pass, c *planner.Cursor, d planner.Diagnosis, missing string) string {
	v := verdictOf(p, c, d)
	if missing != "" {
		if d.Code == planner.CodeNoOffers {
			v.summary = "It needs a rented machine, and none could be found."
		}
		v.summary += " Some offers are missing: " + missing + "."
	}
	if !waitingHelps(c, d) {
		return sentences(v.summary, v.advice)
	}
	return sentences(v.summary, howToWait)
}

const howToWait = "To wait in the queue instead, add `retry: no-capacity` or pass --retry=no-capacity."

// waitingHelps is false for a run that could not start even if every other ended.
func waitingHelps(c *planner.Cursor, d planner.Diagnosis) bool {
	if d.Code == planner.CodeQuota {
		return !aloneOverLimit(c, d.Limited)
	}
	return d.Code != planner.CodeNeverFits
}

func verdictOf(p *planner.Pass, c *planner.Cursor, d planner.Diagnosis) verdict {
	rental := rentalVerdict(c.Shape, d.RentBarrier)
	switch d.Code {
	case planner.CodeReserved:
		return verdict{summary: "The room that it needs is held for a run ahead of it.",
			advice: "Raise its priority, or give it a max_duration that ends before that run is due to start."}.and(rental)
	case planner.CodeProvisioning:
		return verdict{summary: "It is waiting for a host that is being set up."}
	case planner.CodeQuota:
		return quotaVerdict(c, d.Limited)
	case planner.CodeBudget:
		return budgetVerdict(tightestUsage(c, d.Limited).Budget)
	case planner.CodeFragmented:
		return fragmentedVerdict(c.Shape).and(rental)
	case planner.CodePortInUse:
		return portVerdict(c.Shape).and(rental)
	case planner.CodeVolumeInUse:
		return volumeVerdict(c.Shape).and(rental)
	case planner.CodeBusy:
		return verdict{summary: "The hosts that suit it are busy."}.and(rental)
	case planner.CodeUnavailable:
		return verdict{summary: "It needs hosts that are unreachable, draining, unhealthy, about to close or set aside after a failure.",
			advice: "See berth fleet for their state."}
	case planner.CodeNeverFits:
		return neverFitsVerdict(p.FleetsOf(c.Owner.Project), c.Shape)
	}
	return rental
}

// and adds why renting does not help either.
func (v verdict) and(rental verdict) verdict {
	v.advice = sentences(v.advice, rental.summary, rental.advice)
	return v
}

func sentences(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), " ")
}

func fragmentedVerdict(v *planner.ShapeView) verdict {
	if v.NodeCount == 1 {
		return verdict{summary: "Enough is free in total, but not on one host."}
	}
	return verdict{summary: "Enough is free in total, but it needs room on " + phrase.Count(v.NodeCount, "host") + " at once, and fewer have it.",
		advice: "More nodes with fewer GPUs each may fit sooner."}
}

// portVerdict names the ports that are in the way on hosts that suit the shape.
func portVerdict(v *planner.ShapeView) verdict {
	var ports []string
	for _, f := range v.AllowedFleets {
		for _, site := range f.Sites {
			for _, suitable := range v.Candidates(site) {
				for i := range suitable {
					if port := suitable[i].Host.BoundPort(suitable[i].Ports); port != 0 && !slices.Contains(ports, strconv.Itoa(port)) {
						ports = append(ports, strconv.Itoa(port))
					}
				}
			}
		}
	}
	const shown = 4
	return verdict{summary: "There is room for it, but another run has port " + strings.Join(ports[:min(len(ports), shown)], " or ") + " there.",
		advice: "Choose another port. A service that listens on $BERTH_PORT is given a free one."}
}

// rentalVerdict says why a shape does not rent. It is empty for one that never could.
func rentalVerdict(v *planner.ShapeView, why planner.RentBarrier) verdict {
	switch why {
	case planner.RentTooSoon:
		return verdict{summary: "It waits " + phrase.Duration(v.RentAfter) + " for existing machines before it rents (rent_after)."}
	case planner.RentSetAside:
		return verdict{summary: "Its last rental fell short, so it waits a while before it rents again."}
	case planner.RentQuoting, planner.RentOffersTaken:
		return verdict{summary: "Berth is asking the backends for offers."}
	case planner.RentNoOffers:
		return noOffersVerdict(v)
	case planner.RentAtLimit, planner.RentNoRoom:
		var limits []string
		for _, f := range v.RentIn {
			limits = append(limits, describeLimits(f))
		}
		return verdict{summary: "Renting for it would pass a limit: " + strings.Join(limits, "; ") + ".",
			advice: "It rents when machines are given back, or when an admin raises the limit."}
	}
	return verdict{}
}

// noOffersVerdict also names the kinds of machine that the shape could not start on, whatever their hardware.
func noOffersVerdict(v *planner.ShapeView) verdict {
	summary := "No backend has an available offer that suits it"
	if v.NodeCount > 1 {
		summary = "No backend offers " + phrase.Count(v.NodeCount, "machine") + " that suit it in one zone"
	}
	if len(v.Volumes) > 0 {
		summary += " in " + v.VolumePlaces() + ", where its volumes are"
	}
	advice := "See berth offer, and loosen its resources, regions, spot_policy or max_price."
	if why := misfitWhereverRented(v, &placement.Host{Rented: true, Docker: true}); why != launch.NoObstacle {
		summary, advice = summary+"; a virtual machine "+why.Describe(v.Shape), why.Advice()
	}
	if why := misfitWhereverRented(v, &placement.Host{Rented: true, Container: true}); why != launch.NoObstacle {
		summary += "; what RunPod or Vast.ai offers " + why.Describe(v.Shape)
	}
	return verdict{summary: summary + ".", advice: advice}
}

// misfitWhereverRented is why the shape could start on such a machine in none of the fleets that it may rent in.
func misfitWhereverRented(v *planner.ShapeView, machine *placement.Host) (why launch.Obstacle) {
	for _, f := range v.RentIn {
		if _, why = launch.ModeOn(v.Shape, machine, &f.Fleet); why == launch.NoObstacle {
			break
		}
	}
	return why
}

func describeLimits(f *planner.FleetView) string {
	var parts []string
	if f.Cloud.Max != placement.Unlimited {
		parts = append(parts, "has "+strconv.Itoa(f.Rented.Machines)+" of "+phrase.Count(f.Cloud.Max, "machine")+" (nodes)")
	}
	if f.Cloud.MaxHourlySpend > 0 {
		parts = append(parts, "spends "+phrase.Dollars(f.Rented.Spend)+" of "+phrase.Dollars(f.Cloud.MaxHourlySpend)+" an hour (max_hourly_spend)")
	}
	if parts == nil {
		return "fleet " + f.Name + " has nothing to offer it"
	}
	return "fleet " + f.Name + " " + strings.Join(parts, " and ")
}
