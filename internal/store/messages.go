package store

import (
	"fmt"
	"slices"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/health/condition"
	"github.com/berth-run/berth/internal/wire"
)

// notifyEnd queues the messages of a run's end, in the transaction that makes it final. It is not called for a sweep's points.
func (t *tx) notifyEnd(report wire.RunReport) error {
	return t.notify(report.Project, func() (*api.Message, string, error) {
		var run Run
		if err := t.get(&run, `SELECT * FROM runs WHERE id = ?`, report.RunID); err != nil {
			return nil, "", err
		}
		var config JSON[struct {
			Notify string `json:"notify"`
		}]
		if err := config.Scan(run.Config); err != nil {
			return nil, "", err
		}
		message, err := t.endMessage(run)
		return message, config.V.Notify, err
	})
}

func (t *tx) endMessage(run Run) (*api.Message, error) {
	event, outcome := api.EventRunFailed, fmt.Sprintf("failed (%s)", run.Reason)
	switch {
	case run.Status == api.RunDone:
		event, outcome = api.EventRunDone, "is done"
	case run.Reason.ByUser(), run.Reason == api.ReasonInactivity: // which is how a dev environment is meant to end
		event, outcome = api.EventRunStopped, "was stopped"
	}
	kind, ended := "Run", api.MessageRun{
		ID: run.ID, Name: run.Name, Type: string(run.Type), User: run.User, Status: run.Status, Reason: run.Reason,
		SubmittedAt: run.SubmittedAt.Time(), StartedAt: run.StartedAt.Time(), FinishedAt: run.FinishedAt.Time(),
		Results: run.Results.V, OutputsError: run.OutputsError,
	}
	if run.Points > 0 {
		var counts api.Sweep
		if err := t.get(&counts, `SELECT done, failed FROM sweeps WHERE run_id = ?`, run.ID); err != nil {
			return nil, err
		}
		counts.Total, counts.Stopped = run.Points, run.Points-counts.Done-counts.Failed
		kind, ended.Sweep = "Sweep", &counts
	}
	title := fmt.Sprintf("%s %s/%s by %s %s", kind, run.Project, run.Name, run.User, outcome)
	return &api.Message{Event: event, Title: title, Detail: run.Message, Run: &ended}, nil
}

// relapseWindow is how long after a downtime the same one is no news, so that a host which comes and goes sends one message.
const relapseWindow = 10 * time.Minute

// notifyDowntime queues the messages of a downtime for which an instance is at fault.
func (t *tx) notifyDowntime(i Instance, d Downtime) error {
	return t.notify(i.Project, func() (*api.Message, string, error) {
		var relapse bool
		err := t.get(&relapse, `SELECT EXISTS (SELECT 1 FROM downtimes WHERE instance_id = ? AND kind = ? AND blocks = ? AND reported AND ended_at > ?)`,
			i.ID, d.Kind, d.Blocks, At(time.Now().Add(-relapseWindow)))
		if relapse || err != nil {
			return nil, "", err
		}
		state := string(d.Kind)
		if d.Kind == api.DowntimeOutage {
			state = "out of service"
		}
		return &api.Message{
			Event: api.EventHostUnhealthy, Title: fmt.Sprintf("Host %s/%s is %s", i.Project, i.Name, state), Detail: d.Message,
			Host: &api.MessageHost{Fleet: i.Fleet, Instance: i.Name, Kind: d.Kind, BadBlocks: d.Blocks.V},
		}, "", nil
	})
}

// atFault tells a downtime that someone should look into from one that an admin has caused, or that Berth deals with.
func (i Instance) atFault(kind api.DowntimeKind) bool {
	switch {
	case i.Drained || i.Leaving():
		return false
	case i.ShownStatus() == api.InstanceProvisioning: // its findings are from before the check that is under way
		return false
	case kind == api.DowntimeOutage:
		return !i.Rented()
	}
	return i.Condition.V.Resting() || slices.ContainsFunc(i.Condition.V.Findings, func(f condition.Finding) bool { return f.Kind != condition.Drained })
}
