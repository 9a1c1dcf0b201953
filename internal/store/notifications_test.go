package store_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/health/condition"
	"github.com/berth-run/berth/internal/host"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit/storetest"
	"github.com/berth-run/berth/internal/wire"
)

func notification(name string, events ...api.MessageEvent) store.Notification {
	return store.Notification{Project: storetest.Project, Name: name, URL: "http://127.0.0.1/hunter2/" + name, Format: api.FormatJSON, Events: events}
}

// claimOne takes the next message of the one notification that has any.
func claimOne(t *testing.T, s *store.Store, until time.Time) (store.Delivery, bool) {
	backlogs, err := s.Backlogs(t.Context())
	require.NoError(t, err)
	require.Len(t, backlogs, 1)
	d, claimed, err := s.ClaimDelivery(t.Context(), backlogs[0], until)
	require.NoError(t, err)
	return d, claimed
}

// deliverAll empties the queue, and returns "NOTIFICATION EVENT: TITLE" for each message, and the last message whole.
func deliverAll(t *testing.T, s *store.Store) (told []string, last api.Message) {
	for {
		backlogs, err := s.Backlogs(t.Context())
		require.NoError(t, err)
		if len(backlogs) == 0 {
			return told, last
		}
		d, claimed, err := s.ClaimDelivery(t.Context(), backlogs[0], time.Now().Add(time.Hour))
		require.NoError(t, err)
		require.True(t, claimed)
		require.NoError(t, s.Delivered(t.Context(), d))
		last = d.Message.V
		told = append(told, fmt.Sprintf("%s %s: %s", d.Notification, last.Event, last.Title))
	}
}

func endRun(t *testing.T, s *store.Store, id string, reason api.Reason) {
	require.NoError(t, s.RecordReport(t.Context(), wire.RunReport{
		RunID: id, Project: storetest.Project, Version: 1, Standing: wire.Standing{Status: reason.Status(), Reason: reason},
	}))
}

func TestWhichEndsAreSentWhere(t *testing.T) {
	storetest.EachDatabase(t, func(t *testing.T, database storetest.Database) {
		s := database.Open(t)
		require.NoError(t, s.EnsureProject(t.Context(), "other"))
		foreign := notification("bad", api.EventRunDone, api.EventRunFailed)
		foreign.Project = "other"
		require.NoError(t, s.SetNotifications(t.Context(), []store.Notification{
			notification("good", api.EventRunDone), notification("bad", api.EventRunFailed), notification("mine"), foreign,
		}))
		for _, c := range []struct {
			reason api.Reason
			notify string
			want   []string
		}{
			{api.ReasonAllJobsDone, "", []string{"good run_done: Run main/train by admin is done"}},
			{api.ReasonAllJobsDone, "good", []string{"good run_done: Run main/train by admin is done"}},
			{api.ReasonAllJobsDone, "removed", []string{"good run_done: Run main/train by admin is done"}},
			{api.ReasonJobFailed, "mine", []string{
				"bad run_failed: Run main/train by admin failed (job_failed)", "mine run_failed: Run main/train by admin failed (job_failed)",
			}},
			{api.ReasonMaxDuration, "", []string{"bad run_failed: Run main/train by admin failed (max_duration_exceeded)"}},
			{api.ReasonDependencyFailed, "", []string{"bad run_failed: Run main/train by admin failed (dependency_failed)"}},
			{api.ReasonStoppedByUser, "", nil},
			{api.ReasonInactivity, "", nil},
			{api.ReasonAbortedByUser, "mine", []string{"mine run_stopped: Run main/train by admin was stopped"}},
		} {
			run := store.Run{ID: store.NewID(), Name: "train", Config: fmt.Sprintf(`{"notify":%q}`, c.notify)}
			database.Seed(t, storetest.Rows{Runs: []store.Run{run}})
			endRun(t, s, run.ID, c.reason)
			endRun(t, s, run.ID, c.reason) // as when an activity is retried
			told, _ := deliverAll(t, s)
			require.ElementsMatch(t, c.want, told, "%s with notify %q", c.reason, c.notify)
		}
	})
}

