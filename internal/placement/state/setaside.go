package state

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth-run/berth/internal/placement"
)

// setAside is something that is not to be used for a while.
type setAside struct {
	Name  string `json:"name"`
	Until int64  `json:"until"`
}

// setAsides are sorted by name.
type setAsides []setAside

func (a setAsides) find(name string) (int, bool) {
	return slices.BinarySearchFunc(a, name, func(e setAside, name string) int { return cmp.Compare(e.Name, name) })
}

// set also drops what has run out, which keeps the list short.
func (a *setAsides) set(name string, until, now time.Time) {
	*a = slices.DeleteFunc(*a, func(e setAside) bool { return e.Name == name || e.Until <= now.UnixMicro() })
	if until.After(now) {
		i, _ := a.find(name)
		*a = slices.Insert(*a, i, setAside{Name: name, Until: until.UnixMicro()})
	}
}

// until is when a name may be used again, and whether that is still to come.
func (a setAsides) until(name string, now int64) (int64, bool) {
	if i, found := a.find(name); found && a[i].Until > now {
		return a[i].Until, true
	}
	return 0, false
}

// SetHostAside keeps new leases off a host until a time. A time that has passed lifts that.
func (s *State) SetHostAside(id string, until, now time.Time) { s.hostsAside.set(id, until, now) }

// SetOfferAside keeps an offer from being rented until a time.
func (s *State) SetOfferAside(offerKey string, until, now time.Time) {
	s.offersAside.set(offerKey, until, now)
}

// SetRentingAside keeps a request from renting until a time. It may still use existing machines, but
// those that were rented for it as a gang are given back.
func (s *State) SetRentingAside(key placement.Key, until, now time.Time) {
	s.rentingAside.set(key.String(), until, now)
}

// OffersAside lists the keys of the offers that are set aside, so that a short list can leave them out.
func (s *State) OffersAside(now time.Time) []string {
	var keys []string
	for _, a := range s.offersAside {
		if a.Until > now.UnixMicro() {
			keys = append(keys, a.Name)
		}
	}
	return keys
}

// HostAside is when a host may be used again, in Unix microseconds, and whether that is still to come.
func (s *State) HostAside(id string, now int64) (int64, bool) { return s.hostsAside.until(id, now) }

// OfferAside is HostAside for an offer.
func (s *State) OfferAside(key string, now int64) (int64, bool) { return s.offersAside.until(key, now) }

// RentingAside is HostAside for a request's renting.
func (s *State) RentingAside(key placement.Key, now int64) (int64, bool) {
	if len(s.rentingAside) == 0 { // spares most calls the making of a name
		return 0, false
	}
	return s.rentingAside.until(key.String(), now)
}
