package e2e

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit/berthtest"
)

func TestPyTorchResumesOnAnotherHostAfterAnEviction(t *testing.T) {
	python := os.Getenv("BERTH_TEST_PYTORCH")
	if python == "" {
		t.Skip("set BERTH_TEST_PYTORCH to a python that has torch")
	}
	t.Parallel()
	program := berthtest.SourcePath(t, "internal/e2e/testdata/train.py")
	r := berthtest.Start(t, berthtest.Options{})
	f := newTestFleet(t, r, "lab", 1, 1)
	f.Apply(f.config().With("preemption", true))
	f.start(keeping(berthtest.Task("train", python+" "+program+" "+r.Path("go-on")), "model.pt").With("checkpoint", "ckpt/").With("retry", true))
	f.awaitOutput("train", "halfway")
	first := f.Run("train").Jobs[0].Instance

	// It keeps the first host, so the training has only the other.
	f.start(f.HoldTask("urgent").GPUs(1).With("priority", 90).With("instances", []string{first}))
	f.AwaitStarts("urgent", 1)
	r.Write("go-on", "")
	run := f.Reach("train", api.RunDone)
	require.Equal(t, 2, run.Attempt)
	require.NotEqual(t, first, run.Jobs[len(run.Jobs)-1].Instance)
	require.Contains(t, f.Logs("train"), "starting from step 200\n")
	f.CLI("download", "train", "-o", "got")

	// The same program, never interrupted, must arrive at the same weights.
	whole := r.Command(python, program)
	whole.Env = append(whole.Env, "BERTH_RESULTS=results.json")
	r.Output(whole)
	results, err := os.ReadFile(r.Path("results.json"))
	require.NoError(t, err)
	require.JSONEq(t, string(results), `{"loss": `+string(run.Results["loss"])+`}`)
	r.Output(r.Command(python, "-c", `import torch; torch.testing.assert_close(torch.load("got/model.pt"), torch.load("model.pt"), rtol=0, atol=0)`))
}
