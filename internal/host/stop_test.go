package host_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/testkit"
	"github.com/berth-run/berth/internal/testkit/sshtest"
)

// program is a command that runs a script as a process of its own, as a trainer would be.
func program(script string) string { return "sh -c '" + script + "' 2>/dev/null" }

const forever = "while :; do sleep 0.05; done"

func testCheckpoint(t *testing.T, r *rig, job host.Job) {
	job.Commands = []string{program(`trap "echo saving; sleep 0.5; echo saved; exit 0" INT; echo up; ` + forever), "echo next"}
	w := r.start(job).await("up\n")
	require.NoError(t, r.Stop(r.ctx, job.ID, time.Hour))
	w.await("saving\n")
	require.NoError(t, r.Stop(r.ctx, job.ID, time.Hour))
	exit, log := w.end()
	require.Equal(t, "up\nsaving\nsaved\n", log)
	require.Equal(t, host.Exit{Code: 130, Stopped: true}, timeless(exit))
}

func TestAStopLeavesTimeToCheckpoint(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) { testCheckpoint(t, r, r.job()) })
}

func TestPerlStandsInForSetsid(t *testing.T) {
	t.Parallel()
	r := busyboxRig(t)
	r.UseShell("/bin/sh") // busybox's own has setsid built in
	require.NoError(t, os.Remove(filepath.Join(r.bin, "setsid")))
	require.NoError(t, os.Symlink(testkit.Need(t, "perl", "perl"), filepath.Join(r.bin, "perl")))
	testCheckpoint(t, r, r.job())
}

func testEscalation(t *testing.T, r *rig, job host.Job) {
	const grace = 6 * time.Second
	job.Commands = []string{program(`trap "echo int" INT; trap "echo term" TERM; echo up; ` + forever)}
	w := r.start(job).await("up\n")
	asked := time.Now()
	require.NoError(t, r.Stop(r.ctx, job.ID, grace))
	w.await("term\n")
	require.GreaterOrEqual(t, time.Since(asked), grace/2)
	exit, log := w.end()
	require.GreaterOrEqual(t, time.Since(asked), grace)
	require.Equal(t, "up\nint\nterm\n", log)
	require.Equal(t, host.Exit{Code: 137, Stopped: true}, timeless(exit))
}

func TestAStopEscalates(t *testing.T) {
	t.Parallel()
	r := busyboxRig(t)
	testEscalation(t, r, r.job())
}

func TestAShorterGraceWins(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		job := r.job(program(`trap "echo int" INT; echo up; ` + forever))
		w := r.start(job).await("up\n")
		require.NoError(t, r.Stop(r.ctx, job.ID, -1))
		w.await("int\n")
		require.NoError(t, r.Stop(r.ctx, job.ID, 7777*2*time.Second))
		require.NoError(t, r.Stop(r.ctx, job.ID, 0))
		exit, log := w.end()
		require.Equal(t, "up\nint\n", log)
		require.Equal(t, host.Exit{Code: 137, Stopped: true}, timeless(exit))
		eventually(t, "the longer timer to go", func() bool { return len(commandLines("sleep\x007777.000")) == 0 })
	})
}

func TestTheGraceOutlastsTheShell(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		job := r.job(program(`trap "" TERM; echo up; until [ -e "$DIR/open" ]; do sleep 0.05 || :; done; echo finished`)+" &", "wait")
		w := r.start(job).await("up\n")
		require.NoError(t, r.Stop(r.ctx, job.ID, time.Hour))
		eventually(t, "the shell to end", func() bool {
			record, _ := os.ReadFile(filepath.Join(r.state, "records", job.ID))
			return strings.Contains(string(record), "\nended ")
		})
		require.ErrorIs(t, r.Claim(r.ctx, host.Lease{ID: 99, Blocks: job.Lease.Blocks}), host.ErrBlocksBusy)
		r.open()
		_, log := w.end()
		require.Equal(t, "up\nfinished\n", log)
	})
}

