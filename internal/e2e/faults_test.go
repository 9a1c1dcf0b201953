package e2e

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/serviceerror"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/testkit/berthtest"
	"github.com/berth-run/berth/internal/testkit/pgtest"
)

func TestFaultsKillBerthd(t *testing.T) {
	t.Parallel()
	s := newStorm(t, berthtest.Start(t, berthtest.Options{}))
	s.experiments = true
	s.applied()
	s.Apply(berthtest.Config{"type": "policy", "fair_share": true})
	for kills := 0; kills < *faultKills; kills++ {
		s.strike("kill", func() {
			s.Kill()
			if kills+1 < *faultKills && s.random.IntN(4) == 0 { // and again, while it starts or recovers
				require.NoError(t, s.LaunchWithoutWaiting())
				time.Sleep(s.upTo(2 * time.Second))
				s.Kill()
				kills++
				s.faults["kill"]++
			}
			restarted := time.Now()
			s.Start()
			s.recoverFrom(restarted)
		})
	}
	for len(s.runs) < *faultRuns {
		s.insist(s.randomTask())
	}
	s.settle()
}

func TestFaultsRestartPostgreSQL(t *testing.T) {
	t.Parallel()
	postgres := pgtest.New(t)
	s := newStorm(t, berthtest.Start(t, berthtest.Options{DatabaseURL: postgres.Database(t)}))
	s.experiments = true
	s.applied()
	for range 2 * *faultRounds {
		s.strike("restart", func() {
			postgres.Stop()
			time.Sleep(s.upTo(time.Second))
			require.NoError(t, postgres.Resume())
			s.recoverFrom(time.Now())
		})
	}
	s.settle()
}

func TestFaultsCutFreezeAndRebootHosts(t *testing.T) {
	t.Parallel()
	const lostAfter = 2 * time.Second
	s := newStorm(t, berthtest.Start(t, berthtest.Options{Args: []string{"--lost-after", lostAfter.String()}}))
	s.harmsJobs = true
	config, relays := s.relayed()
	s.Apply(config)
	outage := func(begin func(host int)) func() {
		return func() {
			host := s.random.IntN(stormHosts)
			begin(host)
			time.Sleep(s.upTo(2 * lostAfter))
			relays[host].Restore()
		}
	}
	for range *faultRounds {
		s.strike("cut", outage(func(host int) { relays[host].Cut() }))
		s.strike("freeze", outage(func(host int) { relays[host].Freeze() }))
		s.strike("reboot", func() { require.NoError(t, s.hosts[s.random.IntN(stormHosts)].Reboot()) })
	}
	s.settle()
}

func TestFaultsEndWorkflowsFromTemporal(t *testing.T) {
	t.Parallel()
	s := newStorm(t, berthtest.Start(t, berthtest.Options{Args: []string{"--sweep-interval", "1s"}}))
	s.applied()
	temporal := s.Temporal()
	ways := []struct {
		name   string
		end    func(ctx context.Context, id string) error
		reason api.Reason
	}{
		{"terminate", func(ctx context.Context, id string) error { return temporal.TerminateWorkflow(ctx, id, "", "test") }, api.ReasonWorkflowTerminated},
		{"cancel", func(ctx context.Context, id string) error { return temporal.CancelWorkflow(ctx, id, "") }, api.ReasonStoppedByUser},
	}
	for range *faultRounds {
		for _, way := range ways {
			end := func(id string) {
				err := way.end(t.Context(), id)
				if _, closed := errors.AsType[*serviceerror.NotFound](err); !closed {
					require.NoError(t, err)
				}
			}
			s.strike(way.name+" broker and instance", func() {
				end(mainBroker)
				end(s.instances()[s.random.IntN(stormHosts)].WorkflowID)
			})
			s.strike(way.name+" runs", func() {
				for _, run := range berthtest.Get[api.Page[api.Run]](s.Rig, "runs?limit=3").Items {
					if victim := s.runs[slices.IndexFunc(s.runs, func(r *stormRun) bool { return r.name == run.Name })]; victim.ended == "" {
						victim.ended = way.reason
						end(run.WorkflowID)
					}
				}
			})
		}
	}
	s.settle()
}
