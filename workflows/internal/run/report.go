package run

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/workflows/internal/call"
)

// demand adds to the next report. A replica's later demand supersedes its earlier one.
func (r *run) demand(d wire.Demand) {
	r.Unsent.Demands = append(slices.DeleteFunc(r.Unsent.Demands, func(earlier wire.Demand) bool { return earlier.Key == d.Key }), d)
}

func (r *run) event(message string) { r.Unsent.Events = append(r.Unsent.Events, message) }

func (r *run) replicaEvent(rep *replica, message string) {
	if rep.Terms.Service {
		message = "Replica " + strconv.Itoa(rep.Number) + ": " + message
	}
	r.event(message)
}

func describe(result wire.RunResult) string {
	words := strings.ReplaceAll(string(result.Reason), "_", " ")
	if result.Message == "" {
		return words
	}
	return words + ". " + result.Message
}

// report tells the broker and the read model what has changed, if anything has.
func (r *run) report() error {
	report := r.Unsent
	report.Standing = r.standing()
	shown := r.Reported
	if slices.ContainsFunc(r.Replicas, func(rep *replica) bool { return rep.Attempt != nil && rep.Attempt.Launched.Equal(r.Now()) }) &&
		report.Standing == (wire.Standing{Status: api.RunProvisioning}) && shown.Status == api.RunPending {
		shown = report.Standing // the job's first write says as much, and this is the hand-off's critical path
	}
	r.Reported, r.Unsent = report.Standing, wire.RunReport{}
	if err := r.advertise(); err != nil {
		return err
	}
	if shown == report.Standing && len(report.Demands)+len(report.Restarted)+len(report.Events) == 0 {
		return nil
	}
	// A local activity is quicker, but holds the workflow task open while the answers to its demands arrive.
	if large := r.large() || len(report.Demands) > smallRun; !large || !r.bounded() {
		_, err := call.Local(r.Ctx, summarize(report), wire.Report, r.stamp(report))
		return err
	}
	for _, part := range split(report) {
		if _, err := call.Do(r.Ctx, call.Brief(summarize(part)), wire.Report, r.stamp(part)); err != nil {
			return err
		}
	}
	return nil
}

// stamp gives a report its run and its version. The version follows the clock: a workflow task that was
// discarded may have sent a report too, and a count would tie with it.
func (r *run) stamp(report wire.RunReport) wire.RunReport {
	r.Version = max(r.Version+1, r.Now().UnixMicro())
	report.RunID, report.Project, report.Version = r.in.ID, r.in.Project, r.Version
	return report
}

// split cuts a report into parts that each take moments. Only the last makes a run final, since that says that its broker has every release.
func split(rest wire.RunReport) (parts []wire.RunReport) {
	for more := true; more; {
		part := rest
		part.Demands, rest.Demands = cut(rest.Demands, smallRun)
		part.Restarted, rest.Restarted = cut(rest.Restarted, smallRun)
		part.Events, rest.Events = cut(rest.Events, smallRun)
		part.Shapes, part.Avoid = map[int]int{}, map[int]string{}
		for _, d := range part.Demands {
			if d.Request != nil {
				part.Shapes[d.Key.Replica] = rest.Shapes[d.Key.Replica]
			}
			if avoid := rest.Avoid[d.Key.Replica]; avoid != "" {
				part.Avoid[d.Key.Replica] = avoid
			}
		}
		rest.Priority, rest.Wanted, rest.Revision, rest.FirstReplica = nil, nil, 0, 0
		if more = len(rest.Demands)+len(rest.Restarted)+len(rest.Events) > 0; more && part.Standing.Status.Final() {
			part.Standing = wire.Standing{Status: api.RunTerminating}
		}
		parts = append(parts, part)
	}
	return parts
}

func cut[T any](items []T, n int) (first, rest []T) {
	n = min(n, len(items))
	return items[:n], items[n:]
}

func summarize(report wire.RunReport) string {
	switch {
	case len(report.Events) > 0:
		return truncate(report.Events[len(report.Events)-1], 180)
	case slices.ContainsFunc(report.Demands, func(d wire.Demand) bool { return d.Request != nil }):
		return "Ask the broker for blocks"
	default:
		return "Now " + string(report.Standing.Status)
	}
}

