package brokerage

import (
	"context"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/wire"
)

// FindOffersFor is FindOffers for any broker. Each project rents from its own backends, so for a pool it answers only the
// first wants, up to one of another project. The broker then asks for the rest.
func (a Activities) FindOffersFor(ctx context.Context, search wire.OfferSearch) (wire.FoundOffers, error) {
	if wire.PoolOf(search.Project) == "" || len(search.Wants) == 0 {
		return a.FindOffers(ctx, search)
	}
	project, _ := placement.SplitFleet(search.Wants[0].Fleets[0])
	own := search
	own.Project, own.Fleets, own.Wants = project, placement.FleetsOf(project, search.Fleets), nil
	for _, want := range search.Wants {
		if owner, _ := placement.SplitFleet(want.Fleets[0]); owner != project {
			break
		}
		if want.Shape != nil {
			want.Shape = want.Shape.InProject(project)
		}
		for i, name := range want.Fleets {
			_, want.Fleets[i] = placement.SplitFleet(name)
		}
		own.Wants = append(own.Wants, want)
	}
	found, err := a.FindOffers(ctx, own)
	for i, quote := range found.Quotes {
		found.Quotes[i] = quote.InPool(project)
	}
	return found, err
}