func TestASweepSendsOneMessageWithItsCounts(t *testing.T) {
	storetest.EachDatabase(t, func(t *testing.T, database storetest.Database) {
		s := database.Open(t)
		require.NoError(t, s.SetNotifications(t.Context(), []store.Notification{notification("team", api.EventRunDone, api.EventRunFailed)}))
		database.Seed(t, storetest.Rows{Runs: []store.Run{{ID: "1", Name: "lr", Points: 60}, {ID: "2", Name: "lr_0", SweepID: "1"}}})
		db := database.SQL(t)
		db.MustExec(`INSERT INTO sweeps (run_id) VALUES ('1')`)
		endRun(t, s, "2", api.ReasonAllJobsDone)
		db.MustExec(`UPDATE sweeps SET started = 47, done = 40, failed = 5, stopped = 2`)
		endRun(t, s, "1", api.ReasonPointsFailed)

		told, message := deliverAll(t, s)
		require.Equal(t, []string{"team run_failed: Sweep main/lr by admin failed (points_failed)"}, told)
		require.Equal(t, &api.Sweep{Total: 60, Done: 40, Failed: 5, Stopped: 15}, message.Run.Sweep)
	})
}

func TestWhichTroublesOfAHostAreSent(t *testing.T) {
	storetest.EachDatabase(t, func(t *testing.T, database storetest.Database) {
		s := database.Open(t)
		require.NoError(t, s.SetNotifications(t.Context(), []store.Notification{notification("ops", api.EventHostUnhealthy)}))
		own := store.Instance{ID: "lab-0", Fleet: "lab", Blocks: 2}
		own.Facts.V.GPUs = []host.GPU{{ID: "a"}, {ID: "b"}}
		rented := store.Instance{ID: "lab-1", Fleet: "lab", Number: 1, Rental: store.JSON[*store.Rental]{V: &store.Rental{}}}
		database.Seed(t, storetest.Rows{Fleets: []store.Fleet{{Name: "lab"}}, Instances: []store.Instance{own, rented}})
		become := func(id string, status api.InstanceStatus, drained bool, faults ...host.Fault) []string {
			_, err := s.EditInstance(t.Context(), id, func(i *store.Instance) (string, error) {
				i.Status, i.Drained, i.Condition.V.Findings = status, drained, nil
				for _, fault := range faults {
					i.Condition.V.Findings = append(i.Condition.V.Findings, condition.Finding{Fault: fault})
				}
				return "", nil
			})
			require.NoError(t, err)
			told, _ := deliverAll(t, s)
			return told
		}
		is := func(state string) []string { return []string{"ops host_unhealthy: Host main/lab-0 is " + state} }
		const ready, away = api.InstanceReady, api.InstanceUnreachable
		ecc := host.Fault{Kind: host.FaultECC, GPU: "a"}

		require.Empty(t, become("lab-0", ready, false, host.Fault{Kind: condition.Drained, GPU: "b"}), "an admin drained a GPU")
		require.Equal(t, is("degraded"), become("lab-0", ready, false, ecc))
		require.Empty(t, become("lab-0", ready, false, ecc), "nothing changed")
		require.Equal(t, is("unhealthy"), become("lab-0", ready, false, ecc, host.Fault{Kind: host.FaultDisk}))
		require.Empty(t, become("lab-0", ready, false), "it recovered")
		require.Equal(t, is("out of service"), become("lab-0", away, false))
		become("lab-0", ready, false)
		require.Empty(t, become("lab-0", away, false), "it comes and goes")

		recoverLongAgo := func() {
			become("lab-0", ready, false)
			database.SQL(t).MustExec(fmt.Sprint(`UPDATE downtimes SET ended_at = ended_at - `, (10 * time.Minute).Microseconds()))
		}
		recoverLongAgo()
		require.Equal(t, is("out of service"), become("lab-0", away, false))
		recoverLongAgo()
		require.Empty(t, become("lab-0", away, true), "it is rebooted while drained")
		require.Empty(t, become("lab-1", away, false), "a spot machine is reclaimed")

		require.Equal(t, is("out of service"), become("lab-0", away, false), "the drain has ended, and it is still away")
		require.Empty(t, become("lab-0", away, true))
		require.Empty(t, become("lab-0", away, false), "that has been said")
		recoverLongAgo()
		become("lab-0", away, true)
		become("lab-0", ready, true)
		require.Equal(t, is("out of service"), become("lab-0", away, false), "an outage that nobody heard of makes the next no relapse")

		recoverLongAgo()
		disk := host.Fault{Kind: host.FaultDisk}
		require.Empty(t, become("lab-0", ready, true, disk))
		require.Empty(t, become("lab-0", api.InstanceProvisioning, false, disk), "the check after its window may clear the finding")
		require.Equal(t, is("unhealthy"), become("lab-0", ready, false, disk))

		recoverLongAgo()
		require.Empty(t, become("lab-0", ready, false, host.Fault{Kind: condition.Drained, GPU: "a"}))
		become("lab-0", ready, false)
		require.Equal(t, is("degraded"), become("lab-0", ready, false, ecc), "a GPU fails just after its drain")
	})
}

