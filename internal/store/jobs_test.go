package store_test

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/placement"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit/storetest"
	"github.com/berth-run/berth/internal/wire"
)

func jobUnder(lease placement.Lease) store.Job {
	ref := wire.JobRef{RunID: lease.Request.Key.Run, Attempt: 1}
	return store.Job{ID: ref.ID(), RunID: ref.RunID, Attempt: 1, Revision: 1, LeaseID: lease.ID, InstanceID: lease.Nodes[0].Host}
}

func (y *project) beginJob(id int64) (placement.Lease, store.Job) {
	lease := y.submit(id, "a")
	y.settle(lease, true)
	job, err := y.BeginJob(y.t.Context(), storetest.Project, jobUnder(lease), nil)
	require.NoError(y.t, err)
	return lease, job
}

func (y *project) endJob(job store.Job, outcome wire.Outcome) wire.Outcome {
	outcome, err := y.EndJob(y.t.Context(), storetest.Project, job, store.JobEnd{Outcome: outcome, Event: "Ended", Release: true})
	require.NoError(y.t, err)
	return outcome
}

// logOf returns what is stored of a log, with a NUL for each byte that was dropped.
func (y *project) logOf(job store.Job) []byte {
	var log []byte
	for {
		chunks, err := y.chunksOf(job, int64(len(log)))
		require.NoError(y.t, err)
		if len(chunks) == 0 {
			return log
		}
		for _, chunk := range chunks {
			log = append(append(log, make([]byte, int(chunk.Offset)-len(log))...), chunk.Data...)
		}
	}
}

func (y *project) status(job store.Job) api.RunStatus {
	run, err := y.Run(y.t.Context(), job.RunID)
	require.NoError(y.t, err)
	return run.Status
}

// noise has every byte but NUL.
func noise(length int) []byte {
	random, data := rand.New(rand.NewPCG(1, 0)), make([]byte, length)
	for i := range data {
		data[i] = byte(1 + random.IntN(255))
	}
	return data
}

func TestAJobNeedsItsLeaseAndItsFirstEndStands(t *testing.T) {
	inEachProject(t, func(t *testing.T, y *project) {
		_, err := y.BeginJob(t.Context(), storetest.Project, jobUnder(y.submit(1, "a")), nil)
		require.ErrorIs(t, err, store.ErrNoLease)

		lost, success := wire.Outcome{Ending: wire.Lost}, wire.Outcome{Ending: wire.Exited, ExitCode: new(0), Ran: true}
		_, job := y.beginJob(2)
		require.Equal(t, lost, y.endJob(job, lost))
		require.Equal(t, lost, y.endJob(job, success))
		require.EqualValues(t, 2, y.recovered()[job.RunID], "a success that came second releases nothing")

		lease, job := y.beginJob(3)
		require.Equal(t, success, y.endJob(job, success))
		require.NotContains(t, y.recovered(), job.RunID)
		again, err := y.BeginJob(t.Context(), storetest.Project, jobUnder(lease), nil)
		require.NoError(t, err)
		require.Equal(t, success, again.Outcome.V, "a repeat after the release learns how the job ended")
	})
}

func TestALateReportChangesNothing(t *testing.T) {
	inEachProject(t, func(t *testing.T, y *project) {
		lease, job := y.beginJob(1)
		now := time.Now().UnixMicro()
		_, err := y.StartJob(t.Context(), storetest.Project, job, store.Now(), "Started")
		require.NoError(t, err)
		y.report(lease, now, api.RunProvisioning)
		y.report(lease, now, api.RunPending)
		y.report(lease, now-1, api.RunPending)
		require.Equal(t, api.RunRunning, y.status(job))
		y.report(lease, now+1, api.RunDone)
		y.report(lease, store.ReapVersion, api.RunTerminating)
		require.Equal(t, api.RunDone, y.status(job))
	})
}

func (y *project) chunksOf(job store.Job, offset int64) (chunks []store.LogChunk, err error) {
	_, err = y.ReadLog(y.t.Context(), job.ID, offset, func(chunk store.LogChunk) error {
		chunks = append(chunks, store.LogChunk{Offset: chunk.Offset, Data: slices.Clone(chunk.Data)})
		return nil
	})
	return chunks, err
}

