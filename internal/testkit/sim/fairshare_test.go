package sim

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/placement"
)

// flooded plays nine modest users, who ask for 30% of the cluster together, beside some flooders.
func flooded(t testing.TB, seed uint64, flooders int, fair *placement.ProjectRules) Result {
	result, err := Run(Config{Seed: seed, Hosts: 8, Runs: 200, LoadPercent: 30, Flood: Flood{Flooders: flooders, Modest: 9, RunsEach: 2500}, FairShare: fair})
	require.NoError(t, err)
	return result
}

var (
	even     = &placement.ProjectRules{HalfLife: 7 * 24 * time.Hour}
	twoToOne = &placement.ProjectRules{HalfLife: even.HalfLife, Weights: map[string]float64{"flooder-0": 2}}
)

func TestFairShareSparesModestUsersAFlood(t *testing.T) {
	without, with := flooded(t, 1, 1, nil), flooded(t, 1, 1, even)
	require.LessOrEqual(t, with.WaitOfUsers("modest").Median, without.WaitOfUsers("modest").Median/10)
	require.GreaterOrEqual(t, with.Utilisation, without.Utilisation-0.01)
}

func TestSharesFollowWeights(t *testing.T) {
	shares := flooded(t, 1, 2, twoToOne).Shares
	require.InEpsilon(t, 2, shares["flooder-0"]/shares["flooder-1"], 0.05)
}

// BenchmarkFairShare prints the table in docs/sharing.md.
func BenchmarkFairShare(b *testing.B) {
	for b.Loop() {
		fmt.Println("\n| Seed | Median wait of the nine, without / with fair share | 95th percentile | Utilisation | Shares at weights of 2 to 1 |\n|---|--:|--:|--:|--:|")
		for seed := uint64(1); seed <= 3; seed++ {
			without, with, shares := flooded(b, seed, 1, nil), flooded(b, seed, 1, even), flooded(b, seed, 2, twoToOne).Shares
			before, after := without.WaitOfUsers("modest"), with.WaitOfUsers("modest")
			fmt.Printf("| %d | %.0f / %.0f min | %.0f / %.0f min | %.1f%% / %.1f%% | %.2f to 1 |\n", seed, before.Median.Minutes(), after.Median.Minutes(),
				before.P95.Minutes(), after.P95.Minutes(), 100*without.Utilisation, 100*with.Utilisation, shares["flooder-0"]/shares["flooder-1"])
		}
	}
}
