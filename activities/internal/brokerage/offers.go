package brokerage

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/berth-run/berth/internal/offers"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/wire"
)

// quotesKept is how many offers of each fleet a broker keeps for a shape, besides those cheaper than all of them.
const quotesKept = 8

// FindOffers quotes each shape. A backend that fails has no offers until the next search.
func (a Activities) FindOffers(ctx context.Context, search wire.OfferSearch) ([]wire.Quoted, error) {
	quoted := make([]wire.Quoted, len(search.Wants))
	var all sync.WaitGroup
	for i, want := range search.Wants {
		all.Go(func() {
			fleets := slices.DeleteFunc(slices.Clone(search.Fleets), func(f placement.Fleet) bool { return !slices.Contains(want.Fleets, f.Name) })
			found := a.Market.Find(ctx, search.Project, want.Shape, fleets)
			for _, warning := range found.Warnings {
				slog.Warn("offers are missing", "project", search.Project, "cause", warning)
			}
			list := slices.DeleteFunc(found.Offers, func(offer offers.Ranked) bool {
				return slices.ContainsFunc(search.Avoid, func(prefix string) bool { return strings.HasPrefix(offer.Key(), prefix) })
			})
			if quoted[i].Quotes = shortList(list.Quotes(len(list)), want.Shape.Nodes()); len(quoted[i].Quotes) == 0 {
				quoted[i].Missing, quoted[i].Unsure = fmt.Sprintf("%.500s", strings.Join(found.Warnings, "; ")), found.Unsure
			}
		})
	}
	all.Wait()
	return quoted, ctx.Err()
}

// shortList keeps, in order, the first quotes of each fleet and group, and any later one that is cheaper
// than all of those: only such a one can fit a spending cap that they do not.
func shortList(quotes []placement.Quote, nodes int) []placement.Quote {
	type part struct {
		fleet string
		group int
	}
	kept, cheapest := map[part]int{}, map[part]float64{}
	first := quotesKept * min(nodes, 3) // a gang needs several in one zone
	return slices.DeleteFunc(quotes, func(quote placement.Quote) bool {
		p, price := part{quote.Fleet, quote.Group}, quote.Host.Price
		if kept[p] >= 2*first || kept[p] >= first && price >= cheapest[p] {
			return true
		}
		if kept[p]++; kept[p] == 1 || price < cheapest[p] {
			cheapest[p] = price
		}
		return false
	})
}