func TestNotificationsFollowServerYML(t *testing.T) {
	storetest.EachDatabase(t, func(t *testing.T, database storetest.Database) {
		s, ctx := database.Open(t), t.Context()
		require.ErrorContains(t, s.CheckNotification(ctx, "main", "team"), "it has none")
		team := notification("team", api.EventRunDone)
		require.NoError(t, s.SetNotifications(ctx, []store.Notification{team, notification("ops", api.EventRunDone)}))
		require.NoError(t, s.CheckNotification(ctx, "main", "team"))
		err := s.CheckNotification(ctx, "main", "taem")
		require.EqualError(t, err, `notify: project main has no notification "taem": it has ops, team`)
		require.Equal(t, refusal.Invalid, refusal.KindOf(err))
		var sealed []byte
		require.NoError(t, database.SQL(t).Get(&sealed, `SELECT sealed_url FROM notifications WHERE name = 'team'`))
		require.NotContains(t, string(sealed), "hunter2")

		database.Seed(t, storetest.Rows{Runs: []store.Run{{ID: "1", Name: "train"}}})
		endRun(t, s, "1", api.ReasonAllJobsDone)
		team.URL, team.Format = "http://127.0.0.1/mended", api.FormatSlack
		require.NoError(t, s.SetNotifications(ctx, []store.Notification{team}))

		d, _ := claimOne(t, s, time.Now())
		require.Equal(t, team.URL, d.URL, "a message that waits goes to the new address")
		require.Equal(t, team.Format, d.Format)
		events, err := s.ListEvents(ctx, store.EventFilter{Project: "main", Limit: 10})
		require.NoError(t, err)
		require.Len(t, events, 1)
		require.Equal(t, "Notification ops is no longer in server.yml. Messages dropped with it: 1", events[0].Message)
	})
}

func TestAClaimHoldsUntilItLapses(t *testing.T) {
	storetest.EachDatabase(t, func(t *testing.T, database storetest.Database) {
		s := database.Open(t)
		require.NoError(t, s.SetNotifications(t.Context(), []store.Notification{notification("team", api.EventRunDone)}))
		database.Seed(t, storetest.Rows{Runs: []store.Run{{ID: "1", Name: "a"}, {ID: "2", Name: "b"}}})
		endRun(t, s, "1", api.ReasonAllJobsDone)
		endRun(t, s, "2", api.ReasonAllJobsDone)

		lapsed, _ := claimOne(t, s, time.Now())
		again, claimed := claimOne(t, s, time.Now().Add(time.Hour))
		require.True(t, claimed)
		require.Equal(t, lapsed.Message, again.Message)

		require.NoError(t, s.Delivered(t.Context(), lapsed))
		_, claimed = claimOne(t, s, time.Now())
		require.False(t, claimed, "the end of a lapsed claim has ended the next one")
	})
}
