package cloud_test

import (
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/cloud"
	"github.com/berth-run/berth/internal/offers"
	"github.com/berth-run/berth/internal/testkit/cloudtest"
	"github.com/berth-run/berth/spec"
)

func TestARefusalSetsAsideWhatItConcerns(t *testing.T) {
	stock := func(change func(*cloudtest.Offer)) []cloudtest.Offer {
		all := []cloudtest.Offer{{Number: 1, GPUs: 1, Price: 1, Family: "g6"}, {Number: 2, GPUs: 1, Price: 4, Family: "g5"}, {Number: 3, GPUs: 1, Price: 16, Family: "p5"}}
		change(&all[0])
		return all
	}
	for name, c := range map[string]struct {
		options cloudtest.Options
		policy  spec.SpotPolicy
		words   string
		left    []float64 // prices, of which spot has the halves
	}{
		"sold out":          {cloudtest.Options{Offers: stock(func(o *cloudtest.Offer) { o.SoldOut = true })}, spec.SpotAuto, "InsufficientInstanceCapacity", []float64{1, 2, 4, 8, 16}},
		"a family's spot":   {cloudtest.Options{Offers: stock(func(o *cloudtest.Offer) { o.NoSpotQuota = true })}, spec.SpotAuto, "MaxSpotInstanceCountExceeded", []float64{1, 4, 8, 16}},
		"a family's quota":  {cloudtest.Options{Offers: stock(func(o *cloudtest.Offer) { o.NoQuota = true })}, spec.SpotOnDemand, "VcpuLimitExceeded", []float64{0.5, 2, 8, 16}},
		"no role for spot":  {cloudtest.Options{Offers: stock(func(*cloudtest.Offer) {}), Denied: []string{"CreateServiceLinkedRole"}}, spec.SpotAuto, "ServiceLinkedRole", []float64{1, 4, 16}},
		"a region's policy": {cloudtest.Options{Offers: stock(func(*cloudtest.Offer) {}), Denied: []string{"RunInstances"}}, spec.SpotAuto, "UnauthorizedOperation", nil},
	} {
		t.Run(name, func(t *testing.T) {
			r, shape := newRig(t, cloud.AWS, c.options), oneGPU()
			shape.Selector.SpotPolicy = c.policy
			r.choose(shape)
			_, err := r.acquire()
			require.ErrorContains(t, err, c.words)
			pattern := offers.SetAside(r.request.Offer, err)

			shape.Selector.SpotPolicy = spec.SpotAuto
			list, _ := r.market.Search(r.ctx, project, shape, anyFleet)
			var left []float64
			for _, offer := range list {
				if !offers.Covers(pattern, offer.Key()) {
					left = append(left, offer.Price)
				}
			}
			assert.Equal(t, c.left, left)
			elsewhere := r.request.Offer
			elsewhere.Region = "eu-west-1"
			assert.Equal(t, name == "no role for spot", offers.Covers(pattern, elsewhere.Key()))
		})
	}
}

func TestAnEmptyBalanceSetsTheAccountAside(t *testing.T) {
	sideBySide(t, []cloud.Type{cloud.Lambda, cloud.RunPod, cloud.VastAI}, func(t *testing.T, provider cloud.Type) {
		r := newRig(t, provider, cloudtest.Options{})
		r.FailAlways(cloudtest.Create, cloudtest.OverQuota)
		_, err := r.acquire()
		assert.Equal(t, string(provider)+"/", offers.SetAside(r.request.Offer, err))
	})
}

func TestTheWordsOfACreateThatBreaksAreKept(t *testing.T) {
	sideBySide(t, cloudtest.Types, func(t *testing.T, provider cloud.Type) {
		r := newRig(t, provider, cloudtest.Options{})
		r.FailAlways(cloudtest.Create, cloudtest.ServerError)
		var doubts []error
		r.request.OnDoubt = func(err error) { doubts = append(doubts, err) }
		_, err := r.acquire()
		require.Len(t, doubts, 3)
		require.ErrorContains(t, err, doubts[2].Error())
		require.ErrorContains(t, err, "HTTP 500")
		assert.NotContains(t, err.Error(), cloudtest.Secret)
	})
}

