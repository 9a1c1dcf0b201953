package artifact_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/artifact"
	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit"
	"github.com/berth-run/berth/internal/testkit/berthtest"
	"github.com/berth-run/berth/internal/testkit/dockertest"
	"github.com/berth-run/berth/spec"
)

func TestOutputsKeepTheirNamesAndFollowNoLink(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		a := r.ran(`mkdir -p out/deep/empty rank-1 real; umask 077; echo private >out/deep/a; ln out/deep/a out/hard; true >out/nothing`,
			`echo odd >'out/$(id) "x"'; echo dash >./-r; echo slash >'a\nb'; echo lines >"$(printf 'out/one\ntwo\377')"`,
			`ln -s deep/a out/latest; ln -s /etc/passwd out/absolute; ln -s ../../../../../../../../../etc/passwd out/relative; mkfifo out/pipe`,
			`ln -s /etc door; echo mine >rank-1/x; echo unasked >real/other; echo asked >real/file`)
		paths := []string{"out/", "./out/deep", "-r", `a\nb`, "door/passwd", "door", "absent", "real/file", "real/file2/x", "rank-1"}
		saved, err := r.SaveOutputs(t.Context(), a.source(), paths, 2)
		require.NoError(t, err)
		want := map[string]string{
			"out/deep/a": "private\n", "out/hard": "private\n", "out/latest": "private\n", "out/nothing": "", `out/$(id) "x"`: "odd\n",
			"-r": "dash\n", `a\nb`: "slash\n", "out/one\ntwo\xff": "lines\n", "real/file": "asked\n",
		}
		require.Equal(t, want, r.outputs(""))
		require.Equal(t, []string{
			"The output absent was not kept: the working folder has no such file or folder",
			"The output real/file2/x was not kept: the working folder has no such file or folder",
			`The output "door" and 2 more were not kept: a link is kept only if it leads to a file that is an output too`,
			`The output "rank-1/x" was not kept: another rank's outputs have that folder`,
		}, saved.Warnings)
		require.Len(t, r.blobNames("*"), 2, "small files share a blob, beside the index")
		require.Equal(t, map[string]string{"out/deep/a": "private\n"}, r.outputs("out/deep/"))

		a = r.ran("ln -s /etc door; mkdir sub; echo all >sub/file")
		saved, err = r.SaveOutputs(t.Context(), a.source(), []string{"door/passwd"}, 1)
		require.NoError(t, err)
		require.Equal(t, artifact.Saved{Warnings: []string{"The output door/passwd was not kept: it lies beyond a link, and Berth follows none"}}, saved)
		_, err = r.SaveOutputs(t.Context(), a.source(), []string{"."}, 1)
		require.NoError(t, err)
		require.Equal(t, map[string]string{"sub/file": "all\n"}, r.outputs(""))
		require.Len(t, r.blobNames("*"), 2, "those of the earlier attempt are deleted")

		require.NoError(t, r.host.Remove(t.Context(), a.job.ID))
		_, err = r.SaveOutputs(t.Context(), a.source(), []string{"."}, 1)
		require.ErrorIs(t, err, host.ErrFilesGone)
	})
}

func TestAJobReadsItsInputsAndWritesResults(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		_, err := r.SaveOutputs(t.Context(), r.ran(`umask 077; mkdir bin; echo 'echo ran' >bin/tool; chmod 700 bin/tool`).source(), []string{"bin"}, 1)
		require.NoError(t, err)
		a := r.next(`sh "$BERTH_INPUTS/prep/bin/tool"`, `umask 077; echo '{"a": 1}' >"$BERTH_RESULTS.new"; mv "$BERTH_RESULTS.new" "$BERTH_RESULTS"`)
		a.job.HasInputs = true
		cutShort := func(w io.Writer) error {
			_, _ = w.Write(make([]byte, 1024))
			return os.ErrDeadlineExceeded
		}
		require.ErrorIs(t, r.host.Stage(t.Context(), a.job.ID, host.StagedInputs, cutShort), os.ErrDeadlineExceeded)
		require.NoError(t, r.host.Stage(t.Context(), a.job.ID, host.StagedInputs, func(w io.Writer) error {
			return r.WriteInputs(t.Context(), w, []store.Dependency{{Name: "prep", TargetID: r.run.ID}})
		}))
		require.NoError(t, r.host.Stage(t.Context(), a.job.ID, host.StagedInputs, cutShort), "the host has them, and they are not sent again")
		exit, log := a.start().end()
		require.Equal(t, "ran\n", log)
		require.Equal(t, "{\"a\": 1}\n", exit.Results)

		exit, _ = r.next(`ln -s /etc/passwd "$BERTH_RESULTS"`).start().end()
		require.Empty(t, exit.Results)
		exit, _ = r.next(`head -c 100000 /dev/zero >"$BERTH_RESULTS"`).start().end()
		require.Len(t, exit.Results, host.MaxResults+1)
	})
}

func TestOutputsComeFromAVolumeAndFromAnImageWithoutAShell(t *testing.T) {
	t.Parallel()
	daemon := dockertest.Start(t, dockertest.Config{})
	require.NoError(t, daemon.Import("bare:test", dockertest.Busybox(t, "sh", "tar")))
	r := containerRig(t, daemon)
	r.container.Image, r.container.Entrypoint, r.container.EnvIsPublic = "bare:test", []string{"ash", "-c"}, true
	a := r.next()
	a.job.WorkingDir, a.job.Commands = "", []string{`echo one >model; echo two >evidence/log; echo {} >$BERTH_RESULTS`}
	exit, _ := a.start().end()
	require.Equal(t, "{}\n", exit.Results)
	_, err := r.SaveOutputs(t.Context(), a.source(), []string{"model", "evidence"}, 1)
	require.NoError(t, err)
	require.Equal(t, map[string]string{"model": "one\n", "evidence/log": "two\n"}, r.outputs(""))
}

