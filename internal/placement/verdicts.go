package placement

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth-run/berth/spec"
)

func quotaVerdict(c *cursor, f *fleetView) verdict {
	limit := "fleet " + f.Name + " allows each user " + count(f.MaxGPUsPerUser, "GPU") + " (max_gpus_per_user)"
	if c.shape.gpus > f.MaxGPUsPerUser || f.usage[c.user] == 0 {
		return verdict{code: CodeQuota, summary: "It alone would have more GPUs than it may: " + limit + ".",
			advice: "Ask for fewer GPUs, or have an admin raise the cap."}
	}
	return verdict{code: CodeQuota, summary: "Its user has " + count(f.usage[c.user], "GPU") + " in use or held, and " + limit + ".",
		advice: "It starts when enough of that user's runs end, and blocks nobody meanwhile."}
}

func fragmentedVerdict(v *shapeView) verdict {
	if v.nodes == 1 {
		return verdict{code: CodeFragmented, summary: "Enough is free in total, but not on one host."}
	}
	return verdict{code: CodeFragmented,
		summary: "Enough is free in total, but it needs room on " + count(v.nodes, "host") + " at once, and fewer have it.",
		advice:  "More nodes with fewer GPUs each may fit sooner."}
}

// rentalVerdict says why a shape does not rent. It is empty for one that never could.
func (p *pass) rentalVerdict(v *shapeView, why renting) verdict {
	switch why {
	case rentTooSoon:
		return verdict{code: CodeRentAfter, summary: "It waits " + duration(v.RentAfter) + " for existing machines before it rents (rent_after)."}
	case rentSetAside:
		return verdict{code: CodeBackoff, summary: "Its last rental fell short, so it waits a while before it rents again."}
	case rentQuoting, rentOffersTaken:
		return verdict{code: CodeQuoting, summary: "Berth is asking the backends for offers."}
	case rentNoOffers:
		return noOffersVerdict(v)
	case rentAtLimit, rentNoRoom:
		var limits []string
		for _, f := range v.rentIn {
			limits = append(limits, f.describeLimits())
		}
		return verdict{code: CodeFleetLimit, summary: "Renting for it would pass a limit: " + strings.Join(limits, "; ") + ".",
			advice: "It rents when machines are given back, or when an admin raises the limit."}
	}
	return verdict{}
}

// noOffersVerdict also names the kinds of machine that the shape could not start on, whatever their hardware.
func noOffersVerdict(v *shapeView) verdict {
	summary := "No backend has an available offer that suits it"
	if v.nodes > 1 {
		summary = "No backend offers " + count(v.nodes, "machine") + " that suit it in one zone"
	}
	advice := "See berth offer, and loosen its resources, regions, spot_policy or max_price."
	if why := v.misfitWhereverRented(&Host{Rented: true, Docker: true}); why != fits {
		summary, advice = summary+"; a virtual machine "+why.describeRuntime(v.Shape), why.advice()
	}
	if why := v.misfitWhereverRented(&Host{Rented: true, Container: true}); why != fits {
		summary += "; what RunPod or Vast.ai offers " + why.describeRuntime(v.Shape)
	}
	return verdict{code: CodeNoOffers, summary: summary + ".", advice: advice}
}

// misfitWhereverRented is why the shape could start on such a machine in none of the fleets that it may rent in.
func (v *shapeView) misfitWhereverRented(machine *Host) (why misfit) {
	for _, f := range v.rentIn {
		if _, why = modeOn(v.Shape, machine, &f.Fleet); why == fits {
			break
		}
	}
	return why
}

func (f *fleetView) describeLimits() string {
	var parts []string
	if f.Cloud.Max != Unlimited {
		parts = append(parts, "has "+strconv.Itoa(f.all.machines)+" of "+count(f.Cloud.Max, "machine")+" (nodes)")
	}
	if f.Cloud.MaxHourlySpend > 0 {
		parts = append(parts, "spends "+dollars(f.all.spend)+" of "+dollars(f.Cloud.MaxHourlySpend)+" an hour (max_hourly_spend)")
	}
	if parts == nil {
		return "fleet " + f.Name + " has nothing to offer it"
	}
	return "fleet " + f.Name + " " + strings.Join(parts, " and ")
}

