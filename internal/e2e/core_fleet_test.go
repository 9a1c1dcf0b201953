package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/cloud"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit/berthtest"
	"github.com/berth-run/berth/internal/testkit/sshtest"
	"github.com/berth-run/berth/internal/testkit/storetest"
)

func TestSSHFleets(t *testing.T) {
	t.Parallel()
	onOneBerthd(t, berthtest.Start(t, berthtest.Options{}), map[string]func(*testing.T, *berthtest.Rig){
		"applying again adds, removes and detects": reapplyChangesHosts,
		"a hung host delays no other":              hungHostDelaysNoOther,
		"a check names what is missing":            checkNamesWhatIsMissing,
		"a job goes on once a new key is trusted":  jobOutlivesAChangedKey,
		"proxy_jump":                         hostBehindAJump,
		"drain, evict and undrain":           drainEvictUndrain,
		"a log outlives dropped connections": logOutlivesDroppedConnections,
		"a machine is one instance":          machineListedTwice,
		"a host keeps its GPUs and blocks":   hostKeepsItsGPUs,
		"an entrypoint needs no container":   entrypointOnTheHost,
		"a reboot interrupts":                rebootInterrupts,
	})
}

func reapplyChangesHosts(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "grow", 2, 1, 4)
	f.Apply(berthtest.SSHFleet("grow", f.hosts[0], f.hosts[1]))
	f.occupy("stays", 2)
	kept := f.instances()[0]

	cliFails(t, f.Rig, "while run stays uses it", "apply", "-y", "-f", cliFile(t, f.Rig, berthtest.SSHFleet("grow", f.hosts[1])))
	require.Len(t, f.instances(), 2)
	require.NoError(t, f.hosts[1].SetGPUs(3, true))
	f.applied()
	all := f.instances()
	require.Equal(t, []any{kept.ID, 3, "MI300X", 4}, []any{all[0].ID, len(all[1].Blocks), all[1].GPUName, all[2].GPUCount})

	f.Apply(berthtest.SSHFleet("grow", f.hosts[0], f.hosts[2]))
	require.Equal(t, []int{2, 0}, f.busyBlocks())
	f.Apply(berthtest.SSHFleet("heir", f.hosts[1])) // a removed host may join another fleet
	cliFails(t, f.Rig, "main/grow", "apply", "-y", "-f", cliFile(t, f.Rig, berthtest.SSHFleet("thief", f.hosts[0])))
	f.Release("stays")
	require.Equal(t, 1, f.Reach("stays", api.RunDone).Attempt)
}

func machineListedTwice(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "twice", 2).applied()
	f.occupy("twice-held", 1)
	renamed, _ := f.relayed() // the same machine, by another port
	both := f.config()
	both["ssh_config"].(berthtest.Config)["hosts"] = append(hostEntries(both), hostEntries(renamed)...)
	cliFails(t, f.Rig, "the same machine as twice-0", "apply", "-y", "-f", cliFile(t, f.Rig, both))
	f.applied().Until("the twin to go", func() bool { return len(f.instances()) == 1 })
	f.Release("twice-held")
	require.Equal(t, 1, f.Reach("twice-held", api.RunDone).Attempt)

	f.Apply(renamed)
	f.Until("the old name to go", func() bool { return len(f.instances()) == 1 })
	f.start(berthtest.Task("twice-renamed", "true").GPUs(2))
	f.Reach("twice-renamed", api.RunDone)
	cliFails(t, f.Rig, "main/twice", "apply", "-y", "-f", cliFile(t, f.Rig, berthtest.SSHFleet("twice-thief", f.hosts[0])))
}

