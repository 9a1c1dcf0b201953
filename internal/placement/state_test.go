package placement

import (
	"encoding/json"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// full has something of everything that a State holds.
func full(t *testing.T) *world {
	w := cloud(t, Cloud{Min: 1, Target: 2, Max: 4, MaxHourlySpend: 50, Blocks: AutoBlocks})
	w.PutFleet(Fleet{Name: "pool", Version: 7, Cluster: true, Preemption: true, ReserveAfter: time.Minute, MaxGPUsPerUser: 64})
	w.add(gpuHost("a", 8))
	w.add(gpuHost("b", 8))
	w.running("gang", "a b", 8, preemptible, lasts(time.Hour), ports(80))
	w.submit("urgent", 8, priority(9), user("user-2"), noWait)
	w.submit("rents", 8, nodes(2), func(r *Request) { r.Key.Replica, r.Seq = 2, 5 })
	w.quote(offer("big", 8, 9))
	w.step()
	w.SetHostAside("a", w.now.Add(time.Minute), w.now)
	w.SetOfferAside("big", w.now.Add(time.Minute), w.now)
	w.SetRentingAside(Key{Run: "urgent"}, w.now.Add(time.Minute), w.now)
	return w
}

// Workflow histories hold encoded states, so this file must stay readable for good. Never regenerate it.
func TestTheFirstFormatIsStillRead(t *testing.T) {
	w := full(t)
	stored, err := os.ReadFile("testdata/state_v1.json")
	require.NoError(t, err)
	decoded := &world{TB: t}
	require.NoError(t, json.Unmarshal(stored, &decoded.State))
	require.Equal(t, w.Fleets(), decoded.Fleets())
	require.Equal(t, w.Hosts(), decoded.Hosts())
	require.Equal(t, w.Leases(), decoded.Leases())
	require.Equal(t, w.Requests(), decoded.Requests())
	require.JSONEq(t, string(stored), string(decoded.encoded()))
}

func TestAShapesKeyIsStable(t *testing.T) {
	require.Equal(t, "4cb9feeeed47dfaf940f", taskShape(t, "image: x\nresources: {gpu: 'H100:2', memory: 8GB..}\nmax_price: 2").Key())
}

func TestADamagedStateIsRefused(t *testing.T) {
	const shape = `"shapes":[{"shape":{"groups":[{"nodes":1}]}}],`
	for _, text := range []string{
		`{"v":2}`, `[]`, `{"hosts":[null]}`, `{"shapes":[{}]}`,
		`{"queue":[{"shape":0,"runs":["a"],"rows":[[0,0,0,0,0]]}]}`,
		`{` + shape + `"queue":[{"shape":0,"runs":["a"],"rows":[]}]}`,
		`{` + shape + `"queue":[{"shape":0,"runs":["a"],"rows":[[0]]}]}`,
		`{` + shape + `"names":[""],"leases":{"runs":["a"],"rows":[[0,0,0,0,0,1,0,0,0,0,0,0,-1,1,0,0]]}}`,
		`{` + shape + `"names":[""],"leases":{"runs":["a"],"rows":[[0,0,0,0,0,1,0,0,0,0,0,0,0,1,999999999999]]}}`,
	} {
		w := full(t)
		before := w.encoded()
		require.Error(t, json.Unmarshal([]byte(text), &w.State), text)
		require.Equal(t, before, w.encoded())
	}
}

func TestTwelveThousandWaitingRunsAreSmall(t *testing.T) {
	w := large(t, Fleet{}, 12_000, 0)
	size := len(w.encoded())
	require.Less(t, w.EncodedSize(), 1_000_000)
	require.LessOrEqual(t, size, w.EncodedSize())
	require.InEpsilon(t, size, w.EncodedSize(), 0.1)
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
	require.GreaterOrEqual(t, w.EncodedSize(), len(w.encoded()))
	w.finish("gang")
	w.RemoveFleet("pool")
	w.RemoveFleet("cloud")
	w.SetHostAside("a", w.now, w.now)
	w.SetOfferAside("big", w.now, w.now)
	w.SetRentingAside(Key{Run: "urgent"}, w.now, w.now)
	require.JSONEq(t, `{"v":1}`, string(w.encoded()))
	require.Equal(t, new(State).EncodedSize(), w.EncodedSize())
	require.Zero(t, len(w.names)+len(w.replicas)+len(w.shapeByAddr)+len(w.leaseByKey))
}

func TestSetPriorityReachesEveryReplica(t *testing.T) {
	w := cluster(t, Fleet{}, 1)
	w.submit("other", 2, priority(1))
	for _, replica := range []int{4, 0, 7} {
		w.submit("service", 1, func(r *Request) { r.Key.Replica = replica })
	}
	w.starts("service@a")
	require.Equal(t, []Key{{"service", 0}, {"service", 4}, {"service", 7}}, w.Keys("service"))
	w.SetPriority("service", 2)
	l, _ := w.LeaseOf(Key{"service", 4})
	require.Equal(t, 2, l.Request.Priority)
	var order []string
	for _, r := range w.Head(5) {
		order = append(order, fmt.Sprint(r.Key, r.Priority))
	}
	require.Equal(t, []string{"{service 0} 2", "{service 7} 2", "{other 0} 1"}, order)
	require.Equal(t, w.Requests()[:2], w.Head(2))
}

func TestRestartMovesALeasesEnd(t *testing.T) {
	w := cluster(t, Fleet{}, 1)
	w.running("holder", "a", 1, lasts(time.Hour))
	w.submit("next", 1)
	w.wait(time.Minute)
	w.Restart(w.lastID, w.now)
	require.Equal(t, w.now.Add(time.Hour), w.why("next").EstimatedStart)
}