func (p *pass) neverFitsVerdict(v *shapeView) verdict {
	summary, advice := p.whyNoFleet(v)
	if summary == "" {
		summary, advice = p.whyNoHosts(v)
	}
	return verdict{code: CodeNeverFits, summary: summary, advice: sentences(advice, p.whyNoRenting(v))}
}

func (p *pass) whyNoFleet(v *shapeView) (summary, advice string) {
	if len(v.fleets) > 0 {
		return "", ""
	}
	var reasons []misfit
	for _, f := range p.fleets {
		reasons = append(reasons, fleetMisfit(v.Shape, &f.Fleet, len(p.fleets) == 1))
	}
	switch {
	case len(p.fleets) == 0:
		return "The project has no fleet.", "Apply one with berth apply."
	case slices.Contains(reasons, notCluster):
		return "It has " + count(v.nodes, "node") + ", and no fleet that it may use is a cluster.", "Set placement: cluster on a fleet whose hosts reach each other."
	case slices.Contains(reasons, localAdminsOnly):
		return "The only fleet that it could use is the local one, which takes only server admins' runs.", "Have an admin apply a fleet."
	}
	return "No fleet is named " + strings.Join(v.Fleets, " or ") + ".", "See berth fleet for the names."
}

// whyNoHosts gives the reason of the host that came nearest to fitting.
func (p *pass) whyNoHosts(v *shapeView) (summary, advice string) {
	var nearest *hostView
	var reason misfit
	var group *Group
	suitable := 0
	for _, f := range v.fleets {
		for _, s := range f.sites {
			here := 0
			for _, h := range s.hosts {
				if h.retired || h.planned {
					continue
				}
				g, why := v.misfitOn(h)
				if why == fits {
					here++
				} else if nearest == nil || why.nearness() > reason.nearness() || why == reason && h.GPUs > nearest.GPUs {
					nearest, reason, group = h, why, g
				}
			}
			suitable = max(suitable, here)
		}
	}
	switch {
	case suitable >= v.nodes:
		return "No fleet has hosts for all of its groups, even if all were idle.", "Ask for less, or add hosts."
	case suitable > 0:
		return "It needs " + count(v.nodes, "host") + " in one cluster, and the most that suit it is " + strconv.Itoa(suitable) + ".", "Ask for fewer nodes, or add hosts."
	case nearest == nil:
		return "The fleets that it may use have no hosts.", ""
	case reason == hostNotNamed:
		return "No host is among its instances.", "See berth fleet for the names."
	}
	return "No host suits it, even if all were idle: " + nearest.Name + " " + reason.describe(v.Shape, group, nearest.Host) + ".", reason.advice()
}

// misfitOn is why a host suits none of the shape's groups, with the group that it came nearest to.
func (v *shapeView) misfitOn(h *hostView) (*Group, misfit) {
	group, reason := v.GroupOf(0), fleetNotNamed
	for g := range v.Groups {
		_, why := fit(v.Shape, &v.Groups[g], h.Host, &h.site.fleet.Fleet)
		if why == fits {
			return &v.Groups[g], fits
		}
		if why.nearness() > reason.nearness() {
			group, reason = &v.Groups[g], why
		}
	}
	return group, reason
}

func (p *pass) whyNoRenting(v *shapeView) string {
	i := slices.IndexFunc(v.fleets, func(f *fleetView) bool { return f.Cloud != nil })
	switch {
	case i < 0, len(v.Instances) > 0:
		return ""
	case v.ReuseOnly:
		return "It may not rent, because of creation_policy: reuse."
	case v.RentAfter == Forever:
		return "It may not rent, because rent_after is off."
	case v.fleets[i].Cloud.Max < v.nodes:
		return "Fleet " + v.fleets[i].Name + " may rent only " + count(v.fleets[i].Cloud.Max, "machine") + "."
	}
	return "Fleet " + v.fleets[i].Name + " " + hostAccessText + "."
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}

func dollars(amount float64) string { return "$" + strconv.FormatFloat(amount, 'f', 2, 64) }

// duration is as a configuration would write it, to the second.
func duration(d time.Duration) string { return spec.Duration(d.Round(time.Second)).String() }
