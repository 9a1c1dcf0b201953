package reconcile

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	"github.com/berth-run/berth/internal/budget"
	"github.com/berth-run/berth/internal/inventory"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/explain"
	"github.com/berth-run/berth/internal/placement/planner"
	"github.com/berth-run/berth/internal/placement/state"
	"github.com/berth-run/berth/internal/plant"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/temporal/signals"
	"github.com/berth-run/berth/internal/testkit/storetest"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

// signalled is a Temporal that only takes signals.
type signalled struct {
	client.Client
	take func(workflowID string, payload any) error
}

func (s signalled) SignalWorkflow(_ context.Context, workflowID, _, _ string, payload any) error {
	return s.take(workflowID, payload)
}

func reconcilerOf(db *store.Store, take func(workflowID string, payload any) error) *Reconciler {
	return &Reconciler{Plant: &plant.Plant{Store: db, Workflows: &signals.Client{Temporal: signalled{take: take}, BrokerOf: db.BrokerOf}}}
}

// The loop, the store and the planner are real. Jobs stop, and machines go back, the moment that the planner says so.
func TestADollarBudgetIsPassedByLessThanTwoMinutesOfThePrices(t *testing.T) {
	const perHour = 2 + 30 + 98.0
	for _, dollars := range []float64{0.01, 7, 21.7, 50} {
		synctest.Test(t, func(t *testing.T) {
			database, began := storetest.SQLite(t), time.Now()
			db := database.Open(t)
			var broker state.State
			broker.PutFleet(placement.Fleet{Name: "cloud", Cloud: &placement.Cloud{Min: 3, Max: 3, IdleDuration: placement.Forever, Shape: &placement.Shape{}}})
			for i, price := range []float64{2, 30, 98} {
				id := "m" + strconv.Itoa(i)
				database.Seed(t, storetest.Rows{Instances: []store.Instance{{ID: id, Fleet: "cloud", Number: i, Price: price, RentedAt: store.Now()}}})
				broker.PutHost(placement.Host{ID: id, Fleet: "cloud", Index: i, Status: placement.Ready, Blocks: 1, Rented: true}, began)
				if i > 0 { // the first idles
					request := placement.Request{Key: placement.Key{Run: id}, Project: storetest.Project, Shape: &placement.Shape{Groups: []placement.Group{{Nodes: 1}}}}
					broker.AddLease(placement.Lease{ID: int64(i), Request: request, Nodes: []placement.Node{{Host: id, Of: 1, Blocks: []int{0}}}})
				}
			}
			sql := database.SQL(t)
			r := reconcilerOf(db, func(string, any) error {
				sharing, err := inventory.Sharing(t.Context(), db, storetest.Project)
				broker.SetSharing(sharing)
				for _, eviction := range planner.Decide(&broker, time.Now(), placement.Unlimited, explain.Summary).Evict {
					broker.RemoveLease(eviction.Lease, time.Now())
				}
				for _, retirement := range planner.Decide(&broker, time.Now(), placement.Unlimited, explain.Summary).Retire {
					broker.RemoveHost(retirement.Host)
					sql.MustExec(`UPDATE instances SET terminated_at = ? WHERE id = ?`, store.Now(), retirement.Host)
				}
				return err
			})
			require.NoError(t, db.SetPolicy(t.Context(), storetest.Project, spec.Policy{Budgets: []spec.Budget{{Period: spec.PeriodMonth, Dollars: dollars, Stop: true}}}))

			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Minute+time.Second)
			defer cancel()
			repeat(ctx, budget.CheckEvery, "check budgets", r.watchBudgets())

			require.Empty(t, broker.Hosts())
			spent, err := db.RentBetween(t.Context(), storetest.Project, store.At(began), store.Now())
			require.NoError(t, err)
			over := time.Duration((spent - dollars) / perHour * float64(time.Hour))
			t.Logf("$%v was passed by %s of the prices", dollars, over)
			require.Positive(t, over)
			require.Less(t, over, time.Minute, "jobs are interrupted within one minute, which leaves another for the machines to go")
		})
	}
}

func TestTheLastPassSignalsWhatAnEarlierOneStoredAndCatchesLateSubmissions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := storetest.SQLite(t).Open(t)
		submit := func(name string) {
			run := store.Run{ID: name, Project: storetest.Project, Name: name, Type: spec.TypeTask, User: "user-1", Priority: 90, WorkflowID: name}
			_, err := db.CreateRun(t.Context(), run, &spec.Run{Type: spec.TypeTask})
			require.NoError(t, err)
		}
		submit("early")
		limit := spec.Duration(time.Hour)
		require.NoError(t, db.SetPolicy(t.Context(), storetest.Project, spec.Policy{MaxPriority: new(50), MaxDuration: &limit}))
		down := reconcilerOf(db, func(string, any) error { return errors.New("no signal gets through") })
		require.Error(t, EnforceLimits(t.Context(), down.Plant, storetest.Project))

		var mu sync.Mutex
		heard := map[string][]string{}
		up := reconcilerOf(db, func(workflowID string, payload any) error {
			mu.Lock()
			defer mu.Unlock()
			switch payload := payload.(type) {
			case wire.Priority:
				heard[workflowID] = append(heard[workflowID], "priority "+strconv.Itoa(payload.Value))
			case wire.Terms:
				heard[workflowID] = append(heard[workflowID], payload.MaxDuration.String()+" in revision "+strconv.Itoa(payload.Revision))
			}
			return nil
		})
		require.NoError(t, up.finishLimits(t.Context()))
		submit("late")
		time.Sleep(limitsSettle)
		require.Error(t, down.finishLimits(t.Context()))
		for range 2 {
			require.NoError(t, up.finishLimits(t.Context()))
		}
		once := []string{"priority 50", "1h in revision 2"}
		require.Equal(t, map[string][]string{"early": once, "late": once}, heard)
	})
}
