package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit/berthtest"
	"github.com/berth-run/berth/internal/testkit/dockertest"
	"github.com/berth-run/berth/internal/testkit/sshtest"
)

// cliCopies copies files and folders to a running job and back.
func cliCopies(t *testing.T, r *berthtest.Rig, run string) {
	t.Helper()
	const odd = "-it's $(odd) *"
	large := strings.Repeat("0123456789abcdef", 256<<10) // more than SSH's window
	r.Write("src/deep/"+odd, large)
	require.NoError(t, os.Chmod(r.Write("src/run", "#!/bin/sh\necho ran"), 0o755))
	require.NoError(t, os.Symlink("deep/"+odd, r.Path("src/latest")))

	require.Equal(t, "Copied 3 files (4MB).\n", r.CLI("cp", "src", run+":"))
	r.CLI("cp", "src/run", run+":"+odd)
	r.CLI("cp", "src/run", run+":new/")
	require.Equal(t, "ran\nran\nran\n", r.CLI("exec", run, "--", "sh", "-ec", `src/run; "./$0"; new/run; test -O src/run; ln src/run src/twin; ln -s /etc src/away`, odd))

	back := r.TryCLI("cp", run+":src", "back")
	require.Zero(t, back.Code, back.Stderr)
	require.Contains(t, back.Stderr, `left out "away"`)
	require.True(t, cliRead(t, r, "back/latest") == large)
	require.Equal(t, "ran\n", r.Output(r.Command(r.Path("back/twin"))))
	require.Equal(t, "ran\n", r.Output(r.Command(r.Path("back/run"))))
	r.CLI("cp", run+":src/latest", "followed")
	require.True(t, cliRead(t, r, "followed") == large)
	r.CLI("cp", run+":"+odd, "back")
	require.FileExists(t, r.Path("back", odd))

	cliFails(t, r, `the job has no file or folder "absent"`, "cp", run+":absent", ".")
	cliFails(t, r, "the copy failed in the job: mkdir", "cp", "src", run+":new/run/below")
	cliFails(t, r, "not a directory", "cp", run+":src", "followed")
}

func TestCLIShellAndCopy(t *testing.T) {
	t.Parallel()
	r := berthtest.Start(t, berthtest.Options{LocalBlocks: 1})
	r.Reach(r.Hold("holder").ID, api.RunRunning)
	cliCopies(t, r, "holder")

	impatient := cliOnTerminal(t, r, "shell", "-n", "impatient")
	impatient.answer("holder", "\x03")
	require.Equal(t, 130, impatient.exitCode())
	require.Equal(t, api.ReasonStoppedByUser, r.Reach("impatient", api.RunTerminated).Reason)

	term := cliOnTerminal(t, r, "shell", "-n", "mine", "-e", "WORD=inside")
	term.answer("mine: pending", "")
	r.Release("holder")
	term.answer("mine: running", "echo $WORD-$BERTH_RUN_NAME\n")
	term.answer("inside-mine", "exit 5\n")
	require.Equal(t, 5, term.exitCode())
	ended := r.Reach("mine", api.RunTerminated)
	require.Equal(t, api.ReasonStoppedByUser, ended.Reason)
	require.Contains(t, string(ended.Config), `"inactivity_duration":300`)
	cliFails(t, r, "mine", "cp", "mine:file", ".")
}

func TestCLICopiesToAContainer(t *testing.T) {
	t.Parallel()
	docker := dockertest.Start(t, dockertest.Config{})
	r := berthtest.Start(t, berthtest.Options{})
	r.Apply(berthtest.SSHFleet("lab", sshtest.Start(t, sshtest.Config{Address: "127.0.0.2", Env: []string{docker.Env}})))
	r.Submit(berthtest.Config{"type": "dev-environment", "name": "box", "image": dockertest.Image, "working_dir": "/tmp"})
	r.Reach("box", api.RunRunning)
	cliCopies(t, r, "box")
}
