package web

import (
	"context"
	"errors"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/control"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit/storetest"
)

func TestRequestsReachTheControlServiceAndTheAuditTrail(t *testing.T) {
	r := newRig(t)
	c := r.user("lead@example.org", api.RoleAdmin)
	submitted := c.with("Idempotency-Key", "k1").must(201, "POST P/runs", `{"type":"task","name":"mine","commands":["ls"]}`)
	assert.Equal(t, "mine", decoded[api.Run](c.must(200, "GET "+submitted.Header.Get("Location"), "")).Name)
	c.must(200, "PUT P/runs/mine", task)
	assert.Equal(t, 0, decoded[api.Run](c.must(200, "PATCH P/runs/theirs", `{"priority":0}`)).Priority)
	c.must(202, "POST P/runs/"+theirsID+"/stop", `{"abort":true}`)
	c.must(202, "POST P/fleets/lab/drain", `{"instance":"lab-0","evict":true}`)
	c.must(202, "DELETE P/fleets/lab?instance=0&instance=2", "")
	c.must(200, "PUT P/members/lead%40example.org", `{"role":"admin"}`)
	assert.Equal(t, []string{
		`submit by lead@example.org, admin false, key "k1"`, "update mine as mine", "priority theirs 0", "stop theirs, abort true",
		`drain lab "lab-0", evict true`, "delete fleet lab [0 2]",
	}, r.control.take())

	var trail []string
	for cursor := ""; ; {
		page := decoded[api.Page[api.AuditEntry]](c.must(200, "GET P/audit?user=lead@example.org&limit=2&cursor="+cursor, ""))
		for _, entry := range page.Items {
			trail = append(trail, fmt.Sprint(entry.Action, " ", entry.Target))
		}
		if cursor = page.NextCursor; cursor == "" {
			break
		}
	}
	assert.Equal(t, []string{
		"member.set lead@example.org", "fleet.delete lab", "fleet.evict lab", "run.abort theirs", "run.priority theirs", "run.update mine", "run.submit mine",
	}, trail)
}

func TestHowManyOffersAreShown(t *testing.T) {
	r := newRig(t)
	for line, want := range map[string]int{"POST P/plan": 3, "POST P/plan?max_offers=0": 0, "POST P/offers": 50, "POST P/offers?max_offers=100000": 60} {
		assert.Len(t, decoded[api.Plan](r.admin.must(200, line, task)).Offers, want, line)
	}
	plan := decoded[api.Plan](r.admin.must(200, "POST P/plan", task+"retry_policy: {retry: true}\n"))
	require.Len(t, plan.Warnings, 1)
	assert.Contains(t, plan.Warnings[0], "retry_policy")
}

// later does something once a request has most likely begun to wait. The tests hold if it comes first, too.
func later(t *testing.T, action func() error) {
	done := make(chan error, 1)
	time.AfterFunc(100*time.Millisecond, func() { done <- action() })
	t.Cleanup(func() { assert.NoError(t, <-done) })
}

func TestWaitingForAChangeMadeByAnotherProcess(t *testing.T) {
	database := storetest.Postgres(t)
	r, worker := newRigOn(t, database), database.Open(t)
	for priority, path := range []string{"P/runs/theirs", "P/runs"} {
		waiter := r.admin.with("If-None-Match", r.admin.must(200, "GET "+path, "").Header.Get("ETag"))
		waiter.must(304, "GET "+path, "")
		later(t, func() error {
			_, err := worker.SetPriority(context.Background(), theirsID, priority+1)
			return err
		})
		assert.Contains(t, waiter.must(200, "GET "+path+"?wait=60", "").text, fmt.Sprintf(`"priority":%d`, priority+1))
	}
}

func TestAWaitOutlastsChangesThatItCannotSee(t *testing.T) {
	r := newRig(t)
	waiter := r.admin.with("If-None-Match", r.admin.must(200, "GET P/runs/theirs", "").Header.Get("ETag"))
	later(t, func() error { return r.store.RecordEvent(context.Background(), "main", theirsID, "Pulling") })
	began := time.Now()
	waiter.must(304, "GET P/runs/theirs?wait=1", "")
	assert.GreaterOrEqual(t, time.Since(began), time.Second)
}