func hostKeepsItsGPUs(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "driver", 2).applied()
	breakDriver := func() { require.NoError(t, f.hosts[0].Install("nvidia-smi", "echo 'no driver yet'; exit 9")) }
	f.occupy("driver-first", 1)
	breakDriver()
	require.NoError(t, f.hosts[0].Reboot())
	f.Reach("driver-first", api.RunFailed)
	require.Contains(t, f.awaitHealth(0, api.Unhealthy, 0, 1).Message, "no driver yet")
	require.NoError(t, f.hosts[0].SetGPUs(2, false))
	require.Len(t, f.applied().awaitInstance(0, api.InstanceIdle).Blocks, 2)

	f.occupy("driver-held", 1)
	require.NoError(t, f.hosts[0].SetGPUs(4, false))
	cliFails(t, f.Rig, "until its runs have ended", "apply", "-y", "-f", cliFile(t, f.Rig, f.config()))
	require.Len(t, f.instances()[0].Blocks, 2)
	f.Release("driver-held")
	require.Equal(t, 1, f.Reach("driver-held", api.RunDone).Attempt)

	breakDriver()
	f.CLI("fleet", "accept", "driver", "driver-0")
	require.Zero(t, f.awaitInstance(0, api.InstanceIdle).GPUCount)
}

func entrypointOnTheHost(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "entry", 1).applied()
	f.start(berthtest.Task("entered", "it's $HOME", "b c").With("entrypoint", `printf '<%s>\n'`))
	f.Reach("entered", api.RunDone)
	require.Equal(t, "<it's $HOME>\n<b c>\n", f.Logs("entered"))

	f.start(berthtest.Task("as-guest", "true").With("user", "guest").Queued())
	require.Contains(t, f.awaitWhy("as-guest", "never_fits").Message, "Give the run an image")
}

func hungHostDelaysNoOther(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "hung", 1, 1)
	config, relays := f.relayed()
	relays[0].Freeze()
	f.Apply(config, "-d")
	f.start(berthtest.Task("beside", "true").GPUs(1).Queued())
	require.Equal(t, "hung-1", f.Reach("beside", api.RunDone).Jobs[0].Instance)
	require.NotEqual(t, api.InstanceIdle, f.instances()[0].Status)
	relays[0].Restore()
	f.Apply(config)

	// A host that hangs while it is being claimed holds up only the run that was given it.
	relays[0].Freeze()
	f.start(berthtest.Task("stuck", "true").GPUs(1).Queued().With("instances", []string{"hung-0"}))
	f.start(berthtest.Task("passes", "true").GPUs(1).Queued())
	require.Equal(t, "hung-1", f.Reach("passes", api.RunDone).Jobs[0].Instance)
	require.Zero(t, f.Run("stuck").Attempt)
	relays[0].Restore()
	require.Equal(t, 1, f.Reach("stuck", api.RunDone).Attempt)
}

func checkNamesWhatIsMissing(t *testing.T, r *berthtest.Rig) {
	bin := t.TempDir()
	programs, err := filepath.Glob("/usr/bin/*")
	require.NoError(t, err)
	for _, program := range programs {
		if filepath.Base(program) != "mkfifo" {
			require.NoError(t, os.Symlink(program, filepath.Join(bin, filepath.Base(program))))
		}
	}
	f := newTestFleet(t, r, "lacking")
	f.hosts = append(f.hosts, sshtest.Start(t, sshtest.Config{Env: []string{"PATH=" + bin, withoutDocker}}))
	cliFails(t, f.Rig, "mkfifo is missing", "apply", "-y", "-f", cliFile(t, f.Rig, f.config()))
	require.Equal(t, api.InstanceFailed, f.instances()[0].Status)

	require.NoError(t, os.Symlink("/usr/bin/mkfifo", filepath.Join(bin, "mkfifo")))
	require.Regexp(t, "(?i)docker is missing", f.applied().awaitInstance(0, api.InstanceIdle).Message)
	f.start(berthtest.Task("imaged", "true").With("image", "example/train:1").Queued())
	require.Contains(t, f.awaitWhy("imaged", "never_fits").Hosts[0].Reason, "Docker")
}

func jobOutlivesAChangedKey(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "rekeyed", 2).applied()
	f.occupy("rekey-first", 1)
	require.NoError(t, f.hosts[0].ChangeHostKey())
	f.start(f.HoldTask("rekey-second").GPUs(1))
	f.Until("the refusal", func() bool { return strings.Contains(f.instances()[0].Message, "berth fleet trust rekeyed rekeyed-0") })
	require.Empty(t, f.Starts("rekey-second"))
	f.CLI("fleet", "trust", "rekeyed", "rekeyed-0")
	f.Release("rekey-first")
	require.Equal(t, 1, f.Reach("rekey-first", api.RunDone).Attempt)
	require.Equal(t, "held\nreleased\n", f.Logs("rekey-first"))
	f.CLI("stop", "-y", "--wait", "rekey-second")
}

