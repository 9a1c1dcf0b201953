package e2e

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/cloud"
	"github.com/berth-run/berth/internal/testkit/berthtest"
	"github.com/berth-run/berth/internal/testkit/cloudtest"
	"github.com/berth-run/berth/internal/testkit/sshtest"
)

func TestCLIManagesRuns(t *testing.T) {
	t.Parallel()
	r := berthtest.Start(t, berthtest.Options{LocalBlocks: 1})
	require.Empty(t, r.CLI("ps"))
	r.Hold("holder")
	r.Reach("holder", api.RunRunning)
	for _, name := range []string{"early", "late"} {
		r.Hold(name)
		r.Reach(name, api.RunPending)
	}
	require.Regexp(t, `^NAME .*\nlate +admin +pending .*\nearly .*\nholder +admin +running .*\n$`, r.CLI("ps"))
	require.Len(t, cliJSON[api.Page[api.Run]](t, r, "ps", "-n", "2").Items, 2)
	watch := r.Spawn("watch", r.ClientCommand("ps", "-w"))
	r.Until("the first table", func() bool { return strings.Contains(watch.Log(), "holder") })
	require.Equal(t, "holder\n:4\n", r.CLI("__complete", "stop", "h"))

	require.Equal(t, 60, cliJSON[api.Run](t, r, "priority", "late", "60").Priority)
	r.Until("late to lead the queue", func() bool { return cliJSON[api.Why](t, r, "why", "late").Position == 1 })
	require.Regexp(t, `\n1 +late .* busy .*\n2 +early `, r.CLI("queue"))
	require.Regexp(t, `Waiting for +holder`, r.CLI("why", "late"))
	require.Contains(t, r.Apply(berthtest.Task("hasty", "true"), "--dry-run"), "It would fail at once")
	cliFails(t, r, "100", "priority", "late", "101")

	cliFails(t, r, "erly", "stop", "-y", "late", "erly")
	require.Equal(t, api.RunPending, r.Run("late").Status, "a typo in one name stops no run")
	follow := r.Spawn("follow", r.ClientCommand("logs", "-f", "late"))
	events := r.Spawn("events", r.ClientCommand("event", "-w", "--json", "--run", "late"))
	r.CLI("stop", "-y", "--wait", "early", "holder")
	require.Equal(t, api.ReasonStoppedByUser, r.Run("holder").Reason)
	require.Equal(t, "At the request of admin", r.Run("holder").Message)
	r.Release("late")
	code, err := follow.Wait()
	require.NoError(t, err)
	require.Zero(t, code)
	require.Contains(t, follow.Log(), "released\n")
	all := cliJSON[api.Page[api.Event]](t, r, "event", "--run", "late").Items
	r.Until("each event, once", func() bool { return strings.Count(events.Log(), "\n") == len(all) })
	require.Equal(t, len(all), strings.Count(r.CLI("logs", "-d", "late"), "\n"))

	r.Until("the table to follow", func() bool { return strings.Contains(watch.Log(), " done ") })
	require.Regexp(t, `^NAME .*\nlate +admin +done .*\n$`, r.CLI("ps"), "with nothing active, the last run")
	require.Regexp(t, `(?s)Status +done.*job=0 +1 +done.*type: task`, r.CLI("run", "get", "late"))
	require.JSONEq(t, string(r.Send(http.MethodGet, "runs/late", nil).Body), r.CLI("run", "get", "late", "--json"))
	r.CLI("delete", "-y", "late")
	require.NotContains(t, r.CLI("ps", "-a", "-v"), "late")
	require.Regexp(t, `(?s)\nlate +admin .*Total`, r.CLI("cost"), "a deleted run stays on the bill")
	rows, err := csv.NewReader(strings.NewReader(r.CLI("cost", "--by", "user", "--csv"))).ReadAll()
	require.NoError(t, err)
	require.Equal(t, "admin", rows[1][0])
}

