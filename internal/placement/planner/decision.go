package planner

import (
	"slices"
	"strconv"
	"time"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/state"
)

// Sequence gives new leases and machines their IDs, each higher than the one before.
type Sequence struct {
	Last int64
	// MachinePrefix keeps the machines of different sequences apart.
	MachinePrefix string
}

func (s *Sequence) next() int64 {
	s.Last++
	return s.Last
}

// Decision is what the plan changes in the State, and at the time, that it was made for. It gives each lease and machine an ID, and each
// machine the lowest free number in its fleet.
func (p *Plan) Decision(s *state.State, now time.Time, ids *Sequence) placement.Decision {
	d := placement.Decision{At: now, Evictions: p.Evict, Retirements: p.Retire}
	for _, l := range p.Leases {
		grant := placement.Grant{Key: l.Request.Key, Lease: ids.next(), Nodes: l.Nodes}
		if l.Request.NewPoints() > 0 {
			grant.Point = placement.PointID(l.Request.Key.Run, grant.Lease)
		}
		d.Grants = append(d.Grants, grant)
	}
	for _, denied := range p.Denied {
		d.Denials = append(d.Denials, placement.Denial{Key: denied.Request.Key, Seq: denied.Request.Seq, Message: denied.Message})
	}
	for _, hold := range p.Holds {
		// A sweep may preempt for many points at once, and any of them may take any of the room.
		if request, _ := s.Request(hold.For); hold.Kind == HoldPreemption && request.NewPoints() == 0 && !slices.Equal(s.Nominated(hold.For), hold.Hosts) {
			d.Nominations = append(d.Nominations, placement.Nomination{Key: hold.For, Hosts: hold.Hosts})
		}
	}
	if len(p.Rentals) > 0 {
		d.Rentals = nameMachines(p.Rentals, s.Hosts(), ids)
	}
	return d
}

func nameMachines(rentals []placement.Rental, existing []placement.Host, ids *Sequence) []placement.Rental {
	type number struct {
		fleet string
		index int
	}
	taken := map[number]bool{}
	for _, h := range existing {
		taken[number{h.Fleet, h.Index}] = true
	}
	var named []placement.Rental
	for _, rental := range rentals {
		rental.Quotes = slices.Clone(rental.Quotes)
		for i := range rental.Quotes {
			h := &rental.Quotes[i].Host
			free := number{fleet: h.Fleet}
			for taken[free] {
				free.index++
			}
			taken[free] = true
			_, plain := placement.SplitFleet(h.Fleet)
			h.ID, h.Index, h.Name = ids.MachinePrefix+strconv.FormatInt(ids.next(), 16), free.index, plain+"-"+strconv.Itoa(free.index)
		}
		named = append(named, rental)
	}
	return named
}
