package placement

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/berth-run/berth/spec"
)

// Location is where a volume or a rented machine is. A volume without a zone serves its whole region.
type Location struct {
	Backend string `json:"backend"`
	Region  string `json:"region"`
	Zone    string `json:"zone,omitempty"`
}

// Serves reports whether a volume here can be mounted by a machine there.
func (l Location) Serves(machine Location) bool {
	return l.Backend == machine.Backend && strings.EqualFold(l.Region, machine.Region) && (l.Zone == "" || l.Zone == machine.Zone)
}

// String is such as "aws eu-west-1a".
func (l Location) String() string { return l.Backend + " " + cmp.Or(l.Zone, l.Region) }

// Location is zero for one of the team's own hosts.
func (h *Host) Location() Location {
	if !h.Rented {
		return Location{}
	}
	return Location{Backend: h.Backend, Region: h.Region, Zone: h.Zone}
}

// Volume is a named volume that is ready for use.
type Volume struct {
	Location
	ID, Name string
	// Disk means that one lease has it at a time. Otherwise it is a network volume, which machines are rented with.
	Disk bool
}

// Volumes are a project's, by name.
type Volumes map[string]Volume

// Pick is the first of a mount's alternatives that serves a location.
func (all Volumes) Pick(names []string, at Location) (Volume, bool) {
	for _, name := range names {
		if v, found := all[name]; found && v.Serves(at) {
			return v, true
		}
	}
	return Volume{}, false
}

// NetworkMount is the network volume that a container is rented with, and keeps for its life.
type NetworkMount struct {
	// ID is Berth's, since a name can be used again.
	ID   string `json:"id"`
	Name string `json:"name"`
	Path string `json:"path"`
}

// VolumeSite is a location at which every node of a run has all of its named volumes.
type VolumeSite struct {
	Location
	// Disks are the names of those that all its nodes take together.
	Disks   []string     `json:"disks,omitempty"`
	Network NetworkMount `json:"network,omitzero"`
}

// SitesFor lists where a run could have its named volumes. The error says why there is no such place.
func (all Volumes) SitesFor(run *spec.Run) (sites []VolumeSite, err error) {
	mounts := run.NamedMounts()
	if len(mounts) == 0 {
		return nil, nil
	}
	for _, name := range mounts[0].Name.For(0) {
		lead, found := all[name]
		if !found || slices.ContainsFunc(sites, func(s VolumeSite) bool { return s.Location == lead.Location }) {
			continue
		}
		if site, why := all.siteAt(lead, mounts, run.NodeCount()); why == nil {
			sites = append(sites, site)
		} else if err == nil {
			err = why
		}
	}
	if len(sites) > 0 {
		return sites, nil
	}
	return nil, cmp.Or(err, errors.New("there is no volume "+strings.Join(mounts[0].Name.For(0), " or ")))
}

func (all Volumes) siteAt(lead Volume, mounts []spec.Volume, nodes int) (VolumeSite, error) {
	site := VolumeSite{Location: lead.Location}
	for _, mount := range mounts {
		for rank := range nodes {
			names := mount.Name.For(rank)
			v, found := all.Pick(names, site.Location)
			network := NetworkMount{ID: v.ID, Name: v.Name, Path: mount.Path}
			switch {
			case !found:
				return site, errors.New("a run's volumes must be in one place, and " + lead.Name + " is in " + lead.String() + ", where " + strings.Join(names, " or ") + " is not")
			case v.Disk && slices.Contains(site.Disks, v.Name):
				return site, errors.New("volume " + v.Name + " is a disk, which one node mounts at one path: give each node its own, named like " + v.Name + "-${{ dstack.node_rank }}")
			case v.Disk:
				site.Disks = append(site.Disks, v.Name)
			case site.Network != NetworkMount{} && site.Network != network:
				return site, errors.New("a run on " + v.Backend + " mounts one volume, and this one has " + site.Network.Name + " and " + v.Name)
			default:
				site.Network = network
			}
		}
	}
	return site, nil
}

// VolumesAt is the shape's site that serves a location, or nil.
func (s *Shape) VolumesAt(at Location) *VolumeSite {
	for i := range s.Volumes {
		if s.Volumes[i].Serves(at) {
			return &s.Volumes[i]
		}
	}
	return nil
}

// DisksAt names the disks that it would take at a location.
func (s *Shape) DisksAt(at Location) []string {
	if site := s.VolumesAt(at); site != nil {
		return site.Disks
	}
	return nil
}

// Disks names those that it could take anywhere.
func (s *Shape) Disks() (names []string) {
	for i := range s.Volumes {
		names = append(names, s.Volumes[i].Disks...)
	}
	return names
}

// VolumePlaces is such as "aws eu-west-1a or runpod EU-RO-1".
func (s *Shape) VolumePlaces() string {
	places := make([]string, len(s.Volumes))
	for i := range s.Volumes {
		places[i] = s.Volumes[i].String()
	}
	return strings.Join(places, " or ")
}
