package offers

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/spec"
)

const day = 24 * time.Hour

var today = time.Date(2026, 6, 1, 0, 0, 0, 0, time.UTC)

func started(host string, outcome Outcome, minutes int, ago time.Duration) Start {
	return Start{Place: "vastai/" + host, Image: "train", Outcome: outcome, Took: time.Duration(minutes) * time.Minute, EndedAt: today.Add(-ago)}
}

func rankedAfter(order spec.OfferOrder, starts ...Start) List {
	source := market()
	for i := range source.Offers {
		source.Offers[i].HostID = source.Offers[i].InstanceType
	}
	source.Policy.OfferOrder, source.Seen = order, Learn(starts, today)
	return Rank(shapeOf(spec.Resources{}), []placement.Fleet{fleetOf("cloud")}, []Source{source})
}

func TestWhatBerthHasSeenOverridesWhatTheProviderSays(t *testing.T) {
	const unchanged, demoted, promoted = "good old best slow shaky", "old best slow shaky good", "shaky good old best slow"
	elsewhere := started("elsewhere", Ready, 2, time.Hour)
	var longRecord, largeImage, abandoned []Start
	for i := range 50 {
		abandoned = append(abandoned, started("good", Abandoned, 1, time.Duration(i)*time.Minute))
		longRecord = append(longRecord, started("good", Ready, 1, time.Duration(i+1)*time.Hour))
		largeImage = append(largeImage, started(strconv.Itoa(i), Ready, 11, day))
	}
	for name, c := range map[string]struct {
		starts []Start
		want   string
	}{
		"nothing seen":                   {nil, unchanged},
		"slow":                           {[]Start{started("good", Ready, 12, 0)}, demoted},
		"failed":                         {[]Start{started("good", Failed, 1, 0), elsewhere}, demoted},
		"given up on":                    {[]Start{started("good", Abandoned, 12, 0), elsewhere}, demoted},
		"given up on at once":            {[]Start{started("shaky", Abandoned, 1, 0), started("good", Abandoned, 1, 0), elsewhere}, unchanged},
		"slow, then given up on at once": {append(abandoned, started("good", Ready, 12, day)), demoted},
		"quick":                          {[]Start{started("shaky", Ready, 2, 0)}, promoted},
		"neither quick nor slow":         {[]Start{started("shaky", Ready, 4, 0), started("good", Ready, 4, 0)}, unchanged},
		"an image that never starts":     {[]Start{started("good", Failed, 1, 0), started("old", Failed, 30, 0)}, unchanged},
		"an image that is slow anywhere": {append(largeImage, started("good", Ready, 12, 0)), unchanged},
		"a good host goes bad":           {append(longRecord, started("good", Failed, 30, 0)), demoted},
		"slow three weeks ago":           {[]Start{started("good", Ready, 12, 21*day)}, demoted},
		"slow four weeks ago":            {[]Start{started("good", Ready, 12, 28*day)}, unchanged},
		"quick 13 days ago":              {[]Start{started("shaky", Ready, 2, 13*day)}, promoted},
		"quick 15 days ago":              {[]Start{started("shaky", Ready, 2, 15*day)}, unchanged},
	} {
		assert.Equal(t, c.want, names(rankedAfter(spec.OrderRecommended, c.starts...)), name)
		for _, order := range []spec.OfferOrder{spec.OrderPrice, spec.OrderScore} {
			assert.Equal(t, names(rankedAfter(order)), names(rankedAfter(order, c.starts...)), "%s, by %s", name, order)
		}
	}
}

func TestTheUsualStartIsTheMedianOfTheLatest(t *testing.T) {
	list := rankedAfter(spec.OrderPrice, started("shaky", Ready, 9, 1*day), started("shaky", Failed, 30, 2*day), started("shaky", Ready, 2, 3*day),
		started("shaky", Ready, 4, 4*day), started("shaky", Ready, 1, 5*day), started("shaky", Ready, 1, 6*day), started("slow", Ready, 2, 50*day))
	require.Equal(t, "shaky slow", names(list[:2]))
	assert.Equal(t, 4*time.Minute, list[0].UsualStart)
	assert.Zero(t, list[1].UsualStart)

	seen := Learn([]Start{{Place: "aws/north/vm", Outcome: Ready, Took: 20 * time.Minute, EndedAt: today}}, today)
	source := Source{Name: "aws", Seen: seen}
	source.Offers = append(source.Offers, vm("vm", 1, 1), vm("dearer", 1, 2))
	list = Rank(shapeOf(spec.Resources{}), []placement.Fleet{fleetOf("cloud")}, []Source{source})
	require.Equal(t, "vm dearer", names(list), "only a marketplace's order is learnt")
	assert.Equal(t, 20*time.Minute, list[0].UsualStart)
}
