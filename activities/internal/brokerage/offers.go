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

// One result has about maxFoundSize bytes at most, and maxQuotes for one shape. Temporal refuses one of over 2 MB.
const (
	maxFoundSize = 500_000
	maxQuotes    = 1000
)

// FindOffers quotes each shape. A backend that fails has no offers until the next search.
func (a Activities) FindOffers(ctx context.Context, search wire.OfferSearch) (wire.FoundOffers, error) {
	quoted, lists := make([]wire.Quoted, len(search.Wants)), make([][]placement.Quote, len(search.Wants))
	var all sync.WaitGroup
	for i, want := range search.Wants {
		all.Go(func() {
			fleets := slices.DeleteFunc(slices.Clone(search.Fleets), func(f placement.Fleet) bool { return !slices.Contains(want.Fleets, f.Name) })
			if want.Shape == nil {
				want.Shape = fleets[0].Cloud.Shape
			}
			found := a.Market.Find(ctx, search.Project, want.Shape, fleets)
			for _, warning := range found.Warnings {
				slog.Warn("offers are missing", "project", search.Project, "cause", warning)
			}
			var avoided []string
			list := slices.DeleteFunc(found.Offers, func(offer offers.Ranked) bool {
				at := slices.IndexFunc(search.Avoid, func(pattern string) bool { return offers.Covers(pattern, offer.Key()) })
				if at >= 0 {
					avoided = append(avoided, search.Avoid[at])
				}
				return at >= 0
			})
			if lists[i] = shortList(list.Quotes(len(list)), want.Shape.Nodes()); len(lists[i]) == 0 {
				causes := append(a.refusals(ctx, search.Project, avoided), found.Warnings...)
				quoted[i].Missing, quoted[i].Unsure = fmt.Sprintf("%.500s", strings.Join(causes, "; ")), found.Unsure
			}
		})
	}
	all.Wait()
	var index placement.QuoteIndex
	var found wire.FoundOffers
	for i := 0; i < len(lists) && index.Size < maxFoundSize; i++ {
		quoted[i].Quotes = index.Add(lists[i][:min(len(lists[i]), maxQuotes)])
		found = wire.FoundOffers{Quotes: index.Table, Shapes: quoted[:i+1]}
	}
	return found, ctx.Err()
}

// refusals has the provider's words for offers that are set aside, which a run that finds no others ends with.
func (a Activities) refusals(ctx context.Context, project string, avoided []string) []string {
	words, err := a.Store.LatestRefusal(ctx, project, avoided)
	if err != nil {
		slog.Warn("why offers are set aside could not be read", "project", project, "error", err)
	}
	if words == "" {
		return nil
	}
	return []string{words}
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
