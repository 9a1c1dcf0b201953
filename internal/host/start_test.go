package host_test

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/testkit"
	"github.com/berth-run/berth/internal/testkit/sshtest"
)

func TestCommandsShareAShellAndEndAtTheFirstFailure(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		before := time.Now()
		w := r.start(r.job("mkdir sub && cd sub # a comment", "export A=1; B=2", "sleep 0 &",
			"cat <<END\n${PWD##*/} $A $B $#\nEND", "echo err >/dev/stderr; printf 'no newline'", "(exit 7)", "echo unreached"))
		exit, log := w.end()
		require.Equal(t, "sub 1 2 0\nerr\nno newline", log)
		require.Equal(t, host.Exit{Code: 7}, timeless(exit))
		require.EqualValues(t, 1, w.starts.Load())
		require.WithinRange(t, exit.StartedAt, before.Add(-time.Second), exit.EndedAt)
		require.WithinRange(t, exit.EndedAt, exit.StartedAt, time.Now().Add(time.Second))

		exit, _ = r.run(r.job("kill -9 $$"))
		require.Equal(t, host.Exit{Code: 137}, timeless(exit))
		exit, log = r.run(r.job("echo first", "echo 'unclosed", "echo unreached'"))
		require.NotZero(t, exit.Code)
		require.True(t, strings.HasPrefix(log, "first\n"), log)
		require.NotContains(t, log, "unreached")
		exit, log = r.run(r.job("for i in 1 2; do", "echo unreached", "done"))
		require.NotZero(t, exit.Code)
		require.Contains(t, log, "end of file")
		require.NotContains(t, log, "_berth")
	})
}

const hostile = "a'b\"c $(touch pwned) `touch pwned` \\n %s\n}; exit 9 # \x1e é\xff -n *"

func TestTextStaysText(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		job := r.job(`printf '%s|' "$VALUE" "$mark" "$d" "$BERTH_WORKING_DIR" "$DSTACK_REPO_DIR" "$PWD"`, `cat "$DSTACK_MPI_HOSTFILE"`)
		job.Env = map[string]string{"VALUE": hostile, "mark": "m", "d": "d"}
		job.WorkingDir, job.Hostfile = filepath.Join(r.dir, hostile), hostile
		require.Equal(t, hostile+"|m|d|"+strings.Repeat(job.WorkingDir+"|", 3)+hostile, r.output(job))
	})
}

func TestInvalidJobsAreRefusedByCause(t *testing.T) {
	r := localRig(t)
	for want, job := range map[string]host.Job{
		"not a job ID":   {ID: "../x"},
		"env name":       {ID: "a", Env: map[string]string{"A B": ""}},
		"env A has a":    {ID: "a", Env: map[string]string{"A": "\x00"}},
		"a command":      {ID: "a", Commands: []string{"\x00"}},
		"not a SHA-256":  {ID: "a", Archives: []host.Archive{{SHA256: "../x"}}},
		"not a port":     {ID: "a", Ports: []int{70000}},
		"Python version": {ID: "a", Python: "3; true"},
		"not a commit":   {ID: "a", Repo: &host.Repo{Hash: "--force"}},
	} {
		err := r.Start(r.ctx, job)
		require.ErrorIs(t, err, host.ErrStartFailed)
		require.ErrorContains(t, err, want)
	}
}

func TestAFailedPreparationSaysWhy(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		for want, change := range map[string]func(*host.Job){
			"no shell named /no/shell":      func(j *host.Job) { j.Shell = "/no/shell" },
			"cannot use the working folder": func(j *host.Job) { j.WorkingDir = "/dev/null/x" },
			"cannot make a Python 2.1":      func(j *host.Job) { j.Python = "2.1" },
		} {
			job := r.job("echo ran")
			change(&job)
			exit, log := r.run(job)
			require.Contains(t, exit.StartError, want)
			require.Equal(t, host.Exit{Code: -1, NeverStarted: true, StartError: exit.StartError}, timeless(exit))
			require.NotContains(t, log, "ran\n")
		}
	})
}

func TestSecretsAreOnNoDiskAndInNoProcessList(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		secret, _ := sshtest.NewKey()
		secret = strings.Split(secret, "\n")[3]
		job := r.job("echo ${#SECRET}", gate)
		job.Env["SECRET"] = secret
		w := r.start(job).await(fmt.Sprintln(len(secret)))
		require.Empty(t, commandLines(secret))
		requireNowhereIn(t, r.state, secret)
		r.open()
		w.end()
	})
}

func requireNowhereIn(t *testing.T, dir, secret string) {
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			data, _ := os.ReadFile(path)
			require.NotContains(t, string(data), secret, path)
		}
		return err
	}))
}

func TestLocalJobsGetNoneOfTheServersVariables(t *testing.T) {
	t.Setenv("BERTH_ADMIN_TOKEN", "private")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "private")
	r := localRig(t)
	env := r.output(r.job("env"))
	require.NotContains(t, env, "private")
	require.Contains(t, env, "\nCUDA_VISIBLE_DEVICES=\n")
}