func hostBehindAJump(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "inner", 1)
	jump := sshtest.Start(t, sshtest.Config{})
	config := f.config()
	hostEntries(config)[0]["proxy_jump"] = berthtest.Config{"hostname": jump.Address, "port": jump.Port, "user": jump.User, "identity_file": jump.KeyFile}
	f.Apply(config)
	f.start(berthtest.Task("jumped", `echo "$HOME"`).GPUs(1))
	f.Reach("jumped", api.RunDone)
	require.Equal(t, f.hosts[0].Home+"\n", f.Logs("jumped"))
	require.NoDirExists(t, filepath.Join(jump.Home, ".berth"))

	require.NoError(t, jump.ChangeHostKey())
	cliFails(t, f.Rig, "berth fleet trust", "apply", "-y", "-f", cliFile(t, f.Rig, config))
}

func drainEvictUndrain(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "drained", 2, 1).applied()
	f.CLI("fleet", "drain", "drained", "drained-1")
	f.start(f.HoldTask("mover").GPUs(1).With("retry", "no-capacity"))
	f.AwaitStarts("mover", 1)
	f.CLI("fleet", "drain", "drained", "drained-0")
	f.start(berthtest.Task("shut-out", "true").GPUs(2).Queued())
	f.awaitWhy("shut-out", "unavailable")
	require.Equal(t, 1, f.Reach("mover", api.RunRunning).Attempt)

	f.CLI("fleet", "drain", "drained", "drained-0", "--evict")
	f.Reach("mover", api.RunPending)
	f.CLI("fleet", "undrain", "drained", "drained-1")
	f.Release("mover")
	run := f.Reach("mover", api.RunDone)
	require.Equal(t, []any{2, "drained-1"}, []any{run.Attempt, run.Jobs[0].Instance})
	require.Equal(t, api.RunPending, f.Run("shut-out").Status)
	f.CLI("fleet", "undrain", "drained")
	f.Reach("shut-out", api.RunDone)
}

func logOutlivesDroppedConnections(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "flaky", 1)
	config, relays := f.relayed()
	f.Apply(config)
	f.start(berthtest.Task("counter", `n=0; until [ -e `+f.Path("counter.go")+` ]; do seq $((n + 1)) $((n += 50)); sleep 0.02; done; echo "end $n"`).GPUs(1))
	for range 3 {
		seen := len(f.Logs("counter"))
		f.Until("more output", func() bool { return len(f.Logs("counter")) > seen+1000 })
		relays[0].Cut()
		relays[0].Restore()
	}
	relays[0].Cut()
	f.Release("counter")
	relays[0].Restore()
	require.Equal(t, 1, f.Reach("counter", api.RunDone).Attempt)
	lines := strings.Split(strings.TrimSuffix(f.Logs("counter"), "\n"), "\n")
	for i, line := range lines[:len(lines)-1] {
		require.Equal(t, fmt.Sprint(i+1), line)
	}
	require.Equal(t, fmt.Sprint("end ", len(lines)-1), lines[len(lines)-1])
}

func rebootInterrupts(t *testing.T, r *berthtest.Rig) {
	f := newTestFleet(t, r, "rebooted", 2).applied()
	f.occupy("boot-once", 1)
	f.start(f.HoldTask("boot-again").GPUs(1).With("retry", berthtest.Config{"on_events": "error"}))
	f.AwaitStarts("boot-again", 1)
	require.NoError(t, f.hosts[0].Reboot())
	run := f.Reach("boot-once", api.RunFailed)
	require.Equal(t, api.ReasonInterrupted, run.Reason)
	require.Contains(t, run.Message, "restarted")
	f.Release("boot-again")
	require.Equal(t, 2, f.Reach("boot-again", api.RunDone).Attempt)
}

