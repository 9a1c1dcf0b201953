package offers

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/spec"
)

func shapeOf(resources spec.Resources) *placement.Shape {
	return &placement.Shape{Groups: []placement.Group{{Nodes: 1, Resources: resources}}}
}

func fleetOf(name string) placement.Fleet {
	return placement.FleetOf(&spec.Fleet{Name: name, Nodes: &spec.FleetNodes{}})
}

func vm(name string, gpus int, price float64) backend.Offer {
	return backend.Offer{
		Region: "north", InstanceType: name, CPUs: 16 * max(gpus, 1), MemoryGB: 64 * float64(max(gpus, 1)), DiskGB: 500,
		GPUCount: gpus, GPUName: "H100", GPUMemoryGB: 80, Price: price, Available: true,
	}
}

func ask(name string, price, score, reliability, mbps float64, cuda string) backend.Offer {
	o := vm(name, 1, price)
	o.Marketplace, o.Container, o.Score, o.Reliability, o.DownloadMbps, o.CUDA = true, true, score, reliability, mbps, cuda
	return o
}

func names(list []Ranked) string {
	var all []string
	for _, r := range list {
		all = append(all, r.InstanceType)
	}
	return strings.Join(all, " ")
}

func market() Source {
	return Source{Name: "vastai", Offers: []backend.Offer{
		ask("best", 1.16, 900, 0.995, 2000, "12.8"), ask("shaky", 0.10, 20, 0.91, 60, "12.8"), ask("good", 0.37, 400, 0.995, 2000, "13.0"),
		ask("old", 0.98, 700, 0.995, 2000, "12.1"), ask("slow", 0.13, 50, 0.995, 90, "12.8"), ask("flaky", 0.05, 1, 0.5, 2000, ""),
	}}
}

func TestOrdersAndLimits(t *testing.T) {
	type policy = spec.OfferPolicy
	byPrice, byScore := policy{OfferOrder: spec.OrderPrice}, policy{OfferOrder: spec.OrderScore}
	for name, c := range map[string]struct {
		run, fleet, backend policy
		want                string
	}{
		"recommended":            {want: "good vm old best slow shaky"},
		"price":                  {backend: byPrice, want: "shaky slow good vm old best"},
		"fleet over backend":     {fleet: byScore, backend: byPrice, want: "vm best old good slow shaky"},
		"run over fleet":         {run: byPrice, fleet: byScore, want: "shaky slow good vm old best"},
		"backend_options":        {run: policy{BackendOptions: []spec.BackendOptions{{Type: "vastai", OfferPolicy: byPrice}}}, want: "shaky slow good vm old best"},
		"dependable is settable": {fleet: policy{DependableDownloadMbps: new(80.0)}, want: "slow good vm old best shaky"},
		"filters combine":        {run: policy{MinCUDA: 12.4}, backend: policy{MinDownloadMbps: 500}, want: "good vm best"},
		"min_cuda":               {run: policy{MinCUDA: 12.9}, want: "good vm"},
		"min_score":              {run: policy{MinScore: 500}, want: "vm old best"},
		"a lower reliability":    {run: policy{MinReliability: new(0.0)}, want: "good vm old best slow shaky flaky"},
		"a run cannot loosen":    {run: policy{MinReliability: new(0.0)}, fleet: policy{MinReliability: new(0.95)}, want: "good vm old best slow"},
		"unknown CUDA":           {run: policy{MinReliability: new(0.0), MinCUDA: 12}, want: "good vm old best slow shaky"},
	} {
		shape, fleet, source := shapeOf(spec.Resources{}), fleetOf("cloud"), market()
		shape.Offers, fleet.Cloud.Shape.Offers, source.Policy = c.run, c.fleet, c.backend
		sources := []Source{source, {Name: "lambda", Offers: []backend.Offer{vm("vm", 1, 0.5)}}}
		assert.Equal(t, c.want, names(Rank(shape, []placement.Fleet{fleet}, sources)), name)
	}
}

