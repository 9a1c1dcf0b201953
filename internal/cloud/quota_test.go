package cloud_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/cloud"
	"github.com/berth-run/berth/internal/offers"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/testkit/cloudtest"
	"github.com/berth-run/berth/internal/testkit/spectest"
	"github.com/berth-run/berth/spec"
)

var marketGPUs = [][2]string{{"H100", "H100 SXM"}, {"A100", "A100 SXM4"}, {"RTX4090", "RTX 4090"}, {"L40S", "L40S"}, {"RTX3080Ti", "RTX 3080 Ti"}}

// crowdedStock has 60 offers of each GPU and count, which is more than one search lists. Its prices and scores all differ.
func crowdedStock() []cloudtest.Offer {
	random := rand.New(rand.NewPCG(1, 1))
	stock := make([]cloudtest.Offer, 600)
	for i, rank := range random.Perm(len(stock)) {
		stock[i] = cloudtest.Offer{
			Number: i + 1, GPUs: 1 + i%2, GPUName: marketGPUs[i%5][1], Price: 0.2 + float64(rank)/100, Score: random.Float64(),
			Reliability: 1 - random.Float64()/30, DownloadMbps: 50 + 1500*random.Float64(),
		}
		if i%41 == 0 {
			stock[i].Location = "Lima, PE"
		}
	}
	return stock
}

// crowdedRig is Vast.ai at its real pace, for virtual time, which begins at midnight UTC.
func crowdedRig(t *testing.T) *rig {
	r := &rig{Cloud: cloudtest.Start(t, cloud.VastAI, cloudtest.Options{Offers: crowdedStock(), InProcess: true}), t: t, ctx: t.Context()}
	config := r.Config()
	config.RateFactor, config.Timeout = 1, 0
	var err error
	r.market, err = cloud.NewMarket(map[string][]cloud.Config{project: {config}}, cloud.Options{Transport: r.Transport()})
	require.NoError(t, err)
	t.Cleanup(func() { time.Sleep(5 * time.Minute) }) // for the searches that are still in line
	return r
}

func shapeFor(gpu string, count int) *placement.Shape {
	shape := oneGPU()
	shape.Groups[0].Resources.GPU = &spec.GPU{Name: []string{gpu}, Count: spectest.Exactly(count)}
	return shape
}

func TestFewRowsFindWhatTheWholeMarketWouldRankFirst(t *testing.T) {
	var whole []backend.Offer
	for _, o := range crowdedStock() {
		region := map[string]string{"": "no-oslo", "Lima, PE": "pe-lima"}[o.Location]
		whole = append(whole, backend.Offer{
			InstanceType: strconv.Itoa(o.Number), Region: region, GPUCount: o.GPUs, GPUName: o.GPUName, Price: o.Price, Score: o.Score,
			Reliability: o.Reliability, DownloadMbps: o.DownloadMbps, Available: true, Container: true, Marketplace: true,
		})
	}
	first := func(list offers.List) (types []string) {
		for _, r := range list.Summary(4).Shown {
			types = append(types, r.InstanceType)
		}
		return types
	}
	for name, change := range map[string]func(*placement.Shape){
		"recommended":      func(*placement.Shape) {},
		"price":            func(s *placement.Shape) { s.Offers.OfferOrder, s.Offers.MinDownloadMbps = spec.OrderPrice, 1400 },
		"score":            func(s *placement.Shape) { s.Offers.OfferOrder, s.Selector.MaxPrice = spec.OrderScore, 3 },
		"more dependable":  func(s *placement.Shape) { s.Offers.DependableReliability = new(0.998) },
		"a rare region":    func(s *placement.Shape) { s.Selector.Regions = []string{"pe-lima"} },
		"offers by number": func(s *placement.Shape) { s.Selector.InstanceTypes = []string{"301", "599"} },
		"a guessed name":   func(s *placement.Shape) { *s = *shapeFor("RTX3080TI", 1); s.Offers.OfferOrder = spec.OrderScore },
		"sizes": func(s *placement.Shape) {
			r := &s.Groups[0].Resources
			r.GPU.Memory, r.Memory, r.GPU.ComputeCapability = spectest.Exactly[spec.Size](80), spectest.AtLeast[spec.Size](64), 9
			s.Offers.OfferOrder = spec.OrderPrice
			for i := range whole {
				whole[i].GPUMemoryGB, whole[i].ComputeCapability = 80, 9
			}
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			r, shape := crowdedRig(t), oneGPU()
			change(shape)
			want := first(offers.Rank(shape, anyFleet, []offers.Source{{Name: "vastai", Offers: whole}}))
			require.NotEmpty(t, want, name)
			for range 2 {
				list, warnings := r.market.Search(r.ctx, project, shape, anyFleet)
				require.Empty(t, warnings, name)
				assert.Equal(t, want, first(list), name)
			}
			assert.LessOrEqual(t, r.SearchRows(), 96, name)
		})
	}
}

func TestASpentQuotaStopsTheSearchingAndNothingElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, spot := crowdedRig(t), oneGPU()
		spot.Selector.SpotPolicy = spec.SpotOnly
		r.choose(spot)
		bid := r.request
		r.choose(oneGPU())
		r.SpendSearchRows(cloudtest.DailyRows)
		time.Sleep(time.Hour)
		searches := r.Calls(cloudtest.Offers)

		found := r.market.Find(r.ctx, project, oneGPU(), anyFleet)
		assert.NotEmpty(t, found.Offers, "the last answer stands in")
		r.mustAcquire()
		r.release()
		r.rental.Journal, r.request = &cloud.MemoryJournal{}, bid
		_, err := r.acquire()
		assert.Equal(t, "vastai/*/*/*/spot", offers.SetAside(bid.Offer, err), "a bid needs a search")

		for range 22 {
			for _, found := range []cloud.Findings{r.market.Find(r.ctx, project, shapeFor("L40S", 1), anyFleet), r.market.Browse(r.ctx, project, shapeFor("A100", 1), anyFleet)} {
				assert.Equal(t, api.OffersThrottled, found.State)
				assert.Contains(t, fmt.Sprint(found.Warnings), "daily search quota is spent until 00:00 UTC (HTTP 429: Daily search row quota exhausted)")
			}
			time.Sleep(time.Hour)
		}
		assert.Equal(t, searches+1, r.Calls(cloudtest.Offers))
		time.Sleep(time.Hour)
		assert.Equal(t, api.OffersListed, r.market.Find(r.ctx, project, shapeFor("L40S", 1), anyFleet).State)
	})
}

func TestAnAnswerIsRenewedSoonerOnceItsOffersProveTaken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := crowdedRig(t)
		r.SpendSearchRows(1500)
		old, _ := r.market.Search(r.ctx, project, oneGPU(), anyFleet)
		r.SetOffers(cloudtest.Offer{Number: 9999, GPUs: 1, Price: 1})
		time.Sleep(6 * time.Minute)
		assert.Equal(t, []string{"vastai was last asked 6m ago, to save its search quota"}, r.market.Browse(r.ctx, project, oneGPU(), anyFleet).Warnings)
		r.choose(oneGPU())
		require.Equal(t, old[0].Key(), r.request.Offer.Key())
		for _, offer := range old[:4] {
			r.request.Offer = offer.Offer
			_, err := r.acquire()
			require.Equal(t, backend.NoCapacity, backend.KindOf(err))
		}
		r.choose(oneGPU())
		assert.Equal(t, "9999", r.request.Offer.InstanceType)
	})
}
