package placement

import (
	"reflect"
	"slices"
)

// Quote is an offer as the planner sees it.
type Quote struct {
	Fleet    string `json:"fleet"`
	OfferKey string `json:"offer"`
	// Group is the index of the shape's group that the offer was found for.
	Group int `json:"group,omitempty"`
	// Host is the host that it would become: hardware, blocks, price, place, Docker or Container.
	// A quote for a gang must name its zone, where the backend has zones.
	Host Host `json:"host"`
	// Single marks an offer that is one machine, as on a marketplace.
	Single bool `json:"single,omitempty"`
	// HostID names the marketplace's machine behind the offer.
	HostID string `json:"host_id,omitempty"`
	// CanCluster means that machines of this region and zone can reach each other.
	CanCluster bool `json:"cluster,omitempty"`
}

// QuoteTable holds each distinct quote once. Many shapes are quoted the same offers, and their lists refer to it by index.
type QuoteTable []Quote

// QuoteIndex builds a QuoteTable. The zero value is empty and ready for use.
type QuoteIndex struct {
	Table   QuoteTable
	byOffer map[string][]int
	// Size is the length of the table's JSON and of the lists that were added, or a little more.
	Size int
}

// Add returns the indexes of some quotes, and adds those that the table lacks.
func (x *QuoteIndex) Add(quotes []Quote) []int {
	if x.byOffer == nil {
		x.byOffer = map[string][]int{}
	}
	var indexes []int
	for _, quote := range quotes {
		known := x.byOffer[quote.OfferKey]
		at := slices.IndexFunc(known, func(i int) bool { return reflect.DeepEqual(x.Table[i], quote) }) //workflowcheck:ignore
		if at < 0 {
			at, known = len(known), append(known, len(x.Table))
			x.Table, x.byOffer[quote.OfferKey] = append(x.Table, quote), known
			x.Size += len(encode(&quote)) + 1
		}
		indexes = append(indexes, known[at])
		x.Size += len("99999,")
	}
	return indexes
}

// List returns the quotes at some indexes. It reports false if the table lacks one.
func (t QuoteTable) List(indexes []int) ([]Quote, bool) {
	var quotes []Quote
	for _, i := range indexes {
		if i < 0 || i >= len(t) {
			return nil, false
		}
		quotes = append(quotes, t[i])
	}
	return quotes, true
}