func TestLargeChunksAreFilesOnSQLiteAndGoWithTheirRows(t *testing.T) {
	inEachProject(t, func(t *testing.T, y *project) {
		const limit, size = 800_000, 100_000
		lease, job := y.beginJob(1)
		output := noise(20*size + 10)
		for at := 0; at < len(output); at += size {
			require.NoError(t, y.AppendLog(t.Context(), job.ID, store.LogChunk{Offset: int64(at), Data: output[at:min(at+size, len(output))]}, limit))
		}
		clear(output[2*size : 14*size])
		require.True(t, string(output) == string(y.logOf(job)))
		if y.database.Config.PostgresURL != "" {
			return
		}
		folder := filepath.Join(filepath.Dir(y.database.Config.SQLitePath), "logs", job.ID)
		files, err := os.ReadDir(folder)
		require.NoError(t, err)
		require.Len(t, files, 8, "the dropped chunks are gone, and the last is too small for a file")

		require.NoError(t, os.Remove(filepath.Join(folder, "0-100000")))
		_, err = y.chunksOf(job, 0)
		require.ErrorContains(t, err, "0-100000: no such file")
		y.endJob(job, wire.Outcome{Ending: wire.Lost})
		y.report(lease, 1, api.RunFailed)
		require.NoError(t, y.DeleteRun(t.Context(), job.RunID))
		require.NoDirExists(t, folder)
	})
}

func TestTwoWatchersStoreEachByteOnce(t *testing.T) {
	inEachProject(t, func(t *testing.T, y *project) {
		_, job := y.beginJob(1)
		output := noise(3 << 20)
		var watchers sync.WaitGroup
		for _, size := range []int{100_003, 250_000} {
			watchers.Go(func() {
				for at := 0; at < len(output); at += size {
					chunk := store.LogChunk{Offset: int64(at), Data: output[at:min(at+size, len(output))]}
					assert.NoError(t, y.AppendLog(t.Context(), job.ID, chunk, 1<<30))
				}
			})
		}
		watchers.Wait()
		require.Error(t, y.AppendLog(t.Context(), job.ID, store.LogChunk{Offset: 4 << 20, Data: []byte("gap")}, 1<<30))
		require.True(t, string(output) == string(y.logOf(job)))
	})
}

func TestASecondWatcherLeavesNoFileThatNoRowRefersTo(t *testing.T) {
	inEachProject(t, func(t *testing.T, y *project) {
		_, job := y.beginJob(1)
		output := noise(300_000)
		for _, cut := range [][2]int64{{0, 200_000}, {0, 200_000}, {0, 100_000}, {100_000, 300_000}} {
			require.NoError(t, y.AppendLog(t.Context(), job.ID, store.LogChunk{Offset: cut[0], Data: output[cut[0]:cut[1]]}, 1<<30))
		}
		require.True(t, string(output) == string(y.logOf(job)))
		if y.database.Config.PostgresURL == "" {
			files, err := os.ReadDir(filepath.Join(filepath.Dir(y.database.Config.SQLitePath), "logs", job.ID))
			require.NoError(t, err)
			require.Len(t, files, 1)
		}
	})
}

func TestOnlyFilesOfEndedJobsWithoutALogArePruned(t *testing.T) {
	inEachProject(t, func(t *testing.T, y *project) {
		require.NoError(t, y.PruneLogFiles(t.Context(), store.Now()), "there is no folder yet")
		if y.database.Config.PostgresURL != "" {
			return
		}
		logs, output := filepath.Join(filepath.Dir(y.database.Config.SQLitePath), "logs"), noise(100_000)
		_, logged := y.beginJob(1)
		_, failed := y.beginJob(2)
		_, running := y.beginJob(3)
		_, recent := y.beginJob(4)
		require.NoError(t, y.AppendLog(t.Context(), logged.ID, store.LogChunk{Data: output}, 1<<30))
		for _, job := range []store.Job{failed, running, recent} { // the file is written, and the gap then fails the transaction
			require.Error(t, y.AppendLog(t.Context(), job.ID, store.LogChunk{Offset: 1, Data: output}, 1<<30))
		}
		require.NoError(t, os.Mkdir(filepath.Join(logs, "unknown"), 0o700))
		before := store.At(time.Now().Add(time.Hour))
		recent.FinishedAt = before
		for _, job := range []store.Job{logged, failed, recent} {
			y.endJob(job, wire.Outcome{Ending: wire.Lost})
		}

		require.NoError(t, y.PruneLogFiles(t.Context(), before))
		require.NoDirExists(t, filepath.Join(logs, failed.ID))
		for _, kept := range []string{running.ID, recent.ID, "unknown"} {
			require.DirExists(t, filepath.Join(logs, kept))
		}
		require.True(t, string(output) == string(y.logOf(logged)))
	})
}

