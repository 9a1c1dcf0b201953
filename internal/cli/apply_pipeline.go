package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
	"github.com/berth-run/berth/spec"
)

// pipeline is one apply of a file that has several runs. Its lists have each run after those that it depends on.
type pipeline struct {
	*application
	submissions []*client.Submission
	configs     []spec.Config
	plans       []api.Plan
}

func (j *application) applyPipeline(ctx context.Context, configs []spec.Config, local client.Local) error {
	submissions, err := client.ResolveAll(ctx, configs, local)
	if err != nil {
		return err
	}
	p := pipeline{application: j, submissions: submissions}
	for _, submission := range submissions {
		defer submission.Close()
		p.configs = append(p.configs, submission.Config)
	}
	if err := p.showPlans(ctx); err != nil || p.dryRun {
		return err
	}
	runs, err := p.carryOutPlans(ctx)
	switch {
	case err != nil:
		return err
	case p.asJSON:
		return printJSON(p.app, runs)
	case p.detach:
		p.printf("Wait for them with: berth wait %s", strings.Join(namesOf(runs.Items), " "))
		return nil
	}
	return p.followEach(ctx, runs.Items)
}

// label stands for a run that has yet to be submitted, and so may have no name.
func (p *pipeline) label(i int) string { return cmp.Or(p.configs[i].Name(), fmt.Sprint("run ", i+1)) }

func (p *pipeline) showPlans(ctx context.Context) error {
	plans, err := p.client.PlanPipeline(ctx, p.configs, p.maxOffers)
	if err != nil {
		return err
	}
	if p.plans = plans.Items; len(p.plans) != len(p.configs) {
		return fmt.Errorf("the server planned %s of %d", plural(len(p.plans), "run"), len(p.configs))
	}
	drawn := p.newPage()
	for i, plan := range p.plans {
		for _, warning := range p.planWarnings(p.submissions[i], plan) {
			p.warn(p.label(i) + ": " + warning)
		}
		if i > 0 {
			drawn.linef("")
		}
		drawPlan(drawn, onlyIf(i == 0, p.client.Project()), p.submissions[i], plan, p.verbose)
	}
	if p.asJSON && p.dryRun {
		return printJSON(p.app, plans)
	}
	return p.presentPlan(drawn)
}

func (p *pipeline) carryOutPlans(ctx context.Context) (runs api.List[api.Run], err error) {
	if p.idempotencyKey != "" && p.yes { // the active runs may be this very submission's
		if runs, err = p.submitAll(ctx, nil); client.Status(err) != http.StatusConflict {
			return runs, err
		}
	}
	active, err := p.runsToReplace(ctx)
	if err != nil {
		return runs, err
	}
	question := "Submit these " + plural(len(p.configs), "run") + "?"
	if len(active) > 0 {
		question = "Stop " + describeRuns(active) + ", and submit these " + plural(len(p.configs), "run") + "?"
	}
	if err := p.confirm(ctx, p.yes, question); err != nil {
		return runs, err
	}
	return p.submitAll(ctx, active)
}

// submitAll uploads first, so that a failed upload leaves the runs that are to be replaced alone.
func (p *pipeline) submitAll(ctx context.Context, replaced []api.Run) (runs api.List[api.Run], err error) {
	for _, submission := range p.submissions {
		if err := p.client.Upload(ctx, submission, p.progress); err != nil {
			return runs, err
		}
	}
	if err := p.stopToReplace(ctx, replaced...); err != nil {
		return runs, err
	}
	if runs, err = p.client.SubmitPipeline(ctx, p.configs, p.key()); err == nil {
		p.report("Submitted %s.", brief(namesOf(runs.Items), spec.MaxPipeline))
	} else if ctx.Err() != nil {
		p.notef("Interrupted while submitting, so the runs may exist; see `berth ps`.")
	}
	return runs, err
}

// runsToReplace returns the active runs that have the pipeline's names, or else why it cannot be submitted. Even with -y
// they are stopped only by --force, since applying a half-finished pipeline again would throw its work away.
func (p *pipeline) runsToReplace(ctx context.Context) ([]api.Run, error) {
	var names []string
	var refusals []error
	for i, plan := range p.plans {
		if plan.Refusal != "" {
			refusals = append(refusals, fmt.Errorf("%s: %s", p.label(i), plan.Refusal))
		} else if plan.Action != api.ActionCreate {
			names = append(names, p.configs[i].Name())
		}
	}
	if len(refusals) > 0 {
		return nil, errors.Join(refusals...)
	}
	active, err := findRuns(ctx, p.client, names)
	if err == nil && len(active) > 0 && !p.force {
		err = fmt.Errorf("nothing was submitted, because of the active %s; wait for that to end, or add --force to stop it and start the whole pipeline again", describeRuns(active))
	}
	return active, err
}

// followEach fails with the code of the first run that is not done and should have been.
func (p *pipeline) followEach(ctx context.Context, runs []api.Run) error {
	for i, run := range runs {
		f := &follower{app: p.app, client: p.client, run: run, replica: anyReplica, start: client.LogCursor{Attempt: 1}, later: runs[i+1:]}
		if err := f.followAttached(ctx); err != nil {
			return err
		}
		runs[i] = f.run
	}
	return exitWith(pipelineExitCode(runs))
}

// pipelineExitCode passes over a run that was only for a failure of another of them which did not happen, and those that waited for it.
func pipelineExitCode(runs []api.Run) int {
	needless, done := map[string]bool{}, map[string]bool{}
	for _, run := range slices.SortedStableFunc(slices.Values(runs), func(a, b api.Run) int { return a.SubmittedAt.Compare(b.SubmittedAt) }) {
		done[run.ID] = run.Status == api.RunDone
		needless[run.ID] = run.Reason == api.ReasonDependencyFailed && slices.ContainsFunc(run.DependsOn, func(d api.Dependency) bool {
			return needless[d.RunID] || d.When == spec.WhenFailed && done[d.RunID]
		})
	}
	for _, run := range runs {
		if code := runExitCode(run); code != 0 && !needless[run.ID] {
			return code
		}
	}
	return 0
}

func namesOf(runs []api.Run) []string {
	names := make([]string, len(runs))
	for i, run := range runs {
		names[i] = run.Name
	}
	return names
}