func TestCLIManagesAFleet(t *testing.T) {
	t.Parallel()
	r := berthtest.Start(t, berthtest.Options{})
	noDocker := []string{"DOCKER_HOST=unix://" + r.Path("no-docker.sock")}
	good := sshtest.Start(t, sshtest.Config{Address: "127.0.0.2", GPUs: 2, Env: noDocker})
	bad := sshtest.Start(t, sshtest.Config{Address: "127.0.0.3", GPUs: 2, Env: noDocker})
	key := bad.KeyFile
	bad.KeyFile = good.KeyFile
	cliFails(t, r, `(?s)1 of 2 hosts in lab cannot take jobs.*lab-1 \(127.0.0.3\): .*key`, "apply", "-y", "-f", cliFile(t, r, berthtest.SSHFleet("lab", good, bad)))
	bad.KeyFile = key
	require.Regexp(t, `lab-0 .*H100:80GB:2 .* idle +0/2\n.*lab-1 .* idle`, r.Apply(berthtest.SSHFleet("lab", good, bad)))

	got := r.TryCLI("apply", "-y", "-f", cliFile(t, r, berthtest.Task("gang", `test $BERTH_NODE_RANK = 0 || { echo broken; exit 3; }`, "sleep 600").With("nodes", 2)))
	require.Equal(t, 3, got.Code, got.Stderr)
	require.Contains(t, got.Stderr, "Job 1 failed first. Its log, which `berth logs gang` prints whole, ends with:\nbroken\n")
	require.Equal(t, "broken\n", r.CLI("logs", "gang"))
	require.Equal(t, "broken\n", r.CLI("logs", "gang", "--job", "1"))

	r.CLI("fleet", "drain", "lab", "127.0.0.2")
	require.NoError(t, bad.SetGPULoad(55))
	r.Submit(r.HoldTask("train").GPUs(1))
	require.Equal(t, "lab-1", r.Reach("train", api.RunRunning).Jobs[0].Instance)
	require.Regexp(t, `lab-0 .* idle \(drained\) .*\n.*lab-1 .* busy +1/2 +train\n`, r.CLI("fleet"))
	r.Until("a reading", func() bool { return strings.Contains(r.CLI("metrics", "train"), " 55% ") })
	cliFails(t, r, "train", "fleet", "delete", "-y", "lab")
	cliFails(t, r, "choose one of: lab-0, lab-1", "fleet", "drain", "lab", "lab-7")
	r.CLI("fleet", "drain", "lab", "--evict")
	r.Reach("train", api.RunFailed)
	r.CLI("fleet", "undrain", "lab")

	require.NoError(t, good.ChangeHostKey())
	cliFails(t, r, "berth fleet trust", "apply", "-y", "-f", cliFile(t, r, berthtest.SSHFleet("lab", good, bad)))
	r.CLI("fleet", "trust", "lab", "lab-0")
	require.Equal(t, 2, strings.Count(r.CLI("fleet", "get", "lab"), " idle "))
	r.CLI("fleet", "delete", "-y", "lab", "-i", "1")
	require.Len(t, cliJSON[api.Fleet](t, r, "fleet", "get", "lab").Instances, 1)
	r.CLI("delete", "-y", "-f", r.Path("lab.yml"))
	require.Empty(t, cliJSON[api.List[api.Fleet]](t, r, "fleet").Items)
}

func cliWithBackend(t *testing.T, provider *cloudtest.Cloud) *berthtest.Rig {
	t.Helper()
	backend, err := json.Marshal(provider.Config())
	require.NoError(t, err)
	return berthtest.Start(t, berthtest.Options{ServerYML: fmt.Sprintf("projects: [{name: main, backends: [%s]}]", backend)})
}

func TestCLIOfferAndPlanAgree(t *testing.T) {
	t.Parallel()
	offers := []cloudtest.Offer{{Number: 1, GPUs: 1, Price: 0.1, Reliability: 0.91, DownloadMbps: 60}}
	for number := 2; number <= 60; number++ {
		offers = append(offers, cloudtest.Offer{Number: number, GPUs: 1, Price: float64(number)})
	}
	r := cliWithBackend(t, cloudtest.Start(t, cloud.VastAI, cloudtest.Options{Offers: offers}))
	r.Apply(berthtest.Config{"type": "fleet", "name": "cloud", "nodes": "0..1"})
	file := cliFile(t, r, berthtest.Task("rent", "true").GPUs(1).With("image", "example/train:1"))

	listed := cliJSON[api.Plan](t, r, "offer", "--gpu", "1").Offers
	require.Len(t, listed, 25, "the 24 cheapest, and the 24 cheapest that are dependable")
	require.Contains(t, r.TryCLI("offer", "--gpu", "1").Stderr, "vastai lists only its first offers")
	require.NotContains(t, r.TryCLI("offer", "--gpu", "1", "--max-price", "3.5").Stderr, "only its first offers")
	require.Equal(t, listed[:3], cliJSON[api.Plan](t, r, "apply", "--dry-run", "-f", file).Offers)
	require.Regexp(t, `Shown 3 of 25 offers.*\nThe cheapest .* \$0\.1\d* an hour`, r.CLI("apply", "--dry-run", "-f", file))
	require.Equal(t, "1", cliJSON[api.Plan](t, r, "offer", "-f", file, "--offer-order", "price").Offers[0].InstanceType)
	require.Equal(t, 2, cliJSON[api.Plan](t, r, "offer", "--max-price", "3.5", "--min-download-mbps", "500").TotalOffers)
	require.Regexp(t, `\nH100\S* +1 .* 25 of 25 +vastai`, r.CLI("offer", "--group-by", "gpu"))
}