func truncate(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

func (r *run) standing() wire.Standing {
	switch {
	case r.finished:
		return wire.Standing{Status: r.Result.Reason.Status(), Reason: r.Result.Reason, Message: r.Result.Message}
	case !r.Admitted:
		return wire.Standing{Status: api.RunSubmitted, WaitingOn: api.WhyHook, Message: waitingFor(r.admitHooks()[r.Admission.Passed])}
	case r.awaitsDependencies():
		return r.dependencyStanding()
	case r.in.Terms.Sweep && len(r.Replicas) == 0:
		return r.closedStanding()
	case r.Triggered.IsZero():
		return wire.Standing{Status: api.RunPending, WaitingOn: api.WhyScheduled, Message: "Next trigger on " + r.NextTrigger.Format(api.DateInMessage)}
	case r.idle():
		return r.idleStanding()
	case len(r.Replicas) == 0 && r.collecting():
		return wire.Standing{Status: api.RunTerminating, WaitingOn: api.WhyCollecting, Message: "Its files are being saved"}
	}
	best := wire.Standing{}
	order := []api.RunStatus{"", api.RunTerminating, api.RunPending, api.RunProvisioning}
	for _, rep := range r.Replicas {
		if s := rep.standing(); slices.Index(order, s.Status) > slices.Index(order, best.Status) {
			best = s
		}
	}
	if r.in.Terms.Service && r.Stop == nil {
		best.Message = cmp.Or(r.rolloutMessage(), best.Message)
	}
	return best
}

func (rep *replica) standing() wire.Standing {
	s := wire.Standing{Status: api.RunProvisioning, WaitingOn: rep.Note.Code, Message: rep.Note.Message}
	switch {
	case rep.Phase == running && rep.Attempt.Cause != "":
		s.Status = api.RunTerminating
	case rep.Phase == backingOff:
		s.Status, s.Message = api.RunPending, s.Message+". Next try at "+rep.RetryAt.Format(api.ClockInMessage)
	case rep.Phase == queued && rep.Woken.IsZero(), rep.Phase == held:
		s.Status = api.RunPending
	}
	return s
}

// advertise keeps Temporal UI's details and search attributes current.
func (r *run) advertise() error {
	status := r.Reported.Status
	if slices.ContainsFunc(r.Replicas, func(rep *replica) bool { return rep.Phase == running && rep.Attempt.Cause == "" }) {
		status = api.RunRunning
	}
	workflow.SetCurrentDetails(r.Ctx, r.details(status))
	if !r.in.Searchable {
		return nil
	}
	var updates []temporal.SearchAttributeUpdate
	known := workflow.GetTypedSearchAttributes(r.Ctx)
	if shown, _ := known.GetKeyword(wire.StatusAttribute); shown != string(status) {
		updates = append(updates, wire.StatusAttribute.ValueSet(string(status)))
	}
	if shown, _ := known.GetInt64(wire.PriorityAttribute); shown != int64(r.in.Priority.Value) {
		updates = append(updates, wire.PriorityAttribute.ValueSet(int64(r.in.Priority.Value)))
	}
	if updates == nil {
		return nil
	}
	return workflow.UpsertTypedSearchAttributes(r.Ctx, updates...)
}

// details is Markdown. It holds no message, since those can carry a job's or a hook's text.
func (r *run) details(status api.RunStatus) string {
	text := "**" + string(status) + "** at priority " + strconv.Itoa(r.in.Priority.Value) + "\n"
	listed, others := cut(r.Replicas, smallRun)
	for _, rep := range listed {
		text += "\n- Replica " + strconv.Itoa(rep.Number) + ": " + strings.ReplaceAll(string(rep.Phase), "_", " ") +
			", attempts so far: " + strconv.Itoa(rep.Attempts)
		if rep.Lease != nil {
			nodes, others := cut(rep.Lease.Nodes, smallRun)
			for _, node := range nodes {
				text += ", on " + node.Instance
			}
			text += andMore(", and ", len(others))
		}
	}
	return text + andMore("\n- And ", len(others))
}

func andMore(prefix string, count int) string {
	if count == 0 {
		return ""
	}
	return prefix + strconv.Itoa(count) + " more"
}
