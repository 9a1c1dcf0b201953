//go:build !race

// A day of searches is too slow under the race detector. Shorter tests run the same code under it.

package cloud_test

import (
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/berth-run/berth/internal/cloud"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/testkit/cloudtest"
	"github.com/berth-run/berth/spec"
)

// The broker asks once for each shape, however many runs have it, and at least every two minutes.
func TestADayOfWaitingAndBrowsingTakesHalfOfTheQuotaAtMost(t *testing.T) {
	for name, maxPrice := range map[string]float64{"nothing matches": 0.1, "everything matches": 0} {
		synctest.Test(t, func(t *testing.T) {
			r, random, evening := crowdedRig(t), rand.New(rand.NewPCG(2, 2)), time.Now().Add(24*time.Hour-5*time.Minute)
			var waiting []*placement.Shape
			for i := range 10 {
				waiting = append(waiting, shapeFor(marketGPUs[i%5][0], 1+i%2))
				waiting[i].Selector.MaxPrice = maxPrice
			}
			var all sync.WaitGroup
			for _, shape := range waiting {
				all.Go(func() {
					var found cloud.Findings
					for ; time.Now().Before(evening); time.Sleep(2 * time.Minute) {
						found = r.market.Find(r.ctx, project, shape, anyFleet)
					}
					assert.Equal(t, maxPrice == 0, len(found.Offers) > 0, name)
				})
			}
			looks, listed := 0, 0
			for time.Sleep(8 * time.Hour); time.Now().Before(evening.Add(-6 * time.Hour)); time.Sleep(time.Minute) {
				shape := shapeFor(marketGPUs[random.IntN(5)][0], 1+random.IntN(2))
				if random.IntN(2) == 0 { // a search that nobody has made before
					shape.Offers.OfferOrder, shape.Selector.MaxPrice = spec.OrderScore, 3+random.Float64()
				}
				if looks++; len(r.market.Browse(r.ctx, project, shape, anyFleet).Offers) > 0 {
					listed++
				}
			}
			time.Sleep(time.Until(evening))
			t.Logf("%s: %d rows; %d of %d looks listed offers", name, r.SearchRows(), listed, looks)
			assert.LessOrEqual(t, r.SearchRows(), cloudtest.DailyRows/2, name)
			assert.Greater(t, listed, looks/3, name)
			all.Wait()
		})
	}
}