func TestCLIWaitsForRentedMachinesToComeAndGo(t *testing.T) {
	t.Parallel()
	provider := cloudtest.Start(t, cloud.Lambda, cloudtest.Options{SSH: true, Env: []string{"DOCKER_HOST=unix://" + t.TempDir() + "/none"}})
	r := cliWithBackend(t, provider)
	require.Regexp(t, `\ncloud +cloud-0 +lambda .* \$1\.00 +idle `, r.Apply(berthtest.Config{"type": "fleet", "name": "cloud", "nodes": 1}))
	require.Len(t, provider.Machines(), 1)
	r.CLI("fleet", "delete", "-y", "cloud")
	require.Empty(t, provider.Machines())
	cheap := berthtest.Config{"type": "fleet", "name": "cheap", "nodes": 1, "max_price": 0.01}
	cliFails(t, r, "cheap has 0 of 1 machine, and none is being rented", "apply", "-y", "-f", cliFile(t, r, cheap))
}

func TestCLIOnboardsAColleague(t *testing.T) {
	t.Parallel()
	r := berthtest.Start(t, berthtest.Options{LocalBlocks: 1})
	r.CLI("project", "create", "research")
	token := strings.TrimSpace(r.CLI("user", "add", "guest"))
	laptop := func(stdin string, args ...string) berthtest.Result {
		cmd := r.Command(r.Binaries.Berth(), args...)
		cmd.Stdin = strings.NewReader(stdin)
		return r.Exec(cmd)
	}
	require.Contains(t, laptop("wrong\n", "project", "add", "research", "--url", r.URL).Stderr, "does not accept this token")
	require.Contains(t, laptop(token, "project", "add", "research", "--url", r.URL).Stderr, "berth project member add guest --project research")
	r.CLI("project", "member", "add", "guest", "--project", "research")
	r.CLI("project", "member", "add", "guest", "--role", "viewer")
	require.Zero(t, laptop(token+"\n", "project", "add", "--name", "research", "--url", r.URL).Code)
	require.Contains(t, laptop("", "whoami").Stdout, "research (user, in use)")
	require.Zero(t, laptop("", "project", "set-default", "main").Code)
	require.Contains(t, laptop("", "whoami").Stdout, "main (viewer, in use)")
	require.NotContains(t, laptop("", "project", "list", "--json").Stdout, token)
	saved, err := os.Stat(r.Path(".berth", "client.yml"))
	require.NoError(t, err)
	require.EqualValues(t, 0o600, saved.Mode().Perm())
	require.Equal(t, 1, laptop("", "secret", "set", "KEY", "value").Code)

	require.Zero(t, cliTyped(r, "hunter2\n", "secret", "set", "KEY").Code)
	r.Apply(berthtest.Task("reads", `test "$KEY" = hunter2`).With("env", []string{"KEY=${{ secrets.KEY }}"}))
	require.Regexp(t, `^NAME .*\nKEY +admin +just now\n$`, r.CLI("secret"))
	r.CLI("secret", "delete", "-y", "KEY")
	cliFails(t, r, "KEY", "secret", "get", "KEY")

	second := cliJSON[api.Token](t, r, "user", "token", "create", "ci", "--user", "guest", "--expires-in", "1d")
	require.Contains(t, r.User(second.Token).CLI("user", "token", "list"), second.ID)
	r.CLI("user", "token", "revoke", "-y", second.ID, "--user", "guest")
	cliFails(t, r.User(second.Token), "revoked", "ps")
	require.Regexp(t, `admin +secret\.\w+ +KEY`, r.CLI("audit"))
	require.Contains(t, r.CLI("temporal", "env"), "export TEMPORAL_ADDRESS='127.0.0.1:")
	require.True(t, strings.HasPrefix(r.CLI("signin"), r.URL+"/"))
	r.CLI("user", "delete", "-y", "guest")
	require.Equal(t, 1, laptop("", "ps").Code)
}
