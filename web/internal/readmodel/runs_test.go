package readmodel

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit/pgtest"
	"github.com/berth-run/berth/internal/testkit/storetest"
	"github.com/berth-run/berth/spec"
)

func TestMain(m *testing.M) { m.Run(); pgtest.StopShared() }

var midnight = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

func hour(n float64) store.Micros {
	return store.At(midnight.Add(time.Duration(n * float64(time.Hour))))
}

func blocks(numbers ...int) store.JSON[[]int] { return store.JSON[[]int]{V: numbers} }

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func TestPagesOfRunsAgreeWithAPlainFilter(t *testing.T) {
	storetest.EachDatabase(t, func(t *testing.T, database storetest.Database) {
		s, random := database.Open(t), rand.New(rand.NewPCG(1, 2))
		require.NoError(t, s.EnsureProject(t.Context(), "other"))
		statuses := []api.RunStatus{api.RunPending, api.RunRunning, api.RunDone, api.RunFailed}
		runs := make([]store.Run, 120)
		for i := range runs {
			runs[i] = store.Run{
				Name: fmt.Sprint("run-", i), Project: pick(random, "main", "main", "other"), Status: pick(random, statuses...),
				User: pick(random, "user-1", "user-2"), Type: pick(random, spec.TypeTask, spec.TypeService), Deleted: random.IntN(8) == 0,
				Config: pick(random, `{}`, `{"env":{"1":"a"}}`, `{"tags":{"1":"a"}}`, `{"tags":{"1":"","b-c":"\"%"}}`),
			}
		}
		database.Seed(t, storetest.Rows{Runs: runs})
		for range 60 {
			filter := store.RunFilter{
				Project: "main", Statuses: statuses[random.IntN(5):], User: pick(random, "", "user-1"), Type: pick(random, "", spec.TypeTask),
				NamePart: pick(random, "", "", "N-1", "%", "_"), Limit: 1 + random.IntN(20),
				Tags: pick(random, nil, nil, []store.TagFilter{{Name: "1"}}, []store.TagFilter{{Name: "1", Value: new("a")}},
					[]store.TagFilter{{Name: "1", Value: new("")}, {Name: "b-c", Value: new(`"%`)}}),
			}
			var want []string
			for _, run := range slices.Backward(runs) {
				if matches(run, filter) {
					want = append(want, run.Name)
				}
			}
			require.Equal(t, want, allPages(t, s, filter), "%+v", filter)
		}
	})
}

func matches(run store.Run, f store.RunFilter) bool {
	var config struct{ Tags map[string]string }
	_ = json.Unmarshal([]byte(run.Config), &config) // the test wrote it
	for _, tag := range f.Tags {
		if value, has := config.Tags[tag.Name]; !has || tag.Value != nil && value != *tag.Value {
			return false
		}
	}
	return run.Project == f.Project && !run.Deleted && (len(f.Statuses) == 0 || slices.Contains(f.Statuses, run.Status)) &&
		(f.User == "" || run.User == f.User) && (f.Type == "" || run.Type == f.Type) && strings.Contains(run.Name, strings.ToLower(f.NamePart))
}

func allPages(t *testing.T, s *store.Store, filter store.RunFilter) (names []string) {
	for {
		page, err := Runs(t.Context(), s, filter)
		require.NoError(t, err)
		for _, run := range page.Items {
			names = append(names, run.Name)
		}
		if page.NextCursor == "" {
			return names
		}
		require.Len(t, page.Items, filter.Limit)
		filter.Before, err = strconv.ParseInt(page.NextCursor, 10, 64)
		require.NoError(t, err)
	}
}

func jobIDs(jobs []api.Job) []string {
	return convert(jobs, func(job api.Job) string { return job.ID })
}

