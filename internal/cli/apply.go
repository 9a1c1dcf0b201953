package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/spf13/cobra"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
	"github.com/berth-run/berth/spec"
)

type applyOptions struct {
	file, idempotencyKey                        string
	yes, detach, force, verbose, dryRun, asJSON bool
	maxOffers                                   int
	overrides                                   overrides
}

func (a *app) applyCommand() *cobra.Command {
	o := applyOptions{maxOffers: 3}
	cmd := command("apply -f FILE [-- ARGS...]", "Plan, confirm and submit a run or a fleet", func(ctx context.Context, args []string) error {
		return a.apply(ctx, &o, args)
	})
	cmd.Long = "Show the plan for a configuration, ask, and submit it.\n\n" +
		"For a run, apply stays attached: it streams the log and exits with the job's code. Ctrl-C offers to stop or detach.\n" +
		"For a fleet, it returns once each host is ready or has failed. Flags outrank the file, which outranks its profile."
	cmd.Example = "  berth apply -f train.yml\n  berth apply -f train.yml -y -d --gpu H100:8 --retry=no-capacity -- --epochs 3"
	cmd.Args = onlyAfterDashes
	flags := cmd.Flags()
	flags.SortFlags = false
	fileFlag(cmd, &o.file)
	yesFlag(cmd, &o.yes)
	flags.BoolVarP(&o.detach, "detach", "d", false, "return as soon as it is submitted")
	flags.BoolVar(&o.dryRun, "dry-run", false, "show the plan, and change nothing")
	flags.BoolVar(&o.asJSON, "json", false, "print the plan with --dry-run; otherwise the fleet, or the run without attaching")
	flags.BoolVar(&o.force, "force", false, "replace an active run of that name even if it is unchanged or someone else's")
	flags.BoolVarP(&o.verbose, "verbose", "v", false, "show every key of the configuration, and why each host was passed over")
	countFlag(cmd, &o.maxOffers, 1, "max-offers", "", "how many offers the plan shows")
	flags.StringVar(&o.idempotencyKey, "idempotency-key", "", "a repeat with the same `KEY` returns the first run, and starts no other")
	o.overrides.register(cmd, applyFlags)
	o.overrides.register(cmd, offerFlags)
	o.overrides.registerProfile(cmd)
	return cmd
}

func onlyAfterDashes(cmd *cobra.Command, args []string) error {
	switch {
	case len(args) == 0 || cmd.ArgsLenAtDash() == 0:
		return nil
	case cmd.Flags().Changed("retry") && slices.Contains(retryChoices, args[0]):
		return usagef("write --retry=%s, with an equals sign", args[0])
	case !cmd.Flags().Changed("file"):
		return usagef("unexpected argument %q; did you mean `berth apply -f %[2]s`?", args[0], args[0])
	}
	return usagef("unexpected argument %q; arguments for ${{ run.args }} go after --", args[0])
}

// application is one apply, from its plan on.
type application struct {
	*app
	*applyOptions
	client     *client.Client
	submission *client.Submission
	plan       api.Plan
}

func (a *app) apply(ctx context.Context, o *applyOptions, args []string) error {
	if o.file == "-" && !o.yes && !o.dryRun {
		return usagef("with -f - there is no stdin left to confirm on; add -y")
	}
	src, err := a.readSource(ctx, o.file)
	if err != nil {
		return err
	}
	config, err := a.configure(src, &o.overrides)
	if err != nil {
		return err
	}
	job := application{app: a, applyOptions: o}
	if job.client, err = a.connect(); err != nil {
		return err
	}
	job.submission, err = client.Resolve(ctx, config, client.Local{
		Dir: src.dir, Args: args, LookupEnv: a.lookupEnv, UploadLimit: job.client.UploadLimit, Progress: a.progress,
	})
	if err != nil {
		return err
	}
	defer job.submission.Close()
	if err := job.showPlan(ctx); err != nil || o.dryRun {
		return err
	}
	if config.Fleet != nil {
		return job.applyFleet(ctx)
	}
	return job.applyRun(ctx)
}

func (j *application) showPlan(ctx context.Context) (err error) {
	if j.plan, err = j.client.Plan(ctx, j.submission.Config, j.maxOffers); err != nil {
		return err
	}
	for _, warning := range append(j.submission.Warnings, j.plan.Warnings...) {
		if warning != j.plan.Refusal {
			j.warn(warning)
		}
	}
	if j.asJSON && j.dryRun {
		return printJSON(j.app, j.plan)
	}
	p := j.newPage()
	drawPlan(p, j.client.Project(), j.submission, j.plan, j.verbose)
	if !j.dryRun {
		p.linef("")
	}
	if !j.asJSON {
		return j.show(p)
	}
	if !j.yes {
		j.writeStderr(p.text.String())
	}
	return nil
}

func (j *application) applyRun(ctx context.Context) error {
	run, fresh, err := j.settleRun(ctx)
	switch {
	case err != nil:
		return err
	case j.asJSON:
		return printJSON(j.app, run)
	case j.detach && spec.Type(run.Type) == spec.TypeDevEnvironment:
		j.printf("Connect with: berth attach %s", run.Name)
		return nil
	case j.detach:
		j.printf("Follow it with: berth logs -f %s", run.Name)
		return nil
	}
	return j.stayAttached(ctx, j.client, run, fresh)
}

// settleRun carries out the plan's action, and returns the run and whether it is a new one.
func (j *application) settleRun(ctx context.Context) (run api.Run, fresh bool, err error) {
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

func (j *application) submit(ctx context.Context) (api.Run, error) {
	if j.idempotencyKey == "" {
		j.idempotencyKey = rand.Text()
	}
	run, err := j.client.Submit(ctx, j.submission.Config, j.idempotencyKey)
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
	if err := j.client.Stop(ctx, active.ID, false); err != nil {
		return active, err
	}
	j.notef("Waiting for the active run %s to stop.", active.Name)
	if _, err := j.awaitEnd(ctx, j.client, active); err != nil {
		j.notef("The active run is stopping, and the new one was not submitted.")
		return active, err
	}
	return j.submit(ctx)
}

// report says what was done: as the result when detached, and otherwise out of the way of the log or the JSON.
func (j *application) report(format string, args ...any) {
	if j.detach && !j.asJSON {
		j.printf(format, args...)
	} else {
		j.notef(format, args...)
	}
}
