package scaling

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// serviceOf has a target of 10, and delays of 2 seconds up and 4 down.
func serviceOf(t *testing.T, replicas string) *spec.Run {
	config, _, err := spec.Parse("", []byte("type: service\nport: 80\ncommands: [serve]\nreplicas: "+replicas+
		"\nscaling: {metric: rps, target: 10, scale_up_delay: 2s, scale_down_delay: 4s}"))
	require.NoError(t, err)
	return config.Run
}

// replicasUnder reads one load each second.
func replicasUnder(config *spec.Run, current int, loads []float64) (replicas []int) {
	var trend wire.Trend
	for second, load := range loads {
		current = follow(&trend, config, current, load, epoch.Add(time.Duration(second)*time.Second))
		replicas = append(replicas, current)
	}
	return replicas
}

func TestADelayIsHowLongALoadMustLast(t *testing.T) {
	for name, c := range map[string]struct {
		replicas string
		current  int
		loads    []float64
		want     []int
	}{
		"the first replica comes at once":   {"0..4", 0, []float64{0, 35, 35, 35}, []int{0, 1, 1, 4}},
		"a spike adds none":                 {"0..4", 1, []float64{40, 40, 5, 40, 40, 5}, []int{1, 1, 1, 1, 1, 1}},
		"a rise goes as far as it has held": {"0..4", 1, []float64{20, 40, 30, 40, 40, 40}, []int{1, 1, 2, 3, 3, 4}},
		"a lull removes none":               {"0..4", 2, []float64{0, 0, 0, 0, 20, 0}, []int{2, 2, 2, 2, 2, 2}},
		"a fall in steps follows each step": {"0..4", 4, []float64{30, 20, 0, 0, 0, 0, 0}, []int{4, 4, 4, 4, 3, 2, 0}},
		"the range bounds it":               {"1..2", 1, []float64{99, 99, 99, 0, 0, 0, 0, 0}, []int{1, 1, 2, 2, 2, 2, 2, 1}},
		"exactly the target needs no more":  {"0..4", 3, []float64{30, 30, 30, 30}, []int{3, 3, 3, 3}},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, c.want, replicasUnder(serviceOf(t, c.replicas), c.current, c.loads))
		})
	}
}

func TestTimeWithoutReadingsCountsForNoDelay(t *testing.T) {
	config, trend := serviceOf(t, "0..4"), wire.Trend{}
	require.Equal(t, 4, follow(&trend, config, 4, 0, epoch))
	require.Equal(t, 4, follow(&trend, config, 4, 0, epoch.Add(time.Hour)))
}

func TestATrendAgreesWithRememberingEveryReading(t *testing.T) {
	config := serviceOf(t, "1..8")
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		var loads []float64
		var needs, want []int
		for need, current := 1, 1; len(loads) < 100; want = append(want, current) {
			if random.IntN(3) == 0 {
				need = 1 + random.IntN(8)
			}
			loads, needs = append(loads, float64(need)*10-5), append(needs, need)
			if len(needs) > 2 {
				current = max(current, slices.Min(needs[len(needs)-3:]))
			}
			if len(needs) > 4 {
				current = min(current, slices.Max(needs[len(needs)-5:]))
			}
		}
		require.Equal(t, want, replicasUnder(config, 1, loads), "seed %d", seed)
	}
}
