package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
	"github.com/berth-run/berth/spec"
)

func (j *application) applyRun(ctx context.Context) error {
	run, fresh, err := j.carryOutPlan(ctx)
	switch {
	case err != nil:
		return err
	case j.asJSON:
		return printJSON(j.app, run)
	case j.detach:
		j.printf("%s", howToFollow(run))
		return nil
	}
	return j.stayAttached(ctx, j.client, run, fresh)
}

func howToFollow(run api.Run) string {
	switch {
	case spec.Type(run.Type) == spec.TypeDevEnvironment:
		return "Connect with: berth attach " + run.Name
	case run.Sweep != nil:
		return "Follow it with: berth ps -w --sweep " + run.Name
	}
	return "Follow it with: berth logs -f " + run.Name
}

// carryOutPlan carries out the plan's action, and returns the run and whether it is a new one.
func (j *application) carryOutPlan(ctx context.Context) (run api.Run, fresh bool, err error) {
	name := j.submission.Config.Name()
	if j.plan.Refusal != "" && j.idempotencyKey == "" { // a repeat under a key is answered before any check
		return run, false, errors.New(j.plan.Refusal)
	}
	if j.plan.Action == api.ActionCreate {
		if err := j.confirmAndUpload(ctx, joinNonEmpty(" ", "Submit the run", name)+"?"); err != nil {
			return run, false, err
		}
		run, err = j.submit(ctx)
		return run, true, err
	}
	if j.idempotencyKey != "" && j.yes { // the active run may be this very submission
		if run, err = j.uploadAndSubmit(ctx); client.Status(err) != http.StatusConflict {
			return run, true, err
		}
	}
	if run, err = j.client.Run(ctx, name); err != nil {
		return run, false, err
	}
	if j.unasked && !j.force {
		return run, false, fmt.Errorf("%s is the name of a run that is %s; choose another with -n, or add --force to replace it", name, run.Status)
	}
	if err := j.checkOwner(ctx, run); err != nil {
		return run, false, err
	}
	if j.plan.Action == api.ActionUnchanged && !j.force {
		j.notef("%s is already %s with this configuration. To stop it and submit it again, add --force.", name, run.Status)
		return run, false, nil
	}
	if j.plan.Action == api.ActionUpdate {
		run, err = j.update(ctx, run)
		return run, false, err
	}
	run, err = j.replace(ctx, run)
	return run, true, err
}

// checkOwner keeps an admin from changing a colleague's run, or taking it for their own, only because two files have the same name in them.
func (j *application) checkOwner(ctx context.Context, active api.Run) error {
	me, err := j.client.Whoami(ctx)
	if err == nil && me.User != active.User && !j.force {
		return fmt.Errorf("%s is %s's run, and is %s; choose another name with -n, or add --force to change theirs",
			active.Name, active.User, active.Status)
	}
	return err
}

func (j *application) confirmAndUpload(ctx context.Context, question string) error {
	if err := j.confirm(ctx, j.yes, question); err != nil {
		return err
	}
	return j.client.Upload(ctx, j.submission, j.progress)
}

func (j *application) uploadAndSubmit(ctx context.Context) (api.Run, error) {
	if err := j.client.Upload(ctx, j.submission, j.progress); err != nil {
		return api.Run{}, err
	}
	return j.submit(ctx)
}

// key is the submission's idempotency key.
func (j *application) key() string { return cmp.Or(j.idempotencyKey, rand.Text()) }

func (j *application) submit(ctx context.Context) (api.Run, error) {
	run, err := j.client.Submit(ctx, j.submission.Config, j.key())
	switch {
	case err == nil:
		j.report("Submitted %s.", run.Name)
	case ctx.Err() != nil:
		j.notef("Interrupted while submitting, so the run may exist; see `berth ps`.")
	}
	return run, err
}

func (j *application) update(ctx context.Context, active api.Run) (api.Run, error) {
	if err := j.confirmAndUpload(ctx, "Update the active run "+active.Name+"?"); err != nil {
		return active, err
	}
	run, err := j.client.UpdateRun(ctx, active.ID, j.submission.Config)
	if err == nil {
		j.report("Updated %s.", run.Name)
	}
	return run, err
}

// replace uploads first, so that a failed upload leaves the active run alone.
func (j *application) replace(ctx context.Context, active api.Run) (api.Run, error) {
	if err := j.confirmAndUpload(ctx, "Stop the active run "+active.Name+", and submit this one?"); err != nil {
		return active, err
	}
	if err := j.stopToReplace(ctx, active); err != nil {
		return active, err
	}
	return j.submit(ctx)
}

// stopToReplace returns once the runs have ended, and so have given up their names.
func (j *application) stopToReplace(ctx context.Context, active ...api.Run) error {
	if err := stopLastFirst(ctx, j.client, active, false); err != nil {
		return err
	}
	for _, run := range active {
		j.notef("Waiting for the active run %s to stop.", run.Name)
		if _, err := j.awaitEnd(ctx, j.client, run); err != nil {
			j.notef("The active run is stopping, and the new one was not submitted.")
			return err
		}
	}
	return nil
}