func TestAMistypedImageFailsAtOnce(t *testing.T) {
	r := newRig(t, cloud.VastAI, cloudtest.Options{})
	r.request.Image = cloudtest.MissingImage
	r.mustAcquire()
	machine, err := r.market.Status(r.ctx, r.rental)
	require.NoError(t, err)
	assert.Equal(t, backend.Failed, machine.State)
	assert.Contains(t, machine.Message, "manifest unknown")

	r = newRig(t, cloud.RunPod, cloudtest.Options{})
	r.request.Image = cloudtest.MissingImage
	_, err = r.acquire()
	require.ErrorContains(t, err, "manifest unknown")
}

func TestVastMemoryIsAlreadyTheOffersShare(t *testing.T) {
	assert.InDelta(t, 64, newRig(t, cloud.VastAI, cloudtest.Options{}).request.Offer.MemoryGB, 0)
}

func TestLambdaMayBeUnhealthyWhileItBoots(t *testing.T) {
	for bootTime, want := range map[time.Duration]backend.State{300 * time.Millisecond: backend.Running, time.Hour: backend.Failed} {
		r := newRig(t, cloud.Lambda, cloudtest.Options{BootsUnhealthy: true, BootTime: bootTime})
		r.mustAcquire()
		machine, err := r.market.AwaitAddress(r.ctx, r.rental, nil)
		require.NoError(t, err)
		assert.Equal(t, want, machine.State)
	}
}

func TestALambdaMachineThatIsFoundByNameMayBeUnhealthyToo(t *testing.T) {
	r := newRig(t, cloud.Lambda, cloudtest.Options{BootsUnhealthy: true, BootTime: time.Hour})
	r.Fail(cloudtest.Create, cloudtest.LoseReply)
	assert.Equal(t, backend.Booting, r.mustAcquire().State)
}

func (r *rig) subnet() string {
	r.mustAcquire()
	form, err := url.ParseQuery(r.Machines()[0].Request)
	require.NoError(r.t, err)
	return form.Get("NetworkInterface.1.SubnetId")
}

func TestAWSMovesOnFromASoldOutZone(t *testing.T) {
	r := newRig(t, cloud.AWS, cloudtest.Options{Offers: []cloudtest.Offer{{Number: 1, GPUs: 1, Price: 1, SoldOutIn: "us-east-1a"}}})
	assert.Equal(t, "subnet-1-us-east-1b", r.subnet())
	assert.Equal(t, 2, r.Calls(cloudtest.Create))
}

func TestAWSChoosesASubnetByItsRoutes(t *testing.T) {
	for want, change := range map[string]func(*cloud.Config){
		"subnet-1-us-east-1a": func(*cloud.Config) {},
		"subnet-0-us-east-1a": func(c *cloud.Config) { c.PublicIPs = new(false) },
		"subnet-0-us-east-1b": func(c *cloud.Config) { c.SubnetIDs = map[string][]string{"us-east-1": {"subnet-0-us-east-1b"}} },
	} {
		r := newRig(t, cloud.AWS, cloudtest.Options{})
		config := r.Config()
		change(&config)
		r.market = marketOf(t, config)
		assert.Equal(t, want, r.subnet())
	}
	assert.NotEmpty(t, newRig(t, cloud.AWS, cloudtest.Options{Denied: []string{"DescribeRouteTables"}}).subnet(), "an older policy still rents")
}

func TestAWSRenewsItsCatalogueOutsideASearch(t *testing.T) {
	c := cloudtest.Start(t, cloud.AWS, cloudtest.Options{})
	config := c.Config()
	config.RateFactor = 10000 // a catalogue lasts two seconds
	aws, err := marketOf(t, config).Backend(project, "aws")
	require.NoError(t, err)
	lists := func(price float64) bool {
		found, err := aws.Offers(t.Context(), backend.Query{})
		assert.NoError(t, err)
		return slices.ContainsFunc(found, func(o backend.Offer) bool { return o.Price == price })
	}
	require.True(t, lists(1))
	loaded := c.Calls(cloudtest.Offers)
	c.FailAlways(cloudtest.Offers, cloudtest.ServerError)
	require.Eventually(t, func() bool { return assert.True(t, lists(1)) && c.Calls(cloudtest.Offers) > loaded }, patience, 20*time.Millisecond)
	c.SetOffers(cloudtest.Offer{Number: 1, GPUs: 1, Price: 7})
	c.Heal()
	require.Eventually(t, func() bool { return lists(7) }, patience, 20*time.Millisecond)
}
