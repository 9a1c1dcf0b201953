package placement_test

import (
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/placement/state"
)

// full has something of everything that a State holds.
func full(t *testing.T) *world {
	w := cloud(t, placement.Cloud{Min: 1, Target: 2, Max: 4, MaxHourlySpend: 50, Blocks: placement.AutoBlocks})
	w.PutFleet(placement.Fleet{Name: "pool", Version: 7, Cluster: true, Preemption: true, ReserveAfter: time.Minute, MaxGPUsPerUser: 64})
	w.add(gpuHost("a", 8))
	w.add(gpuHost("b", 8))
	w.running("gang", "a b", 8, preemptible, lasts(time.Hour), ports(80))
	w.submit("urgent", 8, priority(9), user("user-2"), noWait)
	w.submit("rents", 8, nodes(2), func(r *placement.Request) { r.Key.Replica, r.Seq = 2, 5 })
	w.quote(offer("big", 8, 9))
	w.step()
	w.SetHostAside("a", w.now.Add(time.Minute), w.now)
	w.SetOfferAside("big", w.now.Add(time.Minute), w.now)
	w.SetRentingAside(placement.Key{Run: "urgent"}, w.now.Add(time.Minute), w.now)
	return w
}

// Workflow histories hold encoded states, so this file must stay readable for good. Never regenerate it.
func TestTheSecondFormatIsStillRead(t *testing.T) {
	w := full(t)
	evicted := w.Leases()[0]
	w.MarkEvicting(placement.Eviction{Lease: evicted.ID, For: evicted.EvictedFor}) // the file has no column for the cause
	stored, err := os.ReadFile("testdata/state_v2.json")
	require.NoError(t, err)
	decoded := &world{TB: t}
	require.NoError(t, json.Unmarshal(stored, &decoded.State))
	require.Equal(t, w.Fleets(), decoded.Fleets())
	require.Equal(t, w.Hosts(), decoded.Hosts())
	require.Equal(t, w.Leases(), decoded.Leases())
	require.Equal(t, w.Requests(), decoded.Requests())
	require.Equal(t, w.encoded(), decoded.encoded())
}

// The brokers that held it are replaced from SQL, so it is only met where two releases run at once.
func TestTheFirstFormatIsRefusedByName(t *testing.T) {
	stored, err := os.ReadFile("testdata/state_v1.json")
	require.NoError(t, err)
	require.ErrorContains(t, json.Unmarshal(stored, new(state.State)), "has format 1")
}

func TestColumnsAreReadByName(t *testing.T) {
	var s state.State
	require.NoError(t, json.Unmarshal([]byte(`{"v":2, "shapes":[{"shape":{"groups":[{"nodes":1}]}}],
		"request_columns":["priority","of_a_later_release","seq"], "queue":[{"shape":0,"project":"main","runs":["a"],"rows":[7,99,3]}]}`), &s))
	want := placement.Request{Key: placement.Key{Run: "a"}, Seq: 3, Priority: 7, Project: "main", Shape: &placement.Shape{Groups: []placement.Group{{Nodes: 1}}}}
	require.Equal(t, []placement.Request{want}, s.Requests())
}

// A field that is added to a request, a lease or a node, and has no column, would be lost when a broker continues as new.
func TestEveryFieldIsEncoded(t *testing.T) {
	var lease placement.Lease
	next := 0
	var fill func(reflect.Value)
	fill = func(v reflect.Value) {
		next++
		switch v.Addr().Interface().(type) {
		case *time.Time:
			v.Set(reflect.ValueOf(epoch.Add(time.Duration(next) * time.Second)))
		case **placement.Shape:
			v.Set(reflect.ValueOf(&placement.Shape{Groups: []placement.Group{{Nodes: 1}}}))
		default:
			switch v.Kind() {
			case reflect.Struct:
				for i := range v.NumField() {
					fill(v.Field(i))
				}
			case reflect.Pointer:
				v.Set(reflect.New(v.Type().Elem()))
				fill(v.Elem())
			case reflect.Slice:
				v.Set(reflect.MakeSlice(v.Type(), 1, 1))
				fill(v.Index(0))
			case reflect.String:
				v.SetString(fmt.Sprint("text-", next))
			case reflect.Bool:
				v.SetBool(true)
			default:
				v.SetInt(int64(next))
			}
		}
	}
	fill(reflect.ValueOf(&lease).Elem())
	w, decoded := newWorld(t), newWorld(t)
	sweep := lease.Request // only a sweep's own request has points
	sweep.Key.Run, lease.Request = sweep.Sweep.ID, lease.Request.WithPoints(0)
	w.AddLease(lease)
	w.Enqueue(lease.Request)
	w.Enqueue(sweep)
	require.NoError(t, json.Unmarshal(w.encoded(), &decoded.State))
	require.Equal(t, []placement.Lease{lease}, decoded.Leases())
	require.Equal(t, []placement.Request{lease.Request, sweep}, decoded.Requests())
}

func TestAShapesKeyIsStable(t *testing.T) {
	require.Equal(t, "4cb9feeeed47dfaf940f", taskShape(t, "image: x\nresources: {gpu: 'H100:2', memory: 8GB..}\nmax_price: 2").Key())
}

