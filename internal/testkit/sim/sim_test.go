package sim

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/placement"
)

func TestInvariantsHoldUnderEveryPolicy(t *testing.T) {
	for name, fleet := range map[string]placement.Fleet{
		"default":     {},
		"reservation": {ReserveAfter: 15 * time.Minute},
		"preemption":  {Preemption: true},
		"all":         {ReserveAfter: 15 * time.Minute, Preemption: true, MaxGPUsPerUser: 40},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(2) {
				result, err := Run(Config{Seed: seed, Hosts: 12, Runs: 2500, LoadPercent: 90, Fleet: fleet})
				require.NoError(t, err)
				require.Zero(t, result.Inversions)
				require.Positive(t, result.Failures)
				require.Greater(t, result.Starts, 2500, "interrupted runs start again")
				require.Equal(t, fleet.Preemption, result.Evictions > 0)
			}
		})
	}
}

func TestASeedGivesOneResult(t *testing.T) {
	c := Config{Seed: 9, Hosts: 8, Runs: 400, LoadPercent: 95, Fleet: placement.Fleet{ReserveAfter: time.Minute, Preemption: true}}
	first, err := Run(c)
	require.NoError(t, err)
	second, err := Run(c)
	require.NoError(t, err)
	require.Equal(t, first, second)
}

func TestThePollingModelInverts(t *testing.T) {
	result, err := Run(Config{Seed: 1, Hosts: 8, Runs: 400, LoadPercent: 95, Poll: true})
	require.NoError(t, err)
	require.Positive(t, result.Inversions)
	require.Greater(t, result.Tries, result.Starts)
}

func TestTheLedgerCatchesBadLeases(t *testing.T) {
	node := func(host string, gpu int) placement.Node {
		return placement.Node{Host: host, Blocks: []int{gpu}, GPUs: []int{gpu}}
	}
	for name, nodes := range map[string][]placement.Node{
		"share GPU 0":  {node("b", 0), node("a", 0)},
		"1 of 2 nodes": {node("b", 0)},
		"twice":        {node("b", 0), node("b", 1)},
		"is down":      {node("b", 0), node("c", 0)},
	} {
		g := newLedger()
		g.host("a").up, g.host("b").up = true, true
		require.NoError(t, g.grant(&placement.Lease{ID: 1, Nodes: []placement.Node{node("a", 0)}}, Size{1, 1}))
		require.ErrorContains(t, g.grant(&placement.Lease{ID: 2, Nodes: nodes}, Size{2, 1}), name)
	}
}

// BenchmarkPolicies prints the table in docs/scheduling.md.
func BenchmarkPolicies(b *testing.B) {
	base := Config{Seed: 1, Hosts: 32, Runs: 10_000, LoadPercent: 90}
	reserving, polling := base, base
	reserving.Fleet.ReserveAfter, polling.Poll = 15*time.Minute, true
	var results []Result
	for b.Loop() {
		results = nil
		for _, c := range []Config{base, reserving, polling} {
			result, err := Run(c)
			require.NoError(b, err)
			results = append(results, result)
		}
	}
	fmt.Print("\n", table(results))
}

func table(results []Result) string {
	lines := []string{"| | Berth | Berth, `reserve_after: 15m` | Sleep and poll (model of dstack) |", "|---|--:|--:|--:|"}
	row := func(name string, cell func(Result) string) {
		line := "| " + name + " |"
		for _, r := range results {
			line += " " + cell(r) + " |"
		}
		lines = append(lines, line)
	}
	wait := func(name string, selects func(int, Size) bool) {
		row("Wait, "+name, func(r Result) string {
			w := r.Wait(selects)
			return fmt.Sprintf("%.0f / %.0f / %.0f", w.Mean.Minutes(), w.P95.Minutes(), w.Max.Minutes())
		})
	}
	row("GPU utilisation", func(r Result) string { return fmt.Sprintf("%.1f%%", 100*r.Utilisation) })
	row("Priority inversions", func(r Result) string { return fmt.Sprint(r.Inversions) })
	row("Tries for each start", func(r Result) string { return fmt.Sprintf("%.1f", float64(r.Tries)/float64(r.Starts)) })
	for _, level := range []int{High, Middle, Low} {
		wait(fmt.Sprint("priority ", level), func(priority int, _ Size) bool { return priority == level })
	}
	wait("1 GPU", func(_ int, s Size) bool { return s == Size{1, 1} })
	wait("2 or 4 GPUs", func(_ int, s Size) bool { return s == Size{1, 2} || s == Size{1, 4} })
	wait("8 GPUs", func(_ int, s Size) bool { return s == Size{1, 8} })
	wait("gangs", func(_ int, s Size) bool { return s.Nodes > 1 })
	return strings.Join(lines, "\n") + "\n"
}