func TestAnExpiringLogNeverHasRowsWithoutTheirFiles(t *testing.T) {
	inEachProject(t, func(t *testing.T, y *project) {
		const size = 70_000
		_, job := y.beginJob(1)
		for at := int64(0); at < 100*size; at += size {
			require.NoError(t, y.AppendLog(t.Context(), job.ID, store.LogChunk{Offset: at, Data: make([]byte, size)}, 1<<30))
		}
		y.endJob(job, wire.Outcome{Ending: wire.Lost})
		var expiry sync.WaitGroup
		defer expiry.Wait()
		expiry.Go(func() { assert.NoError(t, y.ExpireHistory(t.Context(), store.Now()+1)) })
		for more := true; more && !t.Failed(); {
			chunks, err := y.chunksOf(job, 99*size)
			require.NoError(t, err)
			more = len(chunks) > 0
		}
	})
}

func TestACappedLogKeepsItsBeginningAndItsEnd(t *testing.T) {
	inEachProject(t, func(t *testing.T, y *project) {
		const limit, size = 4000, 100
		_, job := y.beginJob(1)
		output := noise(10_000)
		for at := 0; at < len(output); at += size {
			if at == limit {
				require.Equal(t, output[:limit], y.logOf(job), "a log that just fits is whole")
			}
			require.NoError(t, y.AppendLog(t.Context(), job.ID, store.LogChunk{Offset: int64(at), Data: output[at : at+size]}, limit))
		}
		clear(output[1000:7000])
		require.Equal(t, output, y.logOf(job))
	})
}

func TestOffsetsGoPastFourGigabytes(t *testing.T) {
	inEachProject(t, func(t *testing.T, y *project) {
		const offset = 5 << 30
		_, job := y.beginJob(1)
		db := y.database.SQL(t)
		_, err := db.Exec(db.Rebind(`UPDATE jobs SET log_size = ?`), offset)
		require.NoError(t, err)
		chunk := store.LogChunk{Offset: offset, Data: []byte("late")}
		require.NoError(t, y.AppendLog(t.Context(), job.ID, chunk, 1<<20))
		chunks, err := y.chunksOf(job, offset+1)
		require.NoError(t, err)
		require.Equal(t, []store.LogChunk{chunk}, chunks)
	})
}

func TestRetentionTakesOnlyWhatEndedBeforeItsTime(t *testing.T) {
	inEachProject(t, func(t *testing.T, y *project) {
		logged := func(id int64, jobEnds bool, status api.RunStatus) store.Job {
			lease, job := y.beginJob(id)
			require.NoError(t, y.AppendLog(t.Context(), job.ID, store.LogChunk{Data: []byte("output")}, 1000))
			if jobEnds {
				y.endJob(job, wire.Outcome{Ending: wire.Lost})
			}
			y.report(lease, 1, status)
			return job
		}
		old, retried, running := logged(1, true, api.RunFailed), logged(2, true, api.RunPending), logged(3, false, api.RunProvisioning)
		cutoff := store.Now()
		recent := logged(4, true, api.RunFailed)

		for _, want := range []int{1, 0} {
			expired, err := y.ExpireRuns(t.Context(), cutoff, 10)
			require.NoError(t, err)
			require.Equal(t, want, expired)
		}
		require.NoError(t, y.ExpireHistory(t.Context(), cutoff))
		for _, c := range []struct {
			job store.Job
			log string
		}{{old, ""}, {retried, ""}, {running, "output"}, {recent, "output"}} {
			require.Equal(t, c.log, string(y.logOf(c.job)))
			_, missing := y.FindRun(t.Context(), storetest.Project, c.job.RunID)
			require.Equal(t, c.job.ID == old.ID, missing != nil)
			_, missing = y.Revision(t.Context(), c.job.RunID, 1)
			require.Equal(t, c.job.ID == old.ID, missing != nil)
			_, err := y.Job(t.Context(), c.job.ID)
			require.NoError(t, err, "every job stays on the bill")
		}
		require.Equal(t, map[string]int64{retried.RunID: 2, running.RunID: 3}, y.recovered())
	})
}
