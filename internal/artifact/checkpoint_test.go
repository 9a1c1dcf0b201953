package artifact_test

import (
	"io"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/artifact"
	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit/berthtest"
)

// reach returns once the job awaits a name.
func (r *rig) reach(name string) {
	require.NoError(r.t, berthtest.Poll(name, func() bool {
		_, err := os.Stat(filepath.Join(r.dir, name+".reached"))
		return err == nil
	}))
}

func (r *rig) release(name string) {
	require.NoError(r.t, os.WriteFile(filepath.Join(r.dir, name+".go"), nil, 0o600))
}

// save also returns how many bytes of files the host sent.
func (a *attempt) save(path string) (saved artifact.Saved, sent int) {
	a.t.Helper()
	from := a.source()
	from.Progress = func(bytes int) { sent += bytes }
	saved, err := a.SaveCheckpoint(a.t.Context(), from, path)
	require.NoError(a.t, err)
	return saved, sent
}

// resume prepares an attempt that is given the latest checkpoint.
func (r *rig) resume(path string, commands ...string) *attempt {
	r.t.Helper()
	a := r.next(commands...)
	a.job.Checkpoint = path
	latest, _, err := r.LatestCheckpoint(r.t.Context(), a.row)
	require.NoError(r.t, err)
	require.NoError(r.t, r.host.Stage(r.t.Context(), a.job.ID, host.StagedCheckpoint, func(w io.Writer) error {
		return r.WriteCheckpoint(r.t.Context(), w, *latest, path)
	}))
	return a
}

// restored is the log of such an attempt.
func (r *rig) restored(path string, commands ...string) string {
	r.t.Helper()
	_, log := r.resume(path, commands...).start().end()
	return log
}

func TestACheckpointIsSavedAndPutBack(t *testing.T) {
	const describe = `cd state/ckpt; find . | sort; cat latest/* step; sha256sum large; stat -c '%Y %n' large old old/a`
	everywhere(t, func(t *testing.T, r *rig) {
		a := r.next("mkdir -p state/ckpt/old; cd state/ckpt; await empty",
			`head -c 5000000 /dev/urandom >large; echo a >'old/a'; echo 1 >step; echo gone >'a|b'; touch -d '2020-01-01 00:00:00' large old/a 'a|b' old`,
			"await first", "echo 2 >step; rm 'a|b'; ln -s old latest; await second", "echo 3 >step; cd ../..", describe).start()
		r.reach("empty")
		saved, _ := a.save("state/ckpt/")
		require.Zero(t, saved, "an empty folder is no checkpoint")

		r.release("empty")
		r.reach("first")
		saved, _ = a.save("state/ckpt/")
		require.Equal(t, artifact.Saved{Files: 4, Bytes: 5_000_009}, saved)

		r.release("first")
		r.reach("second")
		saved, sent := a.save("state/ckpt/")
		require.Equal(t, 4, saved.Files)
		require.Equal(t, 2, sent, "only the file that changed is read, although it has its size and may have its second")

		r.release("second")
		_, want := a.end()
		a.save("state/ckpt/")
		require.Len(t, r.blobNames("*.file*"), 1, "the large file is stored once")
		require.Len(t, r.blobNames("*.index*"), 2, "two saves are kept")
		require.Equal(t, want, r.restored("state/ckpt", describe))
	})
}

func TestACheckpointMayBeOneFileOrTheWholeWorkingFolder(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		for _, path := range []string{"model.pt", "."} {
			r.ran("echo '" + path + "' >model.pt").save(path)
			require.Equal(t, path+"\n", r.restored(path, "cat model.pt"))
		}
	})
}

func TestAnUnchangedCheckpointIsNotSavedAgain(t *testing.T) {
	t.Parallel()
	r := localRig(t)
	r.ran("mkdir ckpt; echo one >ckpt/a; ln -s a ckpt/link; touch -h -d 2020-01-01 ckpt/*").save("ckpt")
	a := r.resume("ckpt").start()
	a.end()
	saved, sent := a.save("ckpt")
	require.Zero(t, saved)
	require.Zero(t, sent)
}

func TestASaveIsDiscardedIfAnyFileChangesMeanwhile(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]string{
		"rewritten with its old size and time": "cp -p ckpt/a time; echo ONE >ckpt/a; touch -r time ckpt/a",
		"added":                                "true >ckpt/c",
		"removed":                              "rm ckpt/a",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := localRig(t)
			a := r.next("mkdir ckpt; echo one >ckpt/a; await first", "head -c 9000000 /dev/zero >ckpt/b; await second", change, "await changed").start()
			r.reach("first")
			a.save("ckpt")
			blobs := r.blobNames("*")
			r.release("first")
			r.reach("second")
			from, changeOnce := a.source(), sync.OnceFunc(func() {
				r.release("second")
				r.reach("changed")
			})
			from.Progress = func(bytes int) {
				if bytes > 0 {
					changeOnce()
				}
			}
			_, err := r.SaveCheckpoint(t.Context(), from, "ckpt")
			require.ErrorIs(t, err, artifact.ErrChanged)
			require.Equal(t, blobs, r.blobNames("*"))
			require.Equal(t, "one\n", r.restored("ckpt", "cat ckpt/*"))
		})
	}
}

func TestASaveOfAJobThatHasEndedMeanwhileIsNotRecorded(t *testing.T) {
	t.Parallel()
	r := localRig(t)
	a := r.next("echo one >ckpt; await end").start()
	r.reach("end")
	running := a.source()
	r.release("end")
	a.end()
	_, err := r.SaveCheckpoint(t.Context(), running, "ckpt")
	require.ErrorIs(t, err, store.ErrSuperseded)
	require.Empty(t, r.blobNames("*"))
}

func TestTheCheckpointBeforeStandsInForOneThatTheStoreHasLost(t *testing.T) {
	t.Parallel()
	r := localRig(t)
	r.ran("echo one >ckpt").save("ckpt")
	a := r.ran("echo second >ckpt")
	a.save("ckpt")
	require.NoError(t, os.Truncate(r.blobNames("checkpoint-0.2-*.pack.0")[0], 3))
	_, warning, err := r.LatestCheckpoint(t.Context(), a.row)
	require.NoError(t, err)
	require.Contains(t, warning, "the one before it is put back")
	require.Equal(t, "one\n", r.restored("ckpt", "cat ckpt"))

	require.NoError(t, os.RemoveAll(r.blobs))
	_, _, err = r.LatestCheckpoint(t.Context(), a.row)
	require.ErrorIs(t, err, artifact.ErrDamaged)
	a.save("ckpt")
	require.Equal(t, "second\n", r.restored("ckpt", "cat ckpt"), "a file that the store has lost is read again")
}

func TestACheckpointIsNeitherReadNorPutBackThroughALink(t *testing.T) {
	t.Parallel()
	r := localRig(t)
	saved, _ := r.ran(`ln -s "$DIR" ckpt`).save("ckpt")
	require.Equal(t, artifact.Saved{Warnings: []string{"The checkpoint ckpt was not kept: it is a link, and Berth follows none"}}, saved)

	r.ran("mkdir ckpt; echo one >ckpt/a").save("ckpt")
	a := r.resume("ckpt")
	a.job.WorkingDir = t.TempDir()
	require.NoError(t, os.Symlink(r.dir, filepath.Join(a.job.WorkingDir, "ckpt")))
	exit, err := r.host.Watch(t.Context(), a.start().job.ID, 0, host.Observer{})
	require.NoError(t, err)
	require.Contains(t, exit.StartError, "a link leads ckpt out of the working folder")
	require.NoFileExists(t, filepath.Join(r.dir, "a"))
}
