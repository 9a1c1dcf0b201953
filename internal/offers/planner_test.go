package offers

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/planner"
	"github.com/berth-run/berth/internal/placement/state"
	"github.com/berth-run/berth/internal/testkit/spectest"
	"github.com/berth-run/berth/spec"
)

func pick[T any](t *rapid.T, label string, values ...T) T {
	return rapid.SampledFrom(values).Draw(t, label)
}

// The planner judges quotes by its own rules. Were they stricter than Rank's, it would rent something
// other than what the plan showed.
func TestThePlannerRentsTheFirstOfferListed(t *testing.T) {
	type size = spec.Range[spec.Size]
	rapid.Check(t, func(t *rapid.T) {
		s := newScene()
		s.source.Offers = rapid.Permutation(append(s.source.Offers, market().Offers...)).Draw(t, "listing")[:10]
		s.job.GPU = pick(t, "gpu", nil, &spec.GPU{Count: spectest.Exactly(1)}, &spec.GPU{Count: spectest.AtLeast(2)}, &spec.GPU{Count: spectest.Exactly(0)},
			&spec.GPU{Count: spectest.AtLeast(1), TotalMemory: spectest.AtLeast[spec.Size](100), ComputeCapability: 9})
		s.job.CPU.Count = pick(t, "cpu", spec.Range[int]{}, spectest.AtLeast(1), spectest.Exactly(16), spectest.AtLeast(20))
		s.job.Memory = pick(t, "memory", size{}, spectest.AtLeast[spec.Size](100))
		s.run.Runtime = pick(t, "runtime", placement.Runtime{}, placement.Runtime{Image: "hash"}, placement.Runtime{Python: "3.12", Privileged: true})
		s.run.Offers = pick(t, "policy", spec.OfferPolicy{}, spec.OfferPolicy{OfferOrder: spec.OrderScore}, spec.OfferPolicy{MinCUDA: 12.4, MinScore: 30})
		s.run.Selector.SpotPolicy, s.own.Selector.SpotPolicy = pick(t, "spot", "", spec.SpotAuto), pick(t, "fleet's spot", "", spec.SpotAuto, spec.SpotOnly)
		s.run.Groups[0].Nodes, s.fleet.Cluster = pick(t, "nodes", 1, 1, 1, 2), pick(t, "cluster", false, false, true)
		s.fleet.Cloud.Blocks, s.fleet.Cloud.MaxHourlySpend = pick(t, "blocks", 1, 2, placement.AutoBlocks), pick(t, "spend", 0, 0, 1.0, 40)
		s.fleet.NoHostAccess = pick(t, "no host access", false, false, true)
		list, now := s.rank(), time.Unix(1e9, 0)

		var state state.State
		state.PutFleet(*s.fleet)
		state.Enqueue(placement.Request{Key: placement.Key{Run: "run"}, Submitted: now, Queued: now, Wait: true, Shape: s.run})
		state.SetQuotes(s.run.Key(), list.Quotes(25), now)
		rentals := planner.Decide(&state, now, 10, nil).Rentals
		if len(list) == 0 {
			require.Empty(t, rentals)
			return
		}
		require.Len(t, rentals, 1)
		require.Len(t, rentals[0].Quotes, s.run.Nodes())
		require.Equal(t, list.Summary(1).Shown[0].Key(), OfferOf(rentals[0].Quotes[0]).Key())
	})
}
