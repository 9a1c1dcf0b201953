package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/spec"
)

// maxGrouped is how many offers --group-by asks for.
const maxGrouped = 10000

// offerGrouping is the set of fields that the offers of one group share.
type offerGrouping map[string]bool

func (g *offerGrouping) set(text string) error {
	if *g == nil {
		*g = offerGrouping{}
	}
	for field := range strings.SplitSeq(strings.ToLower(text), ",") {
		field = strings.TrimSpace(field)
		if !slices.Contains([]string{"gpu", "backend", "region", "count"}, field) {
			return fmt.Errorf("%q is not one of gpu, backend, region and count", field)
		}
		(*g)[field] = true
	}
	return nil
}

// offerGroup sums up offers. Prices are dollars an hour for the whole machine, as everywhere.
type offerGroup struct {
	GPUName   string   `json:"gpu_name,omitempty"`
	GPUMemory float64  `json:"gpu_memory,omitempty"`
	MinGPUs   int      `json:"min_gpu_count"`
	MaxGPUs   int      `json:"max_gpu_count"`
	Backends  []string `json:"backends"`
	Regions   []string `json:"regions"`
	MinPrice  float64  `json:"min_price"`
	MaxPrice  float64  `json:"max_price"`
	Offers    int      `json:"offers"`
	Available int      `json:"available"`
}

// key keeps of an offer what its group shares.
func (g offerGrouping) key(offer api.Offer) api.Offer {
	key := api.Offer{Backend: onlyIf(g["backend"], offer.Backend), Region: onlyIf(g["region"], offer.Region)}
	if g["gpu"] {
		key.GPUName, key.GPUMemoryGB = offer.GPUName, offer.GPUMemoryGB
	}
	if g["count"] {
		key.GPUCount = offer.GPUCount
	}
	return key
}

// apply returns the groups in the order of their first offers.
func (g offerGrouping) apply(offers []api.Offer) []offerGroup {
	groups, index := []offerGroup{}, map[api.Offer]int{}
	for _, offer := range offers {
		key := g.key(offer)
		if _, ok := index[key]; !ok {
			index[key] = len(groups)
			groups = append(groups, offerGroup{GPUName: key.GPUName, GPUMemory: key.GPUMemoryGB, MinGPUs: offer.GPUCount, MinPrice: offer.Price})
		}
		groups[index[key]].add(offer)
	}
	return groups
}

func (g *offerGroup) add(offer api.Offer) {
	g.MinGPUs, g.MaxGPUs = min(g.MinGPUs, offer.GPUCount), max(g.MaxGPUs, offer.GPUCount)
	g.MinPrice, g.MaxPrice = min(g.MinPrice, offer.Price), max(g.MaxPrice, offer.Price)
	if !slices.Contains(g.Backends, offer.Backend) {
		g.Backends = append(g.Backends, offer.Backend)
	}
	if !slices.Contains(g.Regions, offer.Region) {
		g.Regions = append(g.Regions, offer.Region)
	}
	g.Offers++
	if offer.Available {
		g.Available++
	}
}

func drawOfferGroups(p *page, groups []offerGroup) {
	t := newTable("GPU", "COUNT", "PRICE", "AVAILABLE", "BACKENDS", "REGIONS")
	for _, g := range groups {
		t.add(cmp.Or(joinNonEmpty(":", g.GPUName, gigabytes(g.GPUMemory)), onlyIf(g.MaxGPUs == 0, "none")),
			spec.Range[int]{Min: &g.MinGPUs, Max: &g.MaxGPUs}.String(), price(g.MinPrice)+onlyIf(g.MaxPrice > g.MinPrice, ".."+price(g.MaxPrice)),
			strconv.Itoa(g.Available)+" of "+strconv.Itoa(g.Offers), brief(g.Backends, 4), brief(g.Regions, 2))
	}
	p.table(t)
}
