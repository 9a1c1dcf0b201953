package run

import (
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/berth-run/berth/activities/hook"
	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/workflows/internal/call"
)

// admission is a revision on its way through the admit hooks.
type admission struct {
	Terms   wire.Terms `json:"terms"`
	Passed  int        `json:"passed,omitempty"`
	Amended bool       `json:"amended,omitempty"`

	abandonHook workflow.CancelFunc
}

func (a *admission) abandon() {
	if a != nil && a.abandonHook != nil {
		a.abandonHook()
	}
}

// verdict is one admit hook's answer. At most one field is set.
type verdict struct {
	refused, failed string
	amended         *wire.Amended
}

func (r *run) admitHooks() []wire.Hook { return hooksAt(r.in.Hooks, wire.Admit) }

// admit calls the next admit hook, or adopts a revision that has passed them all.
func (r *run) admit() {
	a, hooks := r.Admission, r.admitHooks()
	switch {
	case a == nil:
	case !r.Admitted && r.stoppedByUser():
		a.abandon()
		r.finish(wire.RunResult(*r.Stop))
	case a.Passed == len(hooks):
		r.adopt(a)
	case a.abandonHook == nil && r.mayCallHook(a.Terms):
		h, revision := hooks[a.Passed], wire.RevisionRef{RunID: r.in.ID, Revision: a.Terms.Revision}
		a.abandonHook = callHooks(r, a.Terms,
			func(ctx workflow.Context) verdict { return judge(ctx, h, revision) },
			func(v verdict) { r.onVerdict(h, v) })
	}
}

func judge(ctx workflow.Context, h wire.Hook, revision wire.RevisionRef) verdict {
	described, err := call.Local(ctx, "for the hooks", wire.DescribeRun, revision)
	if err != nil {
		return verdict{failed: hookFailure(h, err)}
	}
	result, err := askHook[hook.AdmitResult](ctx, h, 0, hook.AdmitInput{Run: described})
	switch {
	case err != nil:
		return verdict{failed: hookFailure(h, err)}
	case result.Refuse != "":
		return verdict{refused: fmt.Sprintf("The admit hook %s refused it: %s", h.Activity, truncate(result.Refuse, 1000))}
	case len(result.Amend) == 0:
		return verdict{}
	}
	amended, err := call.Local(ctx, "as the hook asked", wire.AmendRun, wire.Amendment{RevisionRef: revision, Keys: result.Amend})
	switch {
	case err != nil:
		return verdict{failed: hookFailure(h, err)}
	case amended.Invalid != "":
		return verdict{failed: fmt.Sprintf("The admit hook %s made the configuration invalid: %s", h.Activity, truncate(amended.Invalid, 1000))}
	}
	return verdict{amended: &amended}
}

func (r *run) onVerdict(h wire.Hook, v verdict) {
	a := r.Admission
	a.abandonHook = nil
	switch {
	case v.refused != "":
		r.refuse(wire.RunResult{Reason: api.ReasonRefusedByHook, Message: v.refused})
		return
	case v.failed != "" && h.OnFailure != wire.Ignore:
		r.refuse(wire.RunResult{Reason: api.ReasonHookFailed, Message: v.failed})
		return
	case v.failed != "":
		r.event(v.failed)
	case v.amended != nil:
		a.Terms, a.Amended = v.amended.Terms, true
		r.event("Amended by the admit hook " + h.Activity)
		r.onReprioritise(v.amended.Priority)
	}
	a.Passed++
}

// refuse fails a new run. A running one only loses the update.
func (r *run) refuse(result wire.RunResult) {
	r.Refused, r.Admission = r.Admission.Terms.Revision, nil
	if r.Admitted {
		r.event(fmt.Sprintf("Revision %d was not applied. %s", r.Refused, result.Message))
	} else {
		r.finish(result)
	}
}

func (r *run) adopt(a *admission) {
	if a.Terms.Revision > 1 {
		r.event(fmt.Sprintf("Revision %d was applied", a.Terms.Revision))
	}
	if a.Terms.Revision > 1 || a.Amended {
		r.Unsent.Revision = a.Terms.Revision
	}
	if r.stopWatchingLoad(); r.Admitted && a.Terms.Autoscales() { // it keeps what it can of the replicas that it has
		r.setWanted(min(max(r.wanted(), a.Terms.Replicas), a.Terms.MaxReplicas))
	}
	r.in.Terms, r.Admitted, r.Admission = a.Terms, true, nil
	// Applying a service again gives failed replicas another chance. Any other run would do its work twice.
	if a.Terms.Service || r.Spent > 0 && !r.changed("ended-stays-ended") {
		r.Spent, r.Result = 0, wire.RunResult{}
	}
	for _, rep := range r.Replicas {
		if rep.Terms.Generation == a.Terms.Generation {
			rep.Terms = a.Terms.OfReplica()
		}
	}
}
