package explain

import (
	"slices"
	"strconv"
	"strings"

	"github.com/berth-run/berth/internal/launch"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/fit"
	"github.com/berth-run/berth/internal/placement/phrase"
	"github.com/berth-run/berth/internal/placement/planner"
)

func neverFitsVerdict(known []*planner.FleetView, v *planner.ShapeView) verdict {
	summary, advice := whyNoFleet(known, v)
	if summary == "" {
		summary, advice = whyNoVolumes(v)
	}
	if summary == "" {
		summary, advice = whyNoHosts(v)
	}
	return verdict{summary: summary, advice: sentences(advice, whyNoRenting(v))}
}

func whyNoFleet(known []*planner.FleetView, v *planner.ShapeView) (summary, advice string) {
	if len(v.AllowedFleets) > 0 {
		return "", ""
	}
	var reasons []fit.Misfit
	for _, f := range known {
		reasons = append(reasons, fit.Fleet(v.Shape, &f.Fleet, len(known) == 1))
	}
	switch {
	case len(known) == 0:
		return "The project has no fleet.", "Apply one with berth apply."
	case slices.Contains(reasons, fit.NotCluster):
		return "It has " + phrase.Count(v.NodeCount, "node") + ", and no fleet that it may use is a cluster.", "Set placement: cluster on a fleet whose hosts reach each other."
	case slices.Contains(reasons, fit.LocalAdminsOnly):
		return "The only fleet that it could use is the local one, which takes only server admins' runs.", "Have an admin apply a fleet."
	}
	return "No fleet is named " + strings.Join(v.Fleets, " or ") + ".", "See berth fleet for the names."
}

// whyNoHosts gives the reason of the host that came nearest to fitting.
func whyNoHosts(v *planner.ShapeView) (summary, advice string) {
	var nearest *planner.HostView
	var reason fit.Misfit
	var group *placement.Group
	suitable := 0
	for _, f := range v.AllowedFleets {
		for _, s := range f.Sites {
			here := 0
			for _, h := range s.Hosts {
				if h.Retired || h.Planned {
					continue
				}
				g, why := misfitOn(v, h)
				if why == fit.None {
					here++
				} else if nearest == nil || why > reason || why == reason && h.GPUs > nearest.GPUs {
					nearest, reason, group = h, why, g
				}
			}
			suitable = max(suitable, here)
		}
	}
	switch {
	case suitable >= v.NodeCount:
		return "No fleet has hosts for all of its groups, even if all were idle.", "Ask for less, or add hosts."
	case suitable > 0:
		return "It needs " + phrase.Count(v.NodeCount, "host") + " in one cluster, and the most that suit it is " + strconv.Itoa(suitable) + ".", "Ask for fewer nodes, or add hosts."
	case nearest == nil:
		return "The fleets that it may use have no hosts.", ""
	case reason == fit.HostNotNamed:
		return "No host is among its instances.", "See berth fleet for the names."
	}
	return "No host suits it, even if all were idle: " + nearest.Name + " " + reason.Describe(v.Shape, group, nearest.Host) + ".", reason.Advice()
}

// misfitOn is why a host suits none of the shape's groups, with the group that it came nearest to.
func misfitOn(v *planner.ShapeView, h *planner.HostView) (*placement.Group, fit.Misfit) {
	group, reason := v.GroupOf(0), fit.FleetNotNamed
	for g := range v.Groups {
		_, why := fit.Node(v.Shape, &v.Groups[g], h.Host, &h.Site.Fleet.Fleet)
		if why == fit.None {
			return &v.Groups[g], fit.None
		}
		if why > reason {
			group, reason = &v.Groups[g], why
		}
	}
	return group, reason
}

func whyNoRenting(v *planner.ShapeView) string {
	i := slices.IndexFunc(v.AllowedFleets, func(f *planner.FleetView) bool { return f.Cloud != nil })
	switch {
	case i < 0, len(v.Instances) > 0, v.Runtime.NamedVolumes && len(v.Volumes) == 0:
		return ""
	case v.ReuseOnly:
		return "It may not rent, because of creation_policy: reuse."
	case v.RentAfter == placement.Forever:
		return "It may not rent, because rent_after is off."
	case v.AllowedFleets[i].Cloud.Max < v.NodeCount:
		return "Fleet " + v.AllowedFleets[i].Name + " may rent only " + phrase.Count(v.AllowedFleets[i].Cloud.Max, "machine") + "."
	}
	return "Fleet " + v.AllowedFleets[i].Name + " " + launch.HostAccessText + "."
}
