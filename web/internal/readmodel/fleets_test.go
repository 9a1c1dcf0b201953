package readmodel

import (
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/metrics"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit/storetest"
)

func rental(gpus int) store.JSON[*store.Rental] {
	var order store.Rental
	order.Host.GPUs = gpus
	return store.JSON[*store.Rental]{V: &order}
}

// aDay has an own host with 4 GPUs from hour 0 on, and a rented one with 2 from hour 2 to hour 8 at $4 an hour.
//
//	lab-0    train (user-1) 1–3 on 2 GPUs; serve (user-2) from 5 on 1 GPU
//	cloud-0  train 3–5 on both GPUs; tune (user-2, since deleted) 6–7 on one
func aDay() storetest.Rows {
	fourGPUs := store.JSON[host.Facts]{V: host.Facts{CPUs: 32, MemoryMiB: 131000, GPUs: make([]host.GPU, 4)}}
	return storetest.Rows{
		Fleets: []store.Fleet{{Name: "lab"}, {Name: "cloud", Kind: api.FleetCloud, DeletedAt: hour(8)}},
		Instances: []store.Instance{
			{ID: "lab-0", Fleet: "lab", Blocks: 4, Facts: fourGPUs, CreatedAt: hour(0)},
			{ID: "cloud-0", Fleet: "cloud", Blocks: 2, Rental: rental(2), Price: 4, CreatedAt: hour(1.5), RentedAt: hour(2), TerminatedAt: hour(8)},
			{ID: "sold-out", Fleet: "cloud", Number: 1, Rental: rental(8), Price: 99, CreatedAt: hour(1), TerminatedAt: hour(1.5)},
		},
		Runs: []store.Run{
			{ID: "1", Name: "train", User: "user-1", Status: api.RunDone},
			{ID: "2", Name: "serve", User: "user-2", Status: api.RunRunning},
			{ID: "3", Name: "tune", User: "user-2", Status: api.RunDone, Deleted: true},
			{ID: "4", Name: "waits", SubmittedAt: hour(0)},
		},
		Jobs: []store.Job{
			{ID: "a", RunID: "1", InstanceID: "lab-0", Blocks: blocks(0, 1), GPUs: 2, CreatedAt: hour(1), FinishedAt: hour(3)},
			{ID: "b", RunID: "1", Attempt: 2, InstanceID: "cloud-0", Blocks: blocks(0, 1), GPUs: 2, Price: 4, CreatedAt: hour(3), FinishedAt: hour(5)},
			{ID: "c", RunID: "2", InstanceID: "lab-0", Blocks: blocks(2), GPUs: 1, CreatedAt: hour(5)},
			{ID: "d", RunID: "3", InstanceID: "cloud-0", Blocks: blocks(0), GPUs: 1, Price: 2, CreatedAt: hour(6), FinishedAt: hour(7)},
		},
	}
}

func TestFleetsShowWhoHoldsEachBlock(t *testing.T) {
	storetest.EachDatabase(t, func(t *testing.T, database storetest.Database) {
		s := database.Open(t)
		database.Seed(t, aDay())
		fleets, err := Fleets(t.Context(), s, "main", "")
		require.NoError(t, err)
		require.Len(t, fleets, 1)
		assert.Equal(t, []api.Instance{{
			ID: "lab-0", Name: "lab-0", Status: api.InstanceBusy, CPUs: 32, MemoryGB: 127.9, GPUCount: 4, CreatedAt: midnight,
			Health: api.Health{Status: api.Healthy, Since: midnight, BadBlocks: []int{}},
			Blocks: []api.Block{{Number: 0}, {Number: 1}, {Number: 2, RunID: "2", Run: "serve", User: "user-2"}, {Number: 3}},
		}}, fleets[0].Instances)

		database.Seed(t, storetest.Rows{Instances: []store.Instance{{ID: "still-billed", Fleet: "cloud", Status: api.InstanceTerminating}}})
		fleets, err = Fleets(t.Context(), s, "main", "cloud")
		require.NoError(t, err)
		require.Len(t, fleets, 1, "a deleted fleet is shown until its machines are gone")
		assert.True(t, fleets[0].Deleting)
		assert.False(t, fleets[0].Settled())
	})
}

func TestBlocksThatAreLeasedWithoutAJobAreNotFree(t *testing.T) {
	storetest.EachDatabase(t, func(t *testing.T, database storetest.Database) {
		s, db := database.Open(t), database.SQL(t)
		database.Seed(t, aDay())
		lease := store.JSON[placement.Lease]{V: placement.Lease{Nodes: []placement.Node{{Host: "lab-0", Blocks: []int{0, 3}}}}}
		db.MustExec(db.Rebind(`INSERT INTO leases (project, id, run_id, replica, seq, body) VALUES ('main', 1, '4', 0, 1, ?)`), lease)
		fleets, err := Fleets(t.Context(), s, "main", "lab")
		require.NoError(t, err)
		assert.Equal(t, []string{"waits", "", "serve", "waits"}, convert(fleets[0].Instances[0].Blocks, func(block api.Block) string { return block.Run }))
	})
}

func TestTimeline(t *testing.T) {
	storetest.EachDatabase(t, func(t *testing.T, database storetest.Database) {
		s := database.Open(t)
		database.Seed(t, aDay())
		lanes := func(fleet string, from, to float64) []string {
			timeline, err := Timeline(t.Context(), s, "main", fleet, hour(from).Time(), hour(to).Time())
			require.NoError(t, err)
			return convert(timeline.Lanes, func(lane api.Lane) string {
				return lane.Instance + ":" + strings.Join(convert(lane.Spans, func(span api.Span) string { return span.Run }), ",")
			})
		}
		assert.Equal(t, []string{"cloud-0:train,tune", "lab-0:train,serve"}, lanes("", 0, 10))
		assert.Equal(t, []string{"cloud-0:train", "lab-0:"}, lanes("", 3, 5))
		assert.Equal(t, []string{"lab-0:serve"}, lanes("", 9, 10))
		assert.Equal(t, []string{"cloud-0:train,tune"}, lanes("cloud", 0, 10))
	})
}

func TestGauges(t *testing.T) {
	storetest.EachDatabase(t, func(t *testing.T, database storetest.Database) {
		s, rows := database.Open(t), aDay()
		rows.Instances = append(rows.Instances, store.Instance{ID: "lab-1", Fleet: "lab", Blocks: 2, Drained: true})
		rows.Samples = append(rows.Samples, sample("c", store.Now(), 50))
		database.Seed(t, rows)
		state, err := Gauges(t.Context(), s, "main")
		require.NoError(t, err)
		assert.Greater(t, state.LongestWait.Hours(), 24.0)
		scrape := httptest.NewRecorder()
		promhttp.HandlerFor(metrics.Gatherer([]metrics.Project{state}), promhttp.HandlerOpts{}).ServeHTTP(scrape, httptest.NewRequest("GET", "/", nil))
		assert.Subset(t, strings.Split(scrape.Body.String(), "\n"), []string{
			`berth_blocks{fleet="lab",project="main",state="busy"} 1`,
			`berth_blocks{fleet="lab",project="main",state="free"} 3`,
			`berth_blocks{fleet="lab",project="main",state="unavailable"} 2`,
			`berth_instances{fleet="lab",project="main",status="idle"} 1`,
			`berth_gpu_utilization_ratio{fleet="lab",instance_name="lab-0",project="main"} 0.125`,
			`berth_queue_depth{project="main"} 1`,
		})
	})
}
