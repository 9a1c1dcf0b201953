package spec

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestRunDefaults(t *testing.T) {
	run := mustParse(t, service).Run
	require.Equal(t, 5*time.Minute, run.StopDurationOrDefault().Std())
	require.Equal(t, 5*time.Minute, run.IdleDurationOrDefault().Std())
	require.True(t, run.MaxDurationOrDefault().IsOff())
	require.Greater(t, Off.Std()+Off.Std(), Off.Std(), "adding two durations that are off overflows")
	require.True(t, run.AuthOrDefault() && run.StripPrefixOrDefault() && run.SingleBranchOrDefault())
	require.False(t, mustParse(t, dev).Run.SingleBranchOrDefault())
	require.Equal(t, 1, run.ReplicaCount())
	require.False(t, run.Retry.Has(RetryError))
	require.True(t, run.SpotPolicy.Allows(false))
	require.False(t, run.SpotPolicy.Allows(true))
}

func TestNodeGroups(t *testing.T) {
	ls := []string{"ls"}
	for text, want := range map[string][]Group{
		task:                                   {{Nodes: 1, Commands: ls}},
		task + "nodes: 3\nresources: {cpu: 2}": {{Nodes: 3, Commands: ls, Resources: Resources{CPU: CPU{Count: exactly(2)}}}},
		service + "replicas: 4":                {{Nodes: 1}},
		dev + "init: ls":                       {{Nodes: 1, Commands: ls}},
		"type: task\nimage: a\ngroups: [{name: head}, {nodes: 2, commands: ls}]": {{Name: "head", Nodes: 1}, {Nodes: 2, Commands: ls}},
	} {
		require.Equal(t, want, mustParse(t, text).Run.NodeGroups(), text)
	}
}

func TestProbeDefaults(t *testing.T) {
	require.Empty(t, mustParse(t, service).Run.ProbesOrDefault())
	require.Empty(t, mustParse(t, service+"model: m\nprobes: []").Run.ProbesOrDefault())
	require.Equal(t,
		[]Probe{{URL: "/", Method: "get", Timeout: Duration(10 * time.Second), Interval: Duration(15 * time.Second), ReadyAfter: 1}},
		mustParse(t, service+"model: m\nprobes: [{type: http}]").Run.ProbesOrDefault())

	implied := mustParse(t, service+`model: a"b`).Run.ProbesOrDefault()
	require.Len(t, implied, 1)
	require.Equal(t, "POST /v1/chat/completions", implied[0].Method.HTTP()+" "+implied[0].URL)
	require.JSONEq(t, `{"model":"a\"b","messages":[{"role":"user","content":"hi"}],"max_tokens":1}`, implied[0].Body)
}

func TestHostsInherit(t *testing.T) {
	fleet := mustParse(t, string(samples(t)["testdata/ssh-fleet.yml"])).Fleet
	shared := &ProxyJump{Hostname: "jump.example.com", Port: 22, User: "gate", IdentityFile: "~/.ssh/fleet"}
	require.Equal(t, []Host{
		{Hostname: "node-1", Port: 2222, User: "ubuntu", IdentityFile: "~/.ssh/fleet", ProxyJump: shared, Blocks: BlocksAuto},
		{Hostname: "2001:db8::1", Port: 22, User: "root", IdentityFile: "~/.ssh/fleet", ProxyJump: shared, Blocks: BlocksAuto},
		{Hostname: "node-3", Port: 2222, User: "ubuntu", IdentityFile: "~/.ssh/third", Blocks: 2,
			ProxyJump: &ProxyJump{Hostname: "other", Port: 23, User: "ubuntu", SSHKey: "jump key\n"}},
	}, fleet.Hosts())
}

func TestBackendOptionsApplyToTheirBackendAlone(t *testing.T) {
	run := mustParse(t, task+"offer_order: price\nmin_cuda: 12\nbackend_options: [{type: vastai, offer_order: score, min_reliability: 0}]").Run
	require.Equal(t, OfferPolicy{OfferOrder: OrderScore, MinCUDA: 12, MinReliability: new(0.0)}, run.For("vastai"))
	require.Equal(t, OfferPolicy{OfferOrder: OrderPrice, MinCUDA: 12}, run.For("runpod"))
}

func TestRangeContains(t *testing.T) {
	r := Range[int]{Min: new(2), Max: new(4)}
	for n, want := range map[int]bool{1: false, 2: true, 4: true, 5: false} {
		require.Equal(t, want, r.Contains(n), n)
	}
	require.True(t, Range[Size]{}.Contains(1e6))
}

func TestScheduleNext(t *testing.T) {
	friday := time.Date(2027, 1, 1, 9, 0, 0, 0, time.FixedZone("east", 3600)) // 08:00 UTC
	for cron, want := range map[string]string{
		`"0 8 * * MON-FRI"`:         "2027-01-04T08:00:00Z",
		`"30 8 * * *"`:              "2027-01-01T08:30:00Z",
		`"0 0 * * 7"`:               "2027-01-03T00:00:00Z",
		`"0 0 * * sat-sun"`:         "2027-01-02T00:00:00Z",
		`"0 0 29 2 *"`:              "2028-02-29T00:00:00Z",
		`["@weekly", "0 12 * * *"]`: "2027-01-01T12:00:00Z",
	} {
		require.Equal(t, want, mustParse(t, task+"schedule: {cron: "+cron+"}").Run.Schedule.Next(friday).Format(time.RFC3339), cron)
	}
}
