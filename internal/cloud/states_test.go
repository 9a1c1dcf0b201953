package cloud_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/cloud"
	"github.com/berth-run/berth/internal/testkit/cloudtest"
	"github.com/berth-run/berth/internal/testkit/spectest"
)

func TestASearchSaysWhyItListsNothing(t *testing.T) {
	sideBySide(t, cloudtest.Types, func(t *testing.T, provider cloud.Type) {
		c := cloudtest.Start(t, provider, cloudtest.Options{})
		unaffordable := oneGPU()
		unaffordable.Selector.MaxPrice = 0.01
		market := marketOf(t, c.Config())
		assert.Equal(t, api.OffersListed, market.Browse(t.Context(), project, oneGPU(), anyFleet).State)
		assert.Equal(t, api.OffersEmpty, market.Browse(t.Context(), project, unaffordable, anyFleet).State)

		for fault, want := range map[cloudtest.Fault]api.OfferState{
			cloudtest.Throttle: api.OffersThrottled, cloudtest.BadKey: api.OffersRefused, cloudtest.ServerError: api.OffersFailed,
		} {
			c.FailAlways(cloudtest.Offers, fault)
			market := marketOf(t, c.Config())
			require.EventuallyWithT(t, func(c *assert.CollectT) { // it is loading for as long as the client retries
				found := market.Browse(t.Context(), project, oneGPU(), anyFleet)
				assert.Equal(c, want, found.State, found.Warnings)
				assert.Empty(c, found.Offers)
			}, patience, 10*time.Millisecond, fault)
		}
	})
}

func TestASlowBackendIsLoadingAndNotEmpty(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		market := customMarket(t, map[string]backend.Backend{"slow": &seller{delay: 12 * time.Second}}, cloud.Options{})
		assert.Equal(t, api.OffersLoading, market.Browse(t.Context(), project, oneGPU(), anyFleet).State)
		time.Sleep(3 * time.Second)
		assert.Equal(t, api.OffersListed, market.Browse(t.Context(), project, oneGPU(), anyFleet).State)
	})
}

func TestTypingAGPUsNameCostsTwoSearches(t *testing.T) {
	c := cloudtest.Start(t, cloud.VastAI, cloudtest.Options{})
	market, began := marketOf(t, c.Config()), time.Now()
	const name, keptFor = "RTX4090", 15 * time.Second
	for typed := range len(name) {
		shape := oneGPU()
		shape.Groups[0].Resources.GPU.Name = []string{name[:typed+1]}
		require.Empty(t, market.Browse(t.Context(), project, shape, anyFleet).Warnings)
	}
	assert.LessOrEqual(t, c.Calls(cloudtest.Offers), 2+int(time.Since(began)/keptFor))
}

func TestBrowsingDoesNotQueueAheadOfRenting(t *testing.T) {
	c := cloudtest.Start(t, cloud.VastAI, cloudtest.Options{})
	config := c.Config()
	config.RateFactor = 0.01 // five searches at once, and then one in 20 minutes
	market := marketOf(t, config)
	states := map[api.OfferState]int{}
	for gpus := range 6 {
		shape := oneGPU()
		shape.Groups[0].Resources.GPU.Count = spectest.Exactly(gpus + 1)
		found := market.Browse(t.Context(), project, shape, anyFleet)
		states[found.State]++
		if found.State == api.OffersThrottled {
			assert.Contains(t, fmt.Sprint(found.Warnings), "rate limit: its turn is too far off")
		}
	}
	assert.Equal(t, map[api.OfferState]int{api.OffersListed: 2, api.OffersEmpty: 3, api.OffersThrottled: 1}, states)
	assert.Equal(t, 5, c.Calls(cloudtest.Offers))
}
