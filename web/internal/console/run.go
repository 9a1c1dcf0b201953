package console

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/spec"
	"github.com/berth-run/berth/web/internal/app"
)

const (
	maxJobsListed = 32
	// brokerPatience bounds the wait for the broker on pages that have more to show than its answer.
	brokerPatience = 5 * time.Second
)

type runPage struct {
	*frame
	Run       api.Run
	MayChange bool
	Why       *whyView
	Spend     api.Spend
	// Asks sums up the resources of YAML.
	Asks, YAML string
	ServiceURL string
	Events     []api.Event
	MoreEvents bool
	Jobs       []api.Job
	MoreJobs   bool
	Tags       []string
	jobChoice
	Charts []chart
}

// whyView is a Why with the page that it links from.
type whyView struct {
	api.Why
	Page *frame
}

// Heading is the title of the explanation.
func (w whyView) Heading() string {
	switch {
	case w.Code == "never_fits":
		return "Does not fit any host"
	case w.Page.path == "/runs/new/plan":
		return "Does not start at once"
	}
	return "Why it waits"
}

func showRun(v *visit) error {
	run, err := v.project.Run(v.ctx, v.c.Param("run"))
	if err != nil {
		return err
	}
	// From here on the page stays with this run, even if a newer one takes its name.
	v.path = "/runs/" + run.ID
	page := runPage{frame: v.frame, Run: run, MayChange: !run.Status.Final() && v.project.MayChange(run.User), Why: whyOf(v, run)}
	page.ServiceURL = v.c.Scheme() + "://" + v.c.Request().Host + run.ServicePath
	if err := page.readConfig(); err != nil {
		return err
	}
	if err := page.readJobs(v); err != nil {
		return err
	}
	events, err := v.project.Events(v.ctx, app.EventQuery{Run: run.ID})
	if err != nil {
		return err
	}
	page.Events, page.MoreEvents = events.Items, events.NextCursor != ""
	v.page(run.Name, "/", page.watched()...)
	return render(v.c, "run", page)
}

// watched returns the parameters of the page's stream. Why a run waits depends on the whole project.
func (p runPage) watched() (pairs []string) {
	if p.Why == nil {
		pairs = append(pairs, "run", p.Run.ID)
	}
	if p.Job != nil {
		pairs = append(pairs, "job", p.Job.ID)
	}
	return pairs
}

func whyOf(v *visit, run api.Run) *whyView {
	waiting := run.Status == api.RunSubmitted || run.Status == api.RunPending
	// One replica of a service can wait while the others run.
	if !waiting && (run.Type != string(spec.TypeService) || run.Status != api.RunRunning) {
		return nil
	}
	ctx, cancel := context.WithTimeout(v.ctx, brokerPatience)
	defer cancel()
	why, err := v.project.Why(ctx, run.ID)
	if err != nil && waiting {
		return &whyView{api.Why{Code: "unknown", Message: "The broker could not be asked: " + v.explain(err)}, v.frame}
	}
	if err != nil || why.Code == api.WhyNotWaiting {
		return nil
	}
	return &whyView{why, v.frame}
}

func configOf(run api.Run) (config spec.Run, text string, err error) {
	if err := json.Unmarshal(run.Config, &config); err != nil {
		return config, "", fmt.Errorf("read the configuration of run %s: %w", run.ID, err)
	}
	written, err := spec.Config{Run: &config}.YAML()
	return config, string(written), err
}

func (p *runPage) readConfig() error {
	config, text, err := configOf(p.Run)
	p.YAML, p.Asks = text, config.Resources.String()
	for _, name := range slices.Sorted(maps.Keys(config.Tags)) {
		p.Tags = append(p.Tags, strings.TrimSuffix(name+"="+config.Tags[name], "="))
	}
	if nodes := config.NodeCount(); nodes > 1 {
		p.Asks = strings.TrimSuffix(fmt.Sprintf("%d nodes, each %s", nodes, p.Asks), ", each ")
	}
	return err
}

func (p *runPage) readJobs(v *visit) error {
	jobs, err := v.project.Jobs(v.ctx, p.Run.ID, 0, app.MaxLimit)
	if err != nil {
		return err
	}
	now := time.Now()
	for _, job := range jobs {
		p.Spend = p.Spend.Plus(job.Spend(now))
	}
	// An attempt that is older than these jobs is read with its neighbours.
	if asked, err := strconv.Atoi(p.Query.Get("attempt")); err == nil && len(jobs) == app.MaxLimit && asked > 0 && asked <= jobs[len(jobs)-1].Attempt {
		if jobs, err = v.project.Jobs(v.ctx, p.Run.ID, asked+maxAttemptTabs, app.MaxLimit); err != nil {
			return err
		}
	}
	if p.jobChoice = chooseJob(v.frame, p.Run.Jobs, jobs); p.Job == nil {
		return nil
	}
	// The list starts at the chosen attempt if it would not reach it.
	first := slices.IndexFunc(jobs, func(job api.Job) bool { return job.Attempt == p.Job.Attempt })
	if first < maxJobsListed {
		first = 0
	}
	p.Jobs = jobs[first:min(len(jobs), first+maxJobsListed)]
	p.MoreJobs = len(p.Jobs) < len(jobs)
	usage, err := v.project.JobUsage(v.ctx, *p.Job, maxChartPoints)
	p.Charts = usageCharts(usage.Samples)
	return err
}

// MayRetry reports whether the run is in a backoff that can be cut short.
func (p runPage) MayRetry() bool { return p.Why != nil && p.Why.Code == api.WhyBackoff }

// WorkflowLink leads to the run's history in Temporal UI.
func (p runPage) WorkflowLink() string { return p.workflowLink(p.Run.WorkflowID) }

// ActionLink is where a deed's form is posted.
func (p runPage) ActionLink(deed string) string { return address(p.path+"/"+deed, p.Query) }

// JobLink leads to this page with another job's log and usage.
func (p runPage) JobLink(job api.Job) string { return p.with(jobParameters(job)...) }

// DownloadLink gives the whole log of the chosen job.
func (p runPage) DownloadLink() string { return p.Link(p.path+"/log", jobParameters(*p.Job)...) }

// LogLink gives the end of that log.
func (p runPage) LogLink() string { return p.DownloadLink() + "&tail=1" }

func stopRun(v *visit) error {
	return v.project.Stop(v.ctx, v.c.Param("run"), v.Posted.Get("abort") == "true")
}

func retryRun(v *visit) error { return v.project.Retry(v.ctx, v.c.Param("run")) }

func setPriority(v *visit) error {
	if v.Posted.Get("priority") == "" {
		return refusal.New(refusal.Invalid, "give a priority from 0 to 100")
	}
	priority, err := number("priority", v.Posted.Get("priority"))
	if err == nil {
		_, err = v.project.SetPriority(v.ctx, v.c.Param("run"), priority)
	}
	return err
}