func TestARunShowsItsPresentJobs(t *testing.T) {
	storetest.EachDatabase(t, func(t *testing.T, database storetest.Database) {
		s := database.Open(t)
		rows := storetest.Rows{
			Instances: []store.Instance{{ID: "lab-0", Fleet: "lab"}},
			Runs:      []store.Run{{ID: "1", Name: "gang"}, {ID: "2", Name: "site", Type: spec.TypeService}, {ID: "3", Name: "waits"}},
			Jobs: []store.Job{
				{ID: "first-0", RunID: "1", FinishedAt: 1}, {ID: "first-1", RunID: "1", Rank: 1, FinishedAt: 1},
				{ID: "second-1", RunID: "1", Attempt: 2, Rank: 1, FinishedAt: 1, ExitCode: new(7)}, {ID: "second-0", RunID: "1", Attempt: 2},
				{ID: "replaced", RunID: "2", FinishedAt: 1}, {ID: "not-yet-replaced", RunID: "2", Replica: 1, Attempt: 3},
				{ID: "new-and-crashed", RunID: "2", Replica: 2, Revision: 2, FinishedAt: 1},
			},
		}
		for i := range rows.Jobs {
			rows.Jobs[i].InstanceID = "lab-0"
		}
		database.Seed(t, rows)
		page, err := Runs(t.Context(), s, store.RunFilter{Project: "main", Limit: 10})
		require.NoError(t, err)
		waits, site, gang := page.Items[0], page.Items[1], page.Items[2]
		assert.Equal(t, []api.Job{}, waits.Jobs)
		assert.Equal(t, []string{"not-yet-replaced", "new-and-crashed"}, jobIDs(site.Jobs))
		assert.Equal(t, "/proxy/services/main/site/", site.ServicePath)
		assert.Equal(t, []string{"second-0", "second-1"}, jobIDs(gang.Jobs))
		assert.Equal(t, []*int{nil, new(7)}, []*int{gang.Jobs[0].ExitCode, gang.Jobs[1].ExitCode})

		all, err := Jobs(t.Context(), s, "1", 0, 10)
		require.NoError(t, err)
		assert.Equal(t, []string{"second-0", "second-1", "first-0", "first-1"}, jobIDs(all))
	})
}

func TestUsageIsThinnedAndKeepsTheNewestReading(t *testing.T) {
	storetest.EachDatabase(t, func(t *testing.T, database storetest.Database) {
		s := database.Open(t)
		rows := storetest.Rows{
			Instances: []store.Instance{{ID: "lab-0"}}, Runs: []store.Run{{ID: "1"}}, Jobs: []store.Job{{ID: "job", RunID: "1", InstanceID: "lab-0"}},
		}
		for i := range 100 {
			gpus := store.JSON[[]store.GPUSample]{V: []store.GPUSample{{Percent: new(50.0)}, {MemoryBytes: 9}}}
			rows.Samples = append(rows.Samples, store.UsageSample{JobID: "job", SampledAt: hour(float64(i)), CPUPercent: float64(i), GPUs: gpus})
		}
		database.Seed(t, rows)
		readings := func(since store.Micros, points int) []float64 {
			usage, err := Usage(t.Context(), s, []api.Job{{ID: "job"}, {ID: "unsampled"}}, since.Time(), points)
			require.NoError(t, err)
			assert.Equal(t, []api.UsageSample{}, usage[1].Samples)
			assert.Equal(t, []api.GPUUsage{{Percent: 50}, {Unmeasured: true, MemoryBytes: 9}}, usage[0].Samples[0].GPUs)
			return convert(usage[0].Samples, func(sample api.UsageSample) float64 { return sample.CPUPercent })
		}
		assert.Equal(t, []float64{99}, readings(0, 1))
		assert.Equal(t, []float64{24, 49, 74, 99}, readings(0, 4))
		assert.Equal(t, []float64{97, 98, 99}, readings(hour(97), 120))
	})
}

func TestEvents(t *testing.T) {
	storetest.EachDatabase(t, func(t *testing.T, database storetest.Database) {
		s := database.Open(t)
		database.Seed(t, storetest.Rows{Runs: []store.Run{{ID: "1", Name: "a"}, {ID: "2", Name: "b"}}})
		for i, id := range []string{"1", "2", "1", "1"} {
			require.NoError(t, s.RecordEvent(t.Context(), "main", id, strconv.Itoa(i+1)))
		}
		for want, filter := range map[string]store.EventFilter{
			"[a4 a3 b2 a1] ": {Project: "main", Limit: 4},
			"[a4 a3] 3":      {Project: "main", Limit: 2},
			"[a1] ":          {Project: "main", RunID: "1", Before: 3, Limit: 2},
			"[a4] ":          {Project: "main", After: 3, Limit: 2},
			"[] ":            {Project: "other", Limit: 2},
		} {
			page, err := Events(t.Context(), s, filter)
			require.NoError(t, err)
			assert.Equal(t, want, fmt.Sprint(convert(page.Items, func(e api.Event) string { return e.Run + e.Message }), " ", page.NextCursor))
		}
	})
}
