package planner

import (
	"slices"

	"github.com/berth-run/berth/internal/launch"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/fit"
)

// Candidate is a host that suits a node of one group, and what the node would take of it.
type Candidate struct {
	Host *HostView
	// Hosts that are alike have one Share between them, which keeps the lists of candidates small.
	*fit.Share
	Bar Bar
	// avoided means that the request would rather have any other host.
	avoided bool
	// rented is its host's, kept here because the planner's inner loop reads it.
	rented   bool
	hasImage bool
	// tiedUp is how many GPUs the node's blocks have, whether it uses them or not.
	tiedUp int32
	// evictions are the ways to make room there, once asked for. The second prefers victims that are gangs.
	evictions [2]*eviction
}

// CandidateOn is what a node of a group would take of a host, and whether the host suits it at all.
func CandidateOn(shape *placement.Shape, group *placement.Group, h *HostView) (Candidate, bool) {
	taken, why := fit.Node(shape, group, h.Host, &h.Site.Fleet.Fleet)
	return Candidate{
		Host: h, Share: &taken, Bar: barOn(shape, h, &taken), avoided: shape.Avoid != "" && shape.Avoid == h.ID,
		rented: h.Rented, tiedUp: int32(taken.Blocks * h.GPUsPerBlock()),
	}, why == fit.None
}

// TiedUp is how many GPUs the node's blocks have, which is what limits and fair share count.
func (s *Candidate) TiedUp() int { return int(s.tiedUp) }

// HasImage reports whether its host need not pull the run's image.
func (s *Candidate) HasImage() bool { return s.hasImage }

// Assignment has a candidate for each rank of a request. A rank that has none yet is nil.
type Assignment []*Candidate

// TiedUp is how many GPUs its nodes' blocks have together.
func (a Assignment) TiedUp() int {
	gpus := 0
	for _, s := range a {
		if s != nil {
			gpus += s.TiedUp()
		}
	}
	return gpus
}

// CandidateSet is the candidates of each group at one site.
type CandidateSet [][]Candidate

// candidateCache finds candidates only when they are first asked for, and remembers how many of a site's hosts it
// has looked at, since a pass adds hosts as it rents.
type candidateCache struct {
	bySite []CandidateSet
	seen   []int
}

// hostFilter reports whether a candidate of so many blocks on a host is worth keeping.
type hostFilter func(h *HostView, blocks int) bool

func (all *candidateCache) at(shape *placement.Shape, s *Site, worthTrying hostFilter) CandidateSet {
	for len(all.bySite) <= s.id {
		all.bySite, all.seen = append(all.bySite, nil), append(all.seen, 0)
	}
	if all.bySite[s.id] == nil {
		all.bySite[s.id] = make(CandidateSet, len(shape.Groups))
	}
	groups, unseen := all.bySite[s.id], s.Hosts[all.seen[s.id]:]
	for g := range groups {
		groups[g] = appendCandidates(groups[g], shape, &shape.Groups[g], unseen, worthTrying)
	}
	all.seen[s.id] = len(s.Hosts)
	return groups
}

func appendCandidates(suitable []Candidate, shape *placement.Shape, group *placement.Group, hosts []*HostView, worthTrying hostFilter) []Candidate {
	var found Candidate
	var known, suits bool
	var image placement.ImageKey
	if len(hosts) > 0 {
		image = launch.KeyOfImage(&shape.Runtime, &hosts[0].Site.Fleet.Fleet)
	}
	namesHosts := shape.NamesHosts()
	for i, h := range hosts {
		known = known && h.likePrevious && !namesHosts
		if !worthTrying(h, 1) {
			continue
		}
		if !known {
			found, suits = CandidateOn(shape, group, h)
			known = true
		}
		if suits && worthTrying(h, found.Blocks) {
			if len(suitable) == cap(suitable) && len(suitable) >= i/2 && i > 8 {
				suitable = slices.Grow(suitable, len(hosts)-i) // Most hosts suit it, so grow just once.
			}
			found.Host, found.hasImage = h, image != 0 && h.HasImage(image)
			suitable = append(suitable, found)
		}
	}
	return suitable
}