func TestALogSaysWhereItStarts(t *testing.T) {
	r := newRig(t)
	appendLog := func(offset int64, text string) {
		require.NoError(t, r.store.AppendLog(t.Context(), "job-1", store.LogChunk{Offset: offset, Data: []byte(text)}, 1<<20))
	}
	appendLog(0, "before")
	since := time.Now().Add(time.Microsecond).UTC().Format(time.RFC3339Nano)
	time.Sleep(time.Millisecond)
	appendLog(6, "after")
	r.control.serveLogs(func(_ context.Context, query control.LogQuery, w io.Writer) error {
		_, err := fmt.Fprintf(w, "\xff\x1b[0m attempt %d from %d", *query.Attempt, query.Offset)
		return err
	})
	for query, offset := range map[string]string{"": "0", "offset=2": "2", "tail=3": "8", "tail=99": "0", "since=" + since: "6", "tail=9&offset=7": "7"} {
		got := r.admin.must(200, "GET P/runs/theirs/logs?"+query, "")
		assert.Equal(t, "\xff\x1b[0m attempt 1 from "+offset, got.text, query)
		assert.Equal(t, offset, got.Header.Get(api.HeaderLogOffset), query)
		assert.Equal(t, "1", got.Header.Get(api.HeaderLogAttempt), query)
	}
}

func TestALogThatBreaksDoesNotLookWhole(t *testing.T) {
	r := newRig(t)
	r.control.serveLogs(func(_ context.Context, _ control.LogQuery, w io.Writer) error {
		_, _ = io.WriteString(w, "the first half")
		return errors.New("the database has gone")
	})
	text, err := io.ReadAll(r.admin.open(r.admin.request("GET P/runs/theirs/logs", nil)).Body)
	assert.Equal(t, "the first half", string(text))
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)

	r.control.serveLogs(func(context.Context, control.LogQuery, io.Writer) error {
		return refusal.New(refusal.NotFound, "it has gone")
	})
	r.admin.refused(404, "GET P/runs/theirs/logs", "", "it has gone")
}

func TestAJobThatHasYetToStartIsNotAMistake(t *testing.T) {
	r := newRig(t)
	r.admin.must(201, "POST P/runs", task+"name: waits\nnodes: 2\n")
	for query, status := range map[string]int{
		"waits/logs": 200, "waits/logs?job=1": 200, "theirs/logs?attempt=2&follow=true": 200,
		"waits/logs?job=2": 404, "waits/logs?job=2&follow=true": 404, "theirs/logs?attempt=2": 404, "theirs/logs?replica=1": 404,
	} {
		r.admin.must(status, "GET P/runs/"+query, "")
	}
}

func TestAFollowedLogEndsWithItsReadersRights(t *testing.T) {
	r := newRig(t)
	r.control.serveLogs(func(ctx context.Context, _ control.LogQuery, _ io.Writer) error {
		<-ctx.Done() // a silent job
		return nil
	})
	for name, revoke := range map[string]string{"removed": "DELETE P/members/removed", "deleted": "DELETE V/users/deleted"} {
		reader := r.user(name, api.RoleViewer)
		following := reader.open(reader.request("GET P/runs/theirs/logs?follow=true", nil))
		require.Equal(t, 200, following.StatusCode)
		r.admin.must(204, revoke, "")
		_, err := io.ReadAll(following.Body)
		assert.ErrorIs(t, err, io.ErrUnexpectedEOF, name)
	}
}

// BenchmarkListRuns is the server's part of berth ps, with 10,000 runs waiting behind 10,000 that have finished.
func BenchmarkListRuns(b *testing.B) {
	for name, database := range map[string]func(testing.TB) storetest.Database{"sqlite": storetest.SQLite, "postgres": storetest.Postgres} {
		r := newRigOn(b, database(b))
		var rows storetest.Rows
		for i := range 10000 {
			id := store.NewID()
			rows.Runs = append(rows.Runs, store.Run{ID: id, Name: fmt.Sprint("done-", i), Status: api.RunDone}, store.Run{Name: fmt.Sprint("waits-", i)})
			rows.Jobs = append(rows.Jobs, store.Job{ID: id, RunID: id, InstanceID: "lab-0", Status: api.JobDone, FinishedAt: store.Now()})
		}
		r.database.Seed(b, rows)
		for _, path := range []string{"runs", "runs?status=active", "runs?status=running", "runs?status=done&limit=1000", "runs?name=theirs", "fleets", "cost?by=user"} {
			b.Run(name+"/"+path, func(b *testing.B) {
				for b.Loop() {
					got := r.admin.open(r.admin.request("GET P/"+path, nil))
					_, err := io.Copy(io.Discard, got.Body)
					require.NoError(b, err)
					require.Equal(b, 200, got.StatusCode)
				}
			})
		}
	}
}