func TestADamagedStateIsRefused(t *testing.T) {
	const shape = `"v":2,"shapes":[{"shape":{"groups":[{"nodes":1}]}}],"request_columns":["seq"],`
	const lease = shape + `"leases":{"columns":["shape"],"node_columns":["host"],"runs":["a"],`
	for _, text := range []string{
		`{"v":3}`, `{}`, `[]`, `{"v":2,"hosts":[null]}`, `{"v":2,"shapes":[{}]}`,
		`{"v":2,"shapes":[{"shape":{},"quoted_at":"2030-01-01T00:00:00Z","quotes":[0]}]}`,
		`{` + lease + `"rows":[0],"node_counts":[0],"nodes":[],"point_columns":["sweep_seq"],"point_leases":[1],"points":[1]}}`,
		`{` + shape + `"queue":[{"shape":1,"runs":["a"],"rows":[0]}]}`,
		`{` + shape + `"queue":[{"shape":0,"runs":["a"],"rows":[]}]}`,
		`{` + shape + `"queue":[{"shape":0,"runs":["a"],"rows":[0,0]}]}`,
		`{` + lease + `"rows":[0,0],"node_counts":[0]}}`,
		`{` + lease + `"rows":[0],"node_counts":[0],"nodes":[[0]]}}`,
		`{` + lease + `"rows":[0],"node_counts":[1],"nodes":[]}}`,
		`{` + lease + `"rows":[0],"node_counts":[1],"nodes":[[-1]]}}`,
		`{` + lease + `"rows":[0],"node_counts":[],"nodes":[]}}`,
		`{` + lease + `"rows":[0],"node_counts":[1],"nodes":[[]]}}`,
		`{` + shape + `"leases":{"columns":[],"runs":["a"],"rows":[],"node_counts":[0]}}`,
	} {
		w := full(t)
		before := w.encoded()
		require.Error(t, json.Unmarshal([]byte(text), &w.State), text)
		require.Equal(t, before, w.encoded())
	}
}

func TestTwelveThousandWaitingRunsAreSmall(t *testing.T) {
	w := large(t, placement.Fleet{}, 12_000, 0)
	size := len(w.encoded())
	require.Less(t, w.EncodedSize(), 1_000_000)
	require.LessOrEqual(t, size, w.EncodedSize())
	require.InEpsilon(t, size, w.EncodedSize(), 0.1)
}

func TestThreeThousandShapesLeaveTheQueueOpen(t *testing.T) {
	w := large(t, placement.Fleet{}, 0, 0)
	for i := range 3000 {
		w.Enqueue(w.request(fmt.Sprintf("%016x", i), 1, lasts(time.Duration(3600+i)*time.Second)))
	}
	require.Len(t, w.Classes(), 3000)
	require.Less(t, w.EncodedSize(), state.FullSize)
}

func TestAnEmptiedStateKeepsNothing(t *testing.T) {
	w := full(t)
	for _, r := range w.Requests() {
		require.True(t, w.Dequeue(r.Key))
		require.False(t, w.Dequeue(r.Key))
	}
	for _, h := range w.Hosts() {
		w.RemoveHost(h.ID)
	}
	w.DropQuotes()
	require.GreaterOrEqual(t, w.EncodedSize(), len(w.encoded()))
	w.finish("gang")
	w.RemoveFleet("pool")
	w.RemoveFleet("cloud")
	w.SetHostAside("a", w.now, w.now)
	w.SetOfferAside("big", w.now, w.now)
	w.SetRentingAside(placement.Key{Run: "urgent"}, w.now, w.now)
	require.JSONEq(t, `{"v":2}`, string(w.encoded()))
	require.Equal(t, new(state.State).EncodedSize(), w.EncodedSize())
	require.Empty(t, w.Keys("rents"))
}

func TestSetPriorityReachesEveryReplica(t *testing.T) {
	w := cluster(t, placement.Fleet{}, 1)
	w.submit("other", 2, priority(1))
	for _, replica := range []int{4, 0, 7} {
		w.submit("service", 1, func(r *placement.Request) { r.Key.Replica = replica })
	}
	w.starts("service@a")
	require.Equal(t, []placement.Key{{Run: "service", Replica: 0}, {Run: "service", Replica: 4}, {Run: "service", Replica: 7}}, w.Keys("service"))
	w.reprioritise("service", 2)
	l, _ := w.LeaseOf(placement.Key{Run: "service", Replica: 4})
	require.Equal(t, 2, l.Request.Priority)
	var order []string
	for _, r := range w.Head(5) {
		order = append(order, fmt.Sprint(r.Key, " ", r.Priority))
	}
	require.Equal(t, []string{"service/0 2", "service/7 2", "other/0 1"}, order)
	require.Equal(t, w.Requests()[:2], w.Head(2))
}

func TestRestartMovesALeasesEnd(t *testing.T) {
	w := cluster(t, placement.Fleet{}, 1)
	w.running("holder", "a", 1, lasts(time.Hour))
	w.submit("next", 1)
	w.wait(time.Minute)
	w.Restart(w.lastID, w.now)
	require.Equal(t, w.now.Add(time.Hour), w.why("next").EstimatedStart)
}