func TestARentedContainersJobSeesTheImagesVariables(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("a PID namespace needs root")
	}
	// The shell is process 1 of a namespace, as a rented machine's entrypoint is.
	r, sh := localRig(t), filepath.Join(t.TempDir(), "sh")
	entrypoint := "#!/bin/sh\nexec " + testkit.Need(t, "unshare", "util-linux") + ` --pid --fork --mount-proc env 'CUDA_HOME=/a b' KEPT=image RUNPOD_API_KEY=private ` +
		`CUDA_VISIBLE_DEVICES=all /bin/sh -c 'unset CUDA_HOME KEPT RUNPOD_API_KEY; /bin/sh "$@"; exit' sh "$@"`
	require.NoError(t, os.WriteFile(sh, []byte(entrypoint), 0o700))
	r.UseShell(sh)
	for imageEnv, want := range map[bool]string{true: "/a b|job|\n", false: "|job|\n"} {
		job := r.job(`echo "$CUDA_HOME|$KEPT|$CUDA_VISIBLE_DEVICES$RUNPOD_API_KEY"`)
		job.ImageEnv, job.Env["KEPT"] = imageEnv, "job"
		require.Equal(t, want, r.output(job))
	}
}

func TestAFullDiskEndsNoJobAndRefusesNewOnes(t *testing.T) {
	t.Parallel()
	disk := t.TempDir()
	if exec.Command("mount", "-t", "tmpfs", "-o", "size=256k", "none", disk).Run() != nil {
		t.Skip("mounting a small disk needs root")
	}
	t.Cleanup(func() { require.NoError(t, exec.Command("umount", "-l", disk).Run()) })
	r := newRig(t, host.Target{LocalDir: disk}, disk)
	flood, next := r.job("head -c 400000 /dev/zero", "exit 4"), r.job("echo ran")
	exit, _ := r.run(flood)
	require.Equal(t, host.Exit{Code: 4}, timeless(exit))

	_ = os.WriteFile(filepath.Join(disk, "rest"), make([]byte, 16<<10), 0o600) // takes what the job's end freed
	err := r.Start(r.ctx, next)
	require.ErrorIs(t, err, host.ErrStartFailed)
	require.ErrorContains(t, err, "disk full")
	require.NoError(t, r.Remove(r.ctx, flood.ID))
	require.Equal(t, "ran\n", r.output(next))
}

func TestAJobStartsAtMostOnce(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		job := r.job(`echo ran >>"$DIR/runs"`, "echo out", "exit 3")
		var starts sync.WaitGroup
		for range 6 {
			starts.Go(func() { assert.NoError(t, r.Start(r.ctx, job)) })
		}
		starts.Wait()
		first, _ := r.watch(job.ID).end()
		again, log := r.run(job)
		require.Equal(t, first, again)
		require.Equal(t, "out\n", log)

		require.NoError(t, r.Remove(r.ctx, job.ID, "never-seen"))
		again, log = r.run(job)
		require.Equal(t, first, again)
		require.Empty(t, log)
		require.NoDirExists(t, filepath.Join(r.state, "jobs", job.ID))
		require.Equal(t, "ran\n", r.read("runs"))
	})
}

func TestAStartThatWasCutShortEndsAsFailed(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		// Killed while making the folder: the next start completes it.
		job := r.job("echo ran")
		require.NoError(t, os.MkdirAll(filepath.Join(r.state, "jobs", job.ID, "work"), 0o700))
		require.Equal(t, "ran\n", r.output(job))

		// Killed after winning the race, before the supervisor was there.
		job = r.job("echo ran")
		require.NoError(t, os.WriteFile(filepath.Join(r.state, "records", job.ID), []byte("start GONE-1 1 1 boot\n"), 0o600))
		exit, log := r.run(job)
		require.Equal(t, host.Exit{Code: -1, NeverStarted: true, Vanished: true}, timeless(exit))
		require.Empty(t, log)
	})
}

func TestOldRecordsAndArchivesArePruned(t *testing.T) {
	r := localRig(t)
	old, recent, running := r.job("true"), r.job("true"), r.job("echo up", gate)
	r.output(old)
	r.output(recent)
	r.start(running).await("up")
	archive, record := filepath.Join(r.state, "archives", "stale"), func(j host.Job) string { return filepath.Join(r.state, "records", j.ID) }
	require.NoError(t, os.WriteFile(archive, nil, 0o600))
	for _, path := range []string{archive, record(old), record(running)} {
		require.NoError(t, os.Chtimes(path, time.Time{}, time.Now().AddDate(0, 0, -20)))
	}
	require.NoError(t, r.Remove(r.ctx, recent.ID))
	eventually(t, "the old record to go", func() bool {
		_, err := os.Stat(record(old))
		return err != nil
	})
	require.NoFileExists(t, archive)
	require.FileExists(t, record(recent))
	require.FileExists(t, record(running))
}
