package cloud_test

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/cloud"
	"github.com/berth-run/berth/internal/testkit/cloudtest"
	"github.com/berth-run/berth/spec"
)

func TestAThousandSearchesCostNoMoreThanOne(t *testing.T) {
	sideBySide(t, cloudtest.Types, func(t *testing.T, provider cloud.Type) {
		c := cloudtest.Start(t, provider, cloudtest.Options{})
		marketOf(t, c.Config()).Search(t.Context(), project, oneGPU(), anyFleet)
		one := c.Calls()

		market := marketOf(t, c.Config())
		var searches sync.WaitGroup
		for i := range 1000 {
			searches.Go(func() {
				shape := oneGPU()
				shape.Selector.MaxPrice = float64(2 + i) // filters are applied to the shared answer
				list, _ := market.Search(t.Context(), project, shape, anyFleet)
				assert.Len(t, list, 2)
			})
		}
		searches.Wait()
		assert.Equal(t, one, c.Calls()-one)
	})
}

func TestOneOrderHoweverProvidersShuffle(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var clouds []*cloudtest.Cloud
	var configs []cloud.Config
	for _, provider := range cloudtest.Types {
		c := cloudtest.Start(t, provider, cloudtest.Options{})
		clouds, configs = append(clouds, c), append(configs, c.Config())
	}
	var stock []cloudtest.Offer
	for n := range 8 {
		stock = append(stock, cloudtest.Offer{Number: n + 1, GPUs: 1, Price: float64(1 + n%3), Score: float64(n % 2), DownloadMbps: float64(100 + 300*(n%4))})
	}
	shape := oneGPU()
	shape.Selector.SpotPolicy = spec.SpotAuto
	var first []string
	for range 5 {
		for _, c := range clouds {
			random.Shuffle(len(stock), func(i, j int) { stock[i], stock[j] = stock[j], stock[i] })
			c.SetOffers(stock...)
		}
		slices.Reverse(configs)
		list, warnings := marketOf(t, configs...).Search(t.Context(), project, shape, anyFleet)
		require.Empty(t, warnings)
		var listed, tried []string
		for _, r := range list.Summary(100).Shown {
			listed = append(listed, r.Key())
		}
		for _, q := range list.Quotes(100) {
			tried = append(tried, q.OfferKey)
		}
		if first == nil {
			first = listed
		}
		require.Len(t, listed, 6*len(stock))
		require.Equal(t, first, listed)
		require.Equal(t, first, tried)
	}
}

// seller answers after a delay.
type seller struct {
	backend.Backend
	delay time.Duration
	err   error
	calls atomic.Int32
}

func (s *seller) Offers(context.Context, backend.Query) ([]backend.Offer, error) {
	s.calls.Add(1)
	time.Sleep(s.delay)
	if s.err != nil {
		return nil, s.err
	}
	return []backend.Offer{{InstanceType: "one", GPUCount: 1, GPUName: "H100", Price: 1, Available: true}}, nil
}

func TestASlowOrBrokenBackendHidesNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		quick, slow := &seller{delay: time.Second}, &seller{delay: 30 * time.Second}
		var observed []string
		market := customMarket(t, map[string]backend.Backend{"quick": quick, "slow": slow, "broken": &seller{err: backend.Errorf(backend.Auth, "bad key")}},
			cloud.Options{OnError: func(project, name string, kind backend.ErrorKind) {
				observed = append(observed, project+" "+name+" "+string(kind))
			}})
		search := func() (int, []string, time.Duration) {
			began := time.Now()
			list, warnings := market.Search(t.Context(), project, oneGPU(), anyFleet)
			return len(list), warnings, time.Since(began)
		}

		found, warnings, took := search()
		assert.Equal(t, 1, found)
		assert.Equal(t, []string{"broken: bad key", "slow is slow to answer, so its offers are missing"}, warnings)
		assert.Equal(t, 10*time.Second, took)
		assert.Equal(t, []string{"main broken Auth"}, observed)

		_, _, took = search()
		assert.Zero(t, took, "nobody waits twice for one request")
		assert.EqualValues(t, 1, quick.calls.Load())

		time.Sleep(2 * time.Minute)
		found, warnings, _ = search()
		assert.Equal(t, 2, found, "the last answer stands in")
		assert.Contains(t, warnings, "slow is slow to answer, so its offers are 1m50s old")
		assert.EqualValues(t, 2, quick.calls.Load())
		time.Sleep(time.Minute)
	})
}

func TestSearchAsksOnlyBackendsThatAreAllowed(t *testing.T) {
	named, other := &seller{}, &seller{}
	market := customMarket(t, map[string]backend.Backend{"named": named, "other": other}, cloud.Options{})
	shape := oneGPU()
	shape.Selector.Backends = []string{"named", "gcp"}
	list, warnings := market.Search(t.Context(), project, shape, anyFleet)
	assert.Len(t, list, 1)
	assert.Equal(t, []string{"backend gcp is not configured in server.yml"}, warnings)
	assert.Zero(t, other.calls.Load())

	list, _ = market.Search(t.Context(), "another-project", oneGPU(), anyFleet)
	assert.Empty(t, list)
}
