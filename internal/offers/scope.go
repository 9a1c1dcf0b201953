package offers

import (
	"cmp"
	"errors"
	"path"
	"strings"

	"github.com/berth-run/berth/activities/backend"
)

// Market is how a machine is paid for, as an offer's key spells it.
type Market string

// The markets.
const (
	OnDemand Market = "on-demand"
	Spot     Market = "spot"
)

// MarketOf is the market that an offer is in.
func MarketOf(o backend.Offer) Market {
	if o.Spot {
		return Spot
	}
	return OnDemand
}

// Scope is the part of a backend's offers that a refusal concerns. Its zero value is the whole account.
type Scope struct {
	Region string
	// Family is a pattern of instance types, as for path.Match.
	Family string
	Market Market
}

type scopedError struct {
	error
	scope Scope
}

func (e scopedError) Unwrap() error { return e.error }

// Refuse marks the error of a create as one that every offer in the scope would get.
func (s Scope) Refuse(err error) error { return scopedError{err, s} }

// SetAside returns the pattern, for Covers, of the offers that would fail as this one did. Histories hold it.
func SetAside(offer backend.Offer, err error) string {
	scoped, stated := errors.AsType[scopedError](err)
	scope := scoped.scope
	switch kind := backend.KindOf(err); {
	case stated, kind == backend.Auth:
	case kind == backend.Quota:
		scope.Region = offer.Region
	default:
		return offer.Key()
	}
	switch scope {
	case Scope{}:
		return offer.Backend + "/"
	case Scope{Region: scope.Region}:
		return offer.Backend + "/" + scope.Region + "/"
	}
	return strings.Join([]string{offer.Backend, cmp.Or(scope.Region, "*"), "*", cmp.Or(scope.Family, "*"), cmp.Or(string(scope.Market), "*")}, "/")
}

// Covers reports whether a pattern from SetAside includes the offer with that key.
func Covers(pattern, key string) bool {
	matched, _ := path.Match(pattern, key) // an exact key need not be a valid pattern
	return matched || strings.HasPrefix(key, pattern)
}
