package planner

import (
	"slices"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/state"
)

// A disk belongs to one lease, or to the first request that is on its way to having one. A request is served only where its
// disks are free, so one that waits for a disk neither rents, preempts nor reserves.

type diskKey struct{ project, name string }

// diskOwners has the taken disks.
type diskOwners map[diskKey]placement.Key

// TakenDisk is a disk that a request needs, and who has it.
type TakenDisk struct {
	Name string
	By   placement.Key
}

// disks is worked out on first use, which comes before the pass has served anyone who has a disk.
func (p *Pass) disks() diskOwners {
	if p.diskOwners == nil {
		p.diskOwners = diskOwners{}
		for l := range p.State.EachLease {
			if len(l.Request.Shape.Volumes) == 0 {
				continue
			}
			for _, n := range l.Nodes { // any, since some of a gang's machines may be gone
				if h := p.State.HostEntry(n.Host); h != nil {
					p.diskOwners.take(&l.Request, h.Location())
					break
				}
			}
		}
	}
	return p.diskOwners
}

func (d diskOwners) take(r *placement.Request, at placement.Location) {
	for _, name := range r.Shape.DisksAt(at) {
		d[diskKey{r.Shape.Project, name}] = r.Key
	}
}

// takeDisks keeps the disks that go with a request's candidates from those behind it.
func (p *Pass) takeDisks(e *state.Entry, chosen Assignment) {
	if len(e.Shape.Volumes) > 0 {
		p.disks().take(&e.Request, chosen[0].Host.Location())
	}
}

// ReturnDisks undoes takeDisks, so that a request is not told that it waits for itself.
func (p *Pass) ReturnDisks(e *state.Entry, chosen Assignment) {
	for _, name := range e.Shape.DisksAt(chosen[0].Host.Location()) {
		delete(p.diskOwners, diskKey{e.Shape.Project, name})
	}
}

// lacksDiskAt reports whether someone else has a disk that the shape needs at a location.
func (v *ShapeView) lacksDiskAt(at placement.Location) bool {
	return len(v.disks) > 0 && slices.ContainsFunc(v.DisksAt(at), func(name string) bool {
		_, taken := v.disks[diskKey{v.Project, name}]
		return taken
	})
}

// lacksDiskEverywhere reports whether nothing but the end of another run can help the shape.
func (v *ShapeView) lacksDiskEverywhere() bool {
	return len(v.Volumes) > 0 && !slices.ContainsFunc(v.Volumes, func(s placement.VolumeSite) bool { return !v.lacksDiskAt(s.Location) })
}

// TakenDisks lists those of the shape's disks that others have.
func (v *ShapeView) TakenDisks() (taken []TakenDisk) {
	for _, name := range v.Disks() {
		if by, found := v.disks[diskKey{v.Project, name}]; found {
			taken = append(taken, TakenDisk{Name: name, By: by})
		}
	}
	return taken
}
