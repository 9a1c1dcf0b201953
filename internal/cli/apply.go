package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
	"github.com/berth-run/berth/spec"
)

type applyOptions struct {
	file, idempotencyKey                        string
	yes, detach, force, verbose, dryRun, asJSON bool
	// unasked is set by submit. It shows the plan only on request, and needs --force to touch an active run.
	unasked   bool
	maxOffers int
	overrides overrides
}

func (a *app) applyCommand() *cobra.Command {
	var o applyOptions
	cmd := command("apply -f FILE [-- ARGS...]", "Plan, confirm and apply a run, a pipeline, a fleet, a volume, a policy or a pool", func(ctx context.Context, args []string) error {
		return a.apply(ctx, &o, args)
	})
	cmd.Long = "Show the plan for a configuration or a Slurm batch script, ask, and submit it.\n\n" +
		"For a run, apply stays attached: it streams the log and exits with the job's code. Ctrl-C offers to stop or detach.\n" +
		"A file of several runs is a pipeline: all of them are submitted or none, and each is followed in turn.\n" +
		"For a fleet, it returns once each host is ready or has failed. Flags outrank the file, which outranks its profile."
	cmd.Example = "  berth apply -f train.yml\n  berth apply -f train.yml -y -d --gpu H100:8 --retry=no-capacity -- --epochs 3"
	cmd.Args = onlyAfterDashes
	fileFlag(cmd, &o.file)
	o.register(cmd)
	return cmd
}

// register adds the flags that apply and submit share.
func (o *applyOptions) register(cmd *cobra.Command) {
	o.maxOffers = 3
	flags := cmd.Flags()
	flags.SortFlags = false
	yesFlag(cmd, &o.yes)
	flags.BoolVarP(&o.detach, "detach", "d", false, "return as soon as it is submitted")
	flags.BoolVar(&o.dryRun, "dry-run", false, "show the plan, and change nothing")
	flags.BoolVar(&o.asJSON, "json", false, "print the plan with --dry-run; otherwise what was applied, without attaching")
	flags.BoolVar(&o.force, "force", false, "replace an active run of that name even if it is unchanged or someone else's")
	flags.BoolVarP(&o.verbose, "verbose", "v", false, "show every key of the configuration, and why each host was passed over")
	countFlag(cmd, &o.maxOffers, 1, "max-offers", "", "how many offers the plan shows")
	flags.StringVar(&o.idempotencyKey, "idempotency-key", "", "a repeat with the same `KEY` returns the first run, and starts no other")
	o.overrides.register(cmd, applyFlags)
	o.overrides.register(cmd, offerFlags)
	o.overrides.registerProfile(cmd)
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
	return a.applySource(ctx, o, src, args)
}

func (a *app) applySource(ctx context.Context, o *applyOptions, src source, args []string) error {
	configs, err := a.configure(src, &o.overrides)
	if err != nil {
		return err
	}
	j := application{app: a, applyOptions: o}
	if j.client, err = a.connect(); err != nil {
		return err
	}
	local := a.local(j.client, src.dir, args)
	if len(configs) > 1 {
		return j.applyPipeline(ctx, configs, local)
	}
	if j.submission, err = client.Resolve(ctx, configs[0], local); err != nil {
		return err
	}
	defer j.submission.Close()
	if err := j.showPlan(ctx); err != nil || o.dryRun {
		return src.locate(err)
	}
	switch {
	case configs[0].Fleet != nil:
		return j.applyFleet(ctx)
	case configs[0].Policy != nil:
		return src.locate(j.applyPolicy(ctx))
	case configs[0].Pool != nil:
		return src.locate(j.applyPool(ctx))
	case configs[0].Volume != nil:
		return j.applyVolume(ctx)
	}
	return j.applyRun(ctx)
}

func (a *app) local(c *client.Client, dir string, args []string) client.Local {
	return client.Local{Dir: dir, Args: args, LookupEnv: a.lookupEnv, UploadLimit: c.UploadLimit, Progress: a.progress}
}

func (j *application) showPlan(ctx context.Context) (err error) {
	if j.plan, err = j.client.Plan(ctx, j.submission.Config, j.maxOffers); err != nil {
		return err
	}
	for _, warning := range j.planWarnings(j.submission, j.plan) {
		j.warn(warning)
	}
	if j.asJSON && j.dryRun {
		return printJSON(j.app, j.plan)
	}
	p := j.newPage()
	drawPlan(p, j.client.Project(), j.submission, j.plan, j.verbose)
	return j.presentPlan(p)
}

// planWarnings leaves out the refusal, and the file's own warnings, which the server finds again in the JSON that it was sent.
func (a *app) planWarnings(submission *client.Submission, plan api.Plan) []string {
	return slices.DeleteFunc(slices.Concat(submission.Warnings, plan.Warnings), func(warning string) bool {
		return warning == plan.Refusal || slices.ContainsFunc(a.fileWarnings, func(p spec.Problem) bool { return strings.Contains(warning, p.Message) })
	})
}

// presentPlan keeps a drawn plan out of the way of JSON.
func (j *application) presentPlan(p *page) error {
	if !j.dryRun {
		p.linef("")
	}
	switch {
	case j.unasked && !j.dryRun && !j.verbose:
	case !j.asJSON:
		return j.show(p)
	case !j.yes:
		j.writeStderr(p.text.String())
	}
	return nil
}

// report says what was done: as the result when detached, and otherwise out of the way of the log or the JSON.
func (j *application) report(format string, args ...any) {
	if j.detach && !j.asJSON {
		j.printf(format, args...)
	} else {
		j.notef(format, args...)
	}
}
