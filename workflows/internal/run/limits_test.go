package run_test

import (
	"crypto/rand"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/activities/hook"
	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit/spectest"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
	"github.com/berth-run/berth/workflows/internal/virtual"
)

// most is past the limit on replicas and nodes, as in a run that an earlier release accepted.
const most = 1000

// resize gives the run more replicas or nodes than a submission may have.
func (r *rig) resize(yaml string, count int) {
	config, _, err := spec.Parse("test.yml", []byte(yaml))
	require.NoError(r.t, err)
	if config.Run.Type == spec.TypeService {
		config.Run.Replicas = spectest.Exactly(count)
	} else {
		config.Run.Nodes = count
	}
	r.in.Terms = wire.TermsOf(config.Run, 1, 1)
}

// keepLimits has the rig fail the test where Temporal would fail the workflow.
func (r *rig) keepLimits() {
	r.KeepLimits(func(input any) int {
		report, _ := input.(wire.RunReport)
		return 3 * len(report.Demands) // a wake, a withdrawal and a grant
	})
}

// noise is text that does not compress well.
func noise(size int) string {
	var text strings.Builder
	for text.Len() < size {
		text.WriteString(rand.Text())
	}
	return text.String()[:size]
}

// longList is a key of 770 KB that is part of the shape.
func longList() string {
	names := make([]string, 1000)
	for i := range names {
		names[i] = noise(768)
	}
	return "instance_types: [" + strings.Join(names, ",") + "]\n"
}

func TestTheLargestServiceStartsOutlivesARestartAndStops(t *testing.T) {
	t.Parallel()
	r := newService(t, "", serves)
	r.resize(service+longList(), most)
	r.keepLimits()
	r.stopTakes = time.Minute
	r.At(time.Hour, func() { virtual.Signal(r.World, wire.Reattach, wire.None{}) })
	r.stopAt(day+time.Second, api.ReasonAbortedByUser)
	require.Equal(t, api.ReasonAbortedByUser, r.run().Reason)

	require.Len(t, r.jobs, most)
	for _, j := range r.jobs {
		require.Less(t, j.began, time.Minute)
		require.Less(t, j.ended, day+2*time.Second)
	}
	require.Less(t, r.Executions, 20, "restarting the watches must not itself fill the history")
	for _, report := range r.reports[:len(r.reports)-1] {
		require.False(t, report.Standing.Status.Final(), "the run was final before its broker had every release")
	}
}

func TestTheLargestServiceCanFailWithLongMessages(t *testing.T) {
	t.Parallel()
	r := newService(t, "")
	r.resize(service+"retry: {on_events: [error], max_attempts: 2}", most)
	r.keepLimits()
	r.script = func(wire.JobOrder) script {
		return script{readyAfter: forever, outcome: wire.Outcome{Ending: wire.StartFailed, Message: noise(4000)}}
	}
	require.Equal(t, api.ReasonRetryLimit, r.run().Reason)
	require.Len(t, r.jobs, 2*most)
}

func TestTheLargestGangIsStoppedWhenOneRankFails(t *testing.T) {
	t.Parallel()
	r := newTask(t, "")
	r.resize("type: task\ncommands: [train]\nmax_duration: 1h", most)
	r.keepLimits()
	r.script = func(order wire.JobOrder) script {
		if order.Rank == most-1 {
			return crashes
		}
		return runsOn
	}
	require.Equal(t, api.ReasonJobFailed, r.run().Reason)
	require.Len(t, r.jobs, most)
	require.Less(t, r.Now(), 2*time.Minute)
}

func TestHooksWithLargeInputsAndResultsLetEveryJobStart(t *testing.T) {
	for name, c := range map[string]struct {
		yaml                string
		hooks, leases, jobs int
	}{
		"many replicas":          {service + "replicas: 256\n", 1, 256, 256},
		"many nodes":             {"type: task\ncommands: [train]\nnodes: 256\n", 1, 1, 256},
		"large configuration":    {service + "replicas: 8\n" + longList(), 1, 8, 8},
		"a chain that is larger": {service + longList(), 8, 1, 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := &hooked{rig: newRig(t, c.yaml)}
			h.keepLimits()
			h.script = func(wire.JobOrder) script { return serves }
			h.stopAt(day, api.ReasonStoppedByUser)
			config := json.RawMessage(`"` + strings.Repeat("x", h.in.Terms.ConfigSize) + `"`)
			virtual.Serve(h.World, wire.DescribeRun, func(wire.RevisionRef) (hook.Run, error) { return hook.Run{Config: config}, nil })
			stored := map[int64]int{}
			virtual.Serve(h.World, wire.StoreHookEnv, func(in wire.HookEnv) (wire.None, error) {
				stored[in.Lease] = len(in.Env["LONG"])
				return wire.None{}, nil
			})
			virtual.ServeSlowly(h.World, hookActivity("env"), func(_ json.RawMessage, reply func(json.RawMessage)) {
				h.After(time.Second, func() { reply(json.RawMessage(`{"env": {"LONG": "` + noise(16<<10-4) + `"}}`)) })
			})
			for range c.hooks {
				h.list(wire.BeforeStart, "env", wire.Block)
			}
			for at := tick; at < 20*time.Second; at += 700 * tick { // news, on which a run may continue as new
				h.At(at, func() { virtual.Signal(h.World, wire.Wake, wire.LeaseRef{}) })
			}
			require.Equal(t, api.ReasonStoppedByUser, h.run().Reason)
			require.Len(t, h.jobs, c.jobs)
			require.Len(t, stored, c.leases)
			for _, j := range h.jobs {
				require.Equal(t, 16<<10-4, stored[j.Lease])
				require.Less(t, j.began, 20*time.Second)
			}
		})
	}
}

func TestEachTriggerReportsItsFirstReplica(t *testing.T) {
	r := newRig(t, service+"replicas: 2\nschedule: {cron: '0 6 * * *'}")
	r.script = func(wire.JobOrder) script { return script{runs: time.Hour} }
	r.stopAt(3*day, api.ReasonStoppedByUser)
	r.run()
	var firsts []int
	for _, report := range r.reports {
		if report.FirstReplica > 0 {
			firsts = append(firsts, report.FirstReplica)
		}
	}
	require.Equal(t, []int{2, 4}, firsts)
}