func TestWhatCameBeforeTheLimitIsKept(t *testing.T) {
	t.Parallel()
	r := localRig(t)
	r.open(artifact.Config{URL: filepath.Dir(r.blobs), Limit: 2048})
	a := r.ran("for name in ckpt a b; do head -c 1000 /dev/zero >$name; done")
	_, err := r.SaveCheckpoint(t.Context(), a.source(), "ckpt")
	require.NoError(t, err)
	_, err = r.SaveOutputs(t.Context(), a.source(), []string{"a", "b"}, 1)
	require.ErrorIs(t, err, artifact.ErrLimit)
	listed, err := r.Outputs(t.Context(), r.run)
	require.NoError(t, err)
	require.Equal(t, []api.Output{{Path: "a", Size: 1000}}, listed)
}

// testLargeFile reads across the end of a blob, and then has the run deleted.
func testLargeFile(t *testing.T, r *rig, stored func() bool) {
	a := r.next("seq 9000000 >large; echo small >small; sha256sum <large").start()
	_, sum := a.end()
	_, err := r.SaveOutputs(t.Context(), a.source(), []string{"."}, 1)
	require.NoError(t, err)
	files := r.outputs("")
	require.Equal(t, sum, fmt.Sprintf("%x  -\n", sha256.Sum256([]byte(files["large"]))))

	file, err := r.OpenOutput(t.Context(), r.run, "large")
	require.NoError(t, err)
	for _, offset := range []int64{64<<20 - 10, 5} {
		_, err = file.Seek(offset, io.SeekStart)
		require.NoError(t, err)
		part, err := io.ReadAll(io.LimitReader(file, 20))
		require.NoError(t, err)
		require.Equal(t, files["large"][offset:offset+20], string(part))
	}
	require.NoError(t, file.Close())
	for _, name := range []string{"larg", "../large", "."} {
		_, err = r.OpenOutput(t.Context(), r.run, name)
		require.Equal(t, refusal.NotFound, refusal.KindOf(err), name)
	}

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	go r.PurgeDeleted(ctx)
	r.database.SQL(t).MustExec(`UPDATE runs SET finished_at = 1`)
	require.True(t, stored())
	expired, err := r.db.ExpireRuns(ctx, store.Now(), 10)
	require.NoError(t, err)
	require.Equal(t, 1, expired)
	require.Eventually(t, func() bool { return !stored() }, 30*time.Second, 20*time.Millisecond)
}

func TestALargeFileInAFolder(t *testing.T) {
	t.Parallel()
	r := localRig(t)
	testLargeFile(t, r, func() bool { return len(r.blobNames("")) > 0 })
}

func TestALargeFileInS3(t *testing.T) {
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_ACCESS_KEY_ID": "testing", "AWS_SECRET_ACCESS_KEY": "testing",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		t.Setenv(name, value)
	}
	address, err := berthtest.FreeAddress()
	require.NoError(t, err)
	_, port, _ := strings.Cut(address, ":")
	moto, err := berthtest.Spawn(exec.Command(testkit.Need(t, "moto_server", "moto, flask and flask-cors"), "-H", "127.0.0.1", "-p", port), t.TempDir()+"/log")
	require.NoError(t, err)
	defer moto.Kill()
	s3 := berthtest.NewClient("http://"+address, "")
	require.NoError(t, moto.AwaitReady(func() error { return s3.Call(http.MethodPut, "/lab", nil, nil) }))

	r, options := localRig(t), "?region=us-east-1&use_path_style=true&endpoint="+s3.URL
	_, err = artifact.Open(t.Context(), r.db, artifact.Config{URL: "s3://other" + options})
	require.ErrorContains(t, err, "there is no bucket named other")
	r.open(artifact.Config{URL: "s3://lab/berth" + options, Limit: artifact.DefaultLimit})

	a := r.ran("mkdir ckpt; echo one >ckpt/a")
	_, err = r.SaveCheckpoint(t.Context(), a.source(), "ckpt")
	require.NoError(t, err)
	require.Equal(t, "one\n", r.restored("ckpt", "cat ckpt/a"))
	testLargeFile(t, r, func() bool {
		listing, err := s3.Do(berthtest.Request{Method: http.MethodGet, Path: "/lab"})
		return err != nil || strings.Contains(string(listing.Body), "<Key>berth/"+r.run.ID+"/")
	})
}

func TestProcessesWithoutASharedStoreRefuseItsKeysByName(t *testing.T) {
	t.Parallel()
	r := localRig(t)
	config := &spec.Run{Outputs: []string{"model"}, Inputs: []string{"prep"}}
	require.NoError(t, r.Check(config))
	r.open(artifact.Config{URL: t.TempDir(), Unshared: true})
	require.ErrorContains(t, r.Check(config), "outputs and inputs cannot be used")
	require.ErrorContains(t, r.Check(&spec.Run{Checkpoint: &spec.Checkpoint{Path: "ckpt"}}), "checkpoint cannot be used")
	require.NoError(t, r.Check(&spec.Run{}))
}
