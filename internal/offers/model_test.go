package offers

import (
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/berth-run/berth/activities/backend"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/spec"
)

// The model's assumptions, which docs/clouds.md repeats. None is measured.
const (
	modelSeeds, modelJobs, modelHosts = 5, 336, 60
	betweenJobs                       = 2 * time.Hour
)

type modelHost struct {
	offer backend.Offer
	slow  bool
}

func between(random *rand.Rand, least, most float64) float64 {
	return least + random.Float64()*(most-least)
}

// modelMarket has cheap and dear hosts in equal numbers. A third of the cheap ones are slow, and their figures only hint at it.
func modelMarket(random *rand.Rand) []modelHost {
	hosts := make([]modelHost, modelHosts)
	for i := range hosts {
		price, slow, looksGood, mbps := between(random, 0.55, 1.20), false, 0.8, 200.0
		if i < modelHosts/2 {
			price, slow = between(random, 0.30, 0.45), i%3 == 0
		}
		score := price * between(random, 700, 1300)
		if slow {
			looksGood, score = 0.4, score/2
		}
		if random.Float64() < looksGood {
			mbps = 900
		}
		hosts[i] = modelHost{offer: ask(strconv.Itoa(i), price, score, 0.99, mbps, "12.8"), slow: slow}
		hosts[i].offer.HostID = strconv.Itoa(i)
	}
	return hosts
}

func (h modelHost) start(random *rand.Rand) (Outcome, time.Duration) {
	minutes := between(random, 1, 3)
	if h.slow {
		if minutes = between(random, 10, 25); random.Float64() < 0.2 {
			return Failed, 30 * time.Minute
		}
	}
	return Ready, time.Duration(minutes * float64(time.Minute))
}

// modelBill has averages over finished jobs.
type modelBill struct{ startDollars, startMinutes, price float64 }

func (b modelBill) dollars(job time.Duration) float64 { return b.startDollars + b.price*job.Hours() }

// runModel rents a new machine for each job, from the half of the hosts that happen to be free.
func runModel(order spec.OfferOrder, learn bool) (bill modelBill) {
	const share = 1.0 / (modelSeeds * modelJobs)
	for seed := range uint64(modelSeeds) {
		market, luck := rand.New(rand.NewPCG(seed, 1)), rand.New(rand.NewPCG(seed, 2)) // every order meets the same market
		hosts := modelMarket(market)
		var starts []Start
		for job := range modelJobs {
			now, source := today.Add(time.Duration(job)*betweenJobs), Source{Name: "vastai", Policy: spec.OfferPolicy{OfferOrder: order}}
			for _, h := range hosts {
				if market.IntN(2) == 0 {
					source.Offers = append(source.Offers, h.offer)
				}
			}
			if learn {
				source.Seen = Learn(starts, now)
			}
			for _, r := range Rank(shapeOf(spec.Resources{}), []placement.Fleet{AnyFleet()}, []Source{source}) {
				number, _ := strconv.Atoi(r.HostID)
				outcome, took := hosts[number].start(luck)
				starts = append(starts, Start{Place: PlaceOf(r.Offer), Outcome: outcome, Took: took, EndedAt: now.Add(took)})
				bill.startDollars += share * r.Price * took.Hours()
				bill.startMinutes += share * took.Minutes()
				if outcome == Ready {
					bill.price += share * r.Price
					break
				}
			}
		}
	}
	return bill
}

func TestAModelMarketWithSlowCheapHosts(t *testing.T) {
	learnt := runModel(spec.OrderRecommended, true)
	show := func(name string, b modelBill) {
		t.Logf("| %s | $%.3f | $%.3f | $%.3f | %.1f min |", name, b.dollars(10*time.Minute), b.dollars(time.Hour), b.dollars(8*time.Hour), b.startMinutes)
	}
	show("recommended", learnt)
	for _, order := range []spec.OfferOrder{spec.OrderRecommended, spec.OrderPrice, spec.OrderScore} {
		other := runModel(order, false)
		show(string(order)+", unlearnt", other)
		assert.Less(t, learnt.dollars(10*time.Minute), other.dollars(10*time.Minute), order)
		assert.Less(t, learnt.dollars(time.Hour), other.dollars(time.Hour), order)
	}
}