// testBackground has shells and other programs in the background, which ignore SIGINT and would run for half an hour.
func testBackground(t *testing.T, r *rig, job host.Job) {
	job.Commands = []string{
		"sleep 3000 &", "sleep 3000 | cat &",
		program(`trap "sleep 0.3 && echo saved; exit" TERM; echo up; `+forever) + " &", "wait",
	}
	w := r.start(job).await("up\n")
	require.NoError(t, r.Stop(r.ctx, job.ID, time.Hour))
	exit, log := w.end()
	require.Equal(t, "up\nsaved\n", log)
	require.Equal(t, host.Exit{Code: 130, Stopped: true}, timeless(exit))
}

func TestAStopReachesProgramsInTheBackground(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) { testBackground(t, r, r.job()) })
}

func TestABackgroundProgramHearsOnceWhileTheForegroundCheckpoints(t *testing.T) {
	t.Parallel()
	r := sshRig(t, sshtest.Config{})
	// Its worker ignores SIGINT too, and is for it to end.
	server := `$|=1; $worker = fork or sleep; $SIG{TERM} = sub { print "term\n" }; print "serving\n";
		select undef, undef, undef, 0.05 until -e "$ENV{DIR}/done"; print "worker lives\n" unless waitpid $worker, 1; kill 9, $worker`
	job := r.job(testkit.Need(t, "perl", "perl")+" -e '"+server+"' &",
		`bash -c 'trap "" INT; echo up; `+gate+`; echo saved'`)
	w := r.start(job).await("serving\n").await("up\n")
	require.NoError(t, r.Stop(r.ctx, job.ID, time.Hour))
	w.await("term\n")
	r.open()
	w.await("saved\n")
	time.Sleep(300 * time.Millisecond) // for a second signal, if there were one
	require.NoError(t, os.WriteFile(filepath.Join(r.dir, "done"), nil, 0o600))
	_, log := w.end()
	require.True(t, strings.HasSuffix(log, "\nterm\nsaved\nworker lives\n"), log)
}

// escapees each hide in another way, and write their process IDs to $DIR/pids.
var escapees = []string{
	`hide='echo $$ >>"$0/pids"; exec sleep 600'; : >"$DIR/pids"`,
	`sh -c "$hide" "$DIR" &`,
	`(setsid sh -c "$hide" "$DIR" >/dev/null 2>&1 &)`,
	`(env -i PATH="$PATH" sh -c "$hide" "$DIR" >/dev/null 2>&1 &)`,
	`(env -i PATH="$PATH" setsid sh -c "$hide" "$DIR" &)`,
	`(env -i PATH="$PATH" setsid sh -c "$hide" "$DIR" >/dev/null 2>&1 &)`,
	`until [ $(wc -l <"$DIR/pids") = 5 ]; do sleep 0.01; done; echo up`,
}

func requireDead(t *testing.T, pids string) {
	require.NotEmpty(t, pids)
	for pid := range strings.FieldsSeq(pids) {
		require.Empty(t, procStat(pid), "process %s of %q lives", pid, pids)
	}
}

func TestNoDescendantOutlivesAJob(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		r.output(r.job(escapees...))
		requireDead(t, r.read("pids"))

		job := r.job(append(escapees[:len(escapees):len(escapees)], "sleep 1; echo old", "sleep 600")...)
		w := r.start(job).await("old\n")
		require.NoError(t, r.Stop(r.ctx, job.ID, 0))
		w.end()
		requireDead(t, r.read("pids"))
	})
}

func TestADaemonThatForksAsTheJobEndsIsFound(t *testing.T) {
	t.Parallel()
	r := localRig(t)
	for range 20 {
		r.output(r.job(`setsid sh -c '(sh -c "sleep 600; :" "$DIR/daemon" &) &' >/dev/null 2>&1 &`))
	}
	require.Empty(t, commandLines(r.dir+"/daemon"))
}