func TestALostHostIsReplacedAndClearedWhenItReturns(t *testing.T) {
	t.Parallel()
	f := newTestFleet(t, berthtest.Start(t, berthtest.Options{Args: []string{"--lost-after", "4s"}}), "lossy", 1, 2)
	config, relays := f.relayed()
	f.Apply(config)
	f.start(berthtest.Task("moves", lockGPUs, `echo "attempt $BERTH_ATTEMPT"`, `[ $BERTH_ATTEMPT = 2 ] || sleep 600`).GPUs(1).With("retry", "no-capacity"))
	f.awaitOutput("moves", "attempt 1")
	require.Equal(t, "lossy-0", f.Run("moves").Jobs[0].Instance)

	relays[0].Cut()
	require.Equal(t, "lossy-1", f.Reach("moves", api.RunDone).Jobs[0].Instance)
	require.Equal(t, "attempt 1\n", f.logOf("moves", "attempt=1"))
	require.Equal(t, api.InstanceUnreachable, f.instances()[0].Status)

	// The first attempt still runs there, with the lock.
	f.start(berthtest.Task("heir", lockGPUs).GPUs(1).Queued().With("instances", []string{"lossy-0"}))
	f.awaitWhy("heir", "unavailable")
	relays[0].Restore()
	f.Reach("heir", api.RunDone)

	// A host that never returns can be removed under its run.
	f.occupy("doomed", 2)
	relays[1].Cut()
	f.awaitInstance(1, api.InstanceUnreachable)
	f.API(http.MethodDelete, "fleets/lossy?instance=1", nil, nil)
	require.Equal(t, api.ReasonInterrupted, f.Reach("doomed", api.RunFailed).Reason)
	f.Until("its removal", func() bool { return len(f.instances()) == 1 })

	// If it is listed again, the new instance takes it over and clears it.
	relays[1].Restore()
	f.Apply(config)
	f.start(berthtest.Task("after", "true").GPUs(2))
	f.Reach("after", api.RunDone)
}

func TestAnUnfitRentedMachineIsKeptWhileItRunsAJob(t *testing.T) {
	t.Parallel()
	const lostAfter = 2 * time.Second
	playRentScenarios(t, map[string]rentScenario{"unfit": {provider: cloud.Lambda, play: func(t *testing.T, p tenant) {
		p.applyFleet(cloudFleet("0..1").With("idle_duration", "1h"))
		p.Submit(p.hold("task"))
		p.running("task")
		instance := p.instances()[0]
		require.NoError(t, p.cloud.Machines()[0].Host.SetGPUs(0, false))
		p.Stop()
		db := databaseOf(t, p.Rig)
		_, err := db.Exec(db.Rebind(`UPDATE instances SET status = 'unreachable', version = version + 1 WHERE id = ?`), instance.ID)
		require.NoError(t, err)
		p.Start()
		p.Until("the loss to be seen", func() bool { return p.instances()[0].Health.Status == api.Unhealthy })
		time.Sleep(6 * lostAfter) // an idle machine gets five
		p.finish("task")
		p.awaitReturned(1)
		require.Contains(t, p.said("fleet=cloud"), "it is unhealthy")
	}}}, "--lost-after", lostAfter.String())
}

func TestRentedContainersArePassedOverForWhatTheyCannotGive(t *testing.T) {
	t.Parallel()
	playRentScenarios(t, map[string]rentScenario{"pods": {provider: cloud.RunPod, play: func(t *testing.T, p tenant) {
		task := func(name string, commands ...string) berthtest.Config {
			return berthtest.Task(name, commands...).With("image", "example/train:1").GPUs(1).Queued()
		}
		p.applyFleet(cloudFleet("0..1"))
		p.Submit(task("guest", "true").With("user", "guest"))
		p.awaitWhy("guest", "no_offers", "only as root")
		p.Submit(task("bare"))
		p.awaitWhy("bare", "no_offers", "its image's own entrypoint")
		p.applyFleet(cloudFleet("0..1").With("allow_host_access", false))
		p.Submit(task("confined", "true"))
		p.awaitWhy("confined", "no_offers", "cannot keep its jobs apart")
		require.Empty(t, p.cloud.History())
	}}})
}

// databaseOf connects beside berthd, to set up what would take too long to come about.
func databaseOf(t *testing.T, r *berthtest.Rig) *sqlx.DB {
	return storetest.Database{Config: store.Config{SQLitePath: r.Path("data", "berth.db"), PostgresURL: r.Options.DatabaseURL}}.SQL(t)
}