func TestSummaryAndQuotes(t *testing.T) {
	soldOut := vm("sold-out", 1, 0.01)
	soldOut.Available = false
	list := Rank(shapeOf(spec.Resources{}), []placement.Fleet{fleetOf("b"), fleetOf("a")}, []Source{market(), {Name: "lambda", Offers: []backend.Offer{soldOut}}})

	short := list.Summary(3)
	assert.Equal(t, "good old best", names(short.Shown))
	assert.Equal(t, 6, short.Total)
	require.NotNil(t, short.Cheapest)
	assert.Equal(t, "shaky", short.Cheapest.InstanceType)
	assert.Equal(t, "good old best slow shaky sold-out", names(list.Summary(50).Shown))
	assert.Nil(t, list.Summary(5).Cheapest)
	assert.Equal(t, Summary{}, List(nil).Summary(3))

	var quoted []string
	for _, q := range list.Quotes(2) {
		quoted = append(quoted, q.Fleet+"/"+q.Host.InstanceType)
		assert.Equal(t, q.OfferKey, OfferOf(q).Key())
	}
	assert.Equal(t, []string{"a/good", "b/good", "a/old", "b/old"}, quoted)
	assert.Len(t, list.Quotes(50), 10, "what is sold out is not tried")
}

func TestOneOrderHoweverShuffled(t *testing.T) {
	few := func(t *rapid.T, values ...float64) float64 { return rapid.SampledFrom(values).Draw(t, "figure") } // few, so that ties abound
	rapid.Check(t, func(t *rapid.T) {
		var sources, shuffled []Source
		for s := range 3 {
			source := Source{Name: "backend-" + strconv.Itoa(s)}
			for i := range rapid.IntRange(0, 12).Draw(t, "offers") {
				o := ask(strconv.Itoa(i/2), few(t, 1, 2, 3), few(t, 0, 10), few(t, 0.95, 0.99), few(t, 100, 900), "")
				o.Region, o.Marketplace, o.Available = strconv.Itoa(i%2), s > 0, few(t, 0, 1, 2) > 0
				source.Offers = append(source.Offers, o)
			}
			sources = append(sources, source)
			source.Offers = rapid.Permutation(slices.Concat(source.Offers, source.Offers)).Draw(t, "listing")
			shuffled = append(shuffled, source)
		}
		shape, fleets := shapeOf(spec.Resources{}), []placement.Fleet{fleetOf("a"), fleetOf("b")}
		shape.Offers.OfferOrder = rapid.SampledFrom([]spec.OfferOrder{"", spec.OrderPrice, spec.OrderScore}).Draw(t, "order")

		list := Rank(shape, fleets, sources)
		require.Equal(t, list, Rank(shape, rapid.Permutation(fleets).Draw(t, "fleets"), rapid.Permutation(shuffled).Draw(t, "sources")))
		listed := list.Summary(50).Shown
		require.Equal(t, names(listed[:min(3, len(listed))]), names(list.Summary(3).Shown), "the plan is the head of the list")
		quotes := slices.DeleteFunc(list.Quotes(50), func(q placement.Quote) bool { return q.Fleet != "a" })
		for i, r := range listed {
			require.Equal(t, i < len(quotes), r.Available, "available offers come first")
			if r.Available {
				require.Equal(t, r.Key(), quotes[i].OfferKey, "what is tried is what is listed")
			}
			if r.Available && i > 0 && shape.Offers.OfferOrder == spec.OrderPrice {
				require.LessOrEqual(t, listed[i-1].Price, r.Price)
			}
		}
	})
}

func BenchmarkRank(b *testing.B) {
	source := Source{Name: "vastai"}
	for i := range 3000 {
		source.Offers = append(source.Offers, ask(fmt.Sprint(i), float64(i%97), float64(i%89), 0.99, float64(i%1000), "12.8"))
	}
	for b.Loop() {
		Rank(shapeOf(spec.Resources{}), []placement.Fleet{fleetOf("cloud")}, []Source{source})
	}
}