func TestAKilledSupervisorLeavesNoProcesses(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		job := r.job(append(escapees[:len(escapees):len(escapees)], `echo $PPID >"$DIR/supervisor"; echo $$ >>"$DIR/pids"; echo told`, "exec sleep 600")...)
		require.NoError(t, r.Start(r.ctx, job))
		eventually(t, "the job", func() bool { return len(strings.Fields(r.read("pids"))) == 6 })
		supervisor, err := strconv.Atoi(strings.TrimSpace(r.read("supervisor")))
		require.NoError(t, err)
		require.NoError(t, syscall.Kill(supervisor, syscall.SIGKILL))

		next := host.Lease{ID: 99, Blocks: job.Lease.Blocks}
		require.ErrorIs(t, r.Claim(r.ctx, next), host.ErrBlocksBusy)
		exit, _ := r.watch(job.ID).end()
		require.Equal(t, host.Exit{Code: -1, Vanished: true}, timeless(exit))
		requireDead(t, r.read("pids"))
		require.NoError(t, r.Claim(r.ctx, next))
	})
}

func TestAJobWhoseRecordIsDeletedKillsOnlyItsOwnProcesses(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		bystander := r.start(r.job("echo up", gate)).await("up")
		// It outlasts the second within which only young processes are searched.
		job := r.job(`setsid sleep 600 >/dev/null 2>&1 & echo $! $PPID >"$DIR/pids"`, "sleep 1.1", `rm "$RECORD"`)
		job.Env["RECORD"] = filepath.Join(r.state, "records", job.ID)
		require.NoError(t, r.Start(r.ctx, job))
		eventually(t, "its daemon and its supervisor to end", func() bool {
			pids := strings.Fields(r.read("pids"))
			return len(pids) == 2 && procStat(pids[0]) == nil && procStat(pids[1]) == nil
		})
		r.open()
		exit, _ := bystander.end()
		require.Equal(t, host.Exit{}, timeless(exit))
	})
}

func TestAStopBeforeTheStartLeavesATombstone(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		job := r.job("echo ran")
		_, err := r.Watch(r.ctx, job.ID, 0, host.Observer{})
		require.ErrorIs(t, err, host.ErrUnknownJob)
		require.NoError(t, r.Stop(r.ctx, job.ID, time.Minute))
		require.NoError(t, r.Remove(r.ctx, job.ID))
		require.ErrorIs(t, r.Start(r.ctx, job), host.ErrStopped)
		exit, log := r.watch(job.ID).end()
		require.Equal(t, host.Exit{Code: -1, Stopped: true, NeverStarted: true}, timeless(exit))
		require.Empty(t, log)

		job = r.job("true")
		r.output(job)
		require.NoError(t, r.Stop(r.ctx, job.ID, 0))
		require.Empty(t, r.output(job), "a stop after the end changes nothing")
	})
}

func TestAStopThatRacesAStartAlwaysEndsTheJob(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		for round := range 15 {
			job := r.job("echo ran", "sleep 600")
			stopped := make(chan error)
			go func() {
				time.Sleep(time.Duration(round*round) * 50 * time.Microsecond)
				stopped <- r.Stop(r.ctx, job.ID, time.Duration(round%2)*time.Second)
			}()
			if err := r.Start(r.ctx, job); err != nil {
				assert.ErrorIs(t, err, host.ErrStopped)
			}
			require.NoError(t, <-stopped)
			exit, log := r.watch(job.ID).end()
			require.True(t, exit.Stopped && !exit.Vanished && exit.StartError == "", "round %d: %+v", round, exit)
			require.False(t, exit.NeverStarted && log != "", "round %d: %q", round, log)
		}
	})
}

func TestClearKillsAllButThoseKept(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		kept, stale := r.job("echo up", gate), r.job(`trap "" INT TERM; echo $$ >"$DIR/pids"; echo up`)
		stale.KeepAlive = true
		keeper := r.start(kept).await("up")
		w := r.start(stale).await("up")
		var latecomer *watching
		require.NoError(t, r.Clear(r.ctx, func() ([]string, error) {
			latecomer = r.start(r.job("echo up", gate)).await("up") // just after the list was read
			return []string{kept.ID}, nil
		}))
		requireDead(t, r.read("pids"))
		exit, _ := w.end()
		require.True(t, exit.Stopped)
		r.open()
		for _, spared := range []*watching{keeper, latecomer} {
			exit, _ = spared.end()
			require.Equal(t, host.Exit{}, timeless(exit))
		}
	})
}
