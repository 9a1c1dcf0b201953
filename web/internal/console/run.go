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
	"github.com/berth-run/berth/internal/placement/planner"
	"github.com/berth-run/berth/spec"
	"github.com/berth-run/berth/web/internal/app"
)

const (
	maxJobsListed = 32
	// brokerTimeout bounds the wait for the broker on pages that have more to show than its answer.
	brokerTimeout = 5 * time.Second
)

type runPage struct {
	*frame
	Run       api.Run
	MayChange bool
	// MayEnter is set while the user could open a shell in the run.
	MayEnter bool
	Why      *whyView
	// Borrowing explains that the run has GPUs beyond a quota.
	Borrowing string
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
	Charts  []chart
	Traffic *trafficView
	// Keeps says that the configuration has outputs, and that the user may download them.
	Keeps bool
	// Points is set for a sweep, Outputs for any other run that Keeps, and Graph for a run of a pipeline.
	Points  *pointsView
	Outputs *outputsView
	Graph   *graph
}

// whyView is a Why with the page that it links from.
type whyView struct {
	api.Why
	Page *frame
}

// Heading is the title of the explanation.
func (w whyView) Heading() string {
	switch {
	case w.Code == api.WhyCode(planner.CodeNeverFits):
		return "Does not fit any host"
	case w.Code == api.WhyIdle:
		return "Scaled to zero"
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
	if page.MayChange && run.Status == api.RunRunning {
		_, refused := v.project.RunToEnter(v.ctx, run.ID)
		page.MayEnter = refused == nil
	}
	page.ServiceURL = v.c.Scheme() + "://" + v.c.Request().Host + run.ServicePath
	if err := page.readConfig(v); err != nil {
		return err
	}
	if run.Sweep != nil {
		if page.Keeps {
			_, refused := v.project.Outputs(v.ctx, run.ID) // the sweep may be private
			page.Keeps = refused == nil
		}
		page.Points, err = readPoints(v, run)
	} else if err = page.readJobs(v); err == nil && page.Keeps {
		page.Outputs, err = readOutputs(v, run)
	} else if err == nil && run.ServicePath != "" {
		page.Traffic, err = readTraffic(v, run)
	}
	if err != nil {
		return err
	}
	connected, err := v.project.Graph(v.ctx, run.ID)
	if err != nil {
		return err
	}
	if len(connected) > 1 {
		page.Graph = graphOf(connected)
	}
	events, err := v.project.Events(v.ctx, app.EventQuery{Run: run.ID})
	if err != nil {
		return err
	}
	page.Events, page.MoreEvents = events.Items, events.NextCursor != ""
	v.page(run.Name, "/", page.watched()...)
	return render(v.c, "run", page)
}

// watched returns the parameters of the page's stream. Why a run waits, and its graph, depend on other runs.
func (p runPage) watched() (pairs []string) {
	if p.Points != nil && p.Points.Total > maxLivePoints {
		return []string{"slow", "1"}
	}
	if p.Why == nil && !p.Graph.active() {
		pairs = append(pairs, "run", p.Run.ID)
	}
	if p.Job != nil {
		pairs = append(pairs, "job", p.Job.ID)
	}
	return pairs
}

func whyOf(v *visit, run api.Run) *whyView {
	waiting := run.Status == api.RunSubmitted || run.Status == api.RunPending
	// Some of a service's replicas, or of a sweep's points, can wait while the others run.
	inParts := run.Type == string(spec.TypeService) || run.Sweep != nil && run.Sweep.Waiting > 0
	if !waiting && (!inParts || run.Status != api.RunRunning) {
		return nil
	}
	ctx, cancel := context.WithTimeout(v.ctx, brokerTimeout)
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

// borrowingOf asks the broker only about a run that could be borrowing. The page can do without its answer.
func borrowingOf(v *visit, run api.Run, config spec.Run) (string, error) {
	if run.Status != api.RunRunning || run.Sweep != nil || !config.PreemptibleOrDefault() {
		return "", nil
	}
	if lends, err := v.project.Lends(v.ctx); err != nil || !lends {
		return "", err
	}
	ctx, cancel := context.WithTimeout(v.ctx, brokerTimeout)
	defer cancel()
	if why, err := v.project.Why(ctx, run.ID); err == nil && why.Borrowing {
		return why.Message, nil
	}
	return "", nil
}

func (p *runPage) readConfig(v *visit) error {
	config, text, err := configOf(p.Run)
	if err != nil {
		return err
	}
	p.YAML, p.Asks, p.Keeps = text, config.Resources.String(), len(config.Outputs) > 0 && p.MaySubmit()
	for _, name := range slices.Sorted(maps.Keys(config.Tags)) {
		p.Tags = append(p.Tags, strings.TrimSuffix(name+"="+config.Tags[name], "="))
	}
	if nodes := config.NodeCount(); nodes > 1 {
		p.Asks = strings.TrimSuffix(fmt.Sprintf("%d nodes, each %s", nodes, p.Asks), ", each ")
	}
	p.Borrowing, err = borrowingOf(v, p.Run, config)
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

// MayHold reports whether the run has something yet to start that a hold would keep back.
func (p runPage) MayHold() bool {
	return !p.Run.Held && app.Waits(p.Run.Status, p.Run.Sweep != nil && p.Run.Sweep.Waiting > 0)
}

// Progressing reports whether the run is a sweep with running points, for which it is usual that others wait.
func (p runPage) Progressing() bool { return p.Run.Sweep != nil && p.Run.Sweep.Running > 0 }

// MayRerun reports whether the run is the user's own, and its name is free again.
func (p runPage) MayRerun() bool {
	return p.MaySubmit() && p.Run.User == p.Me.User && p.Run.Status.Final()
}

// TarLink gives all of the run's outputs.
func (p runPage) TarLink() string { return p.runAPI(p.Run.ID, "outputs", "format", "tar") }

// WorkflowLink leads to the run's history in Temporal UI.
func (p runPage) WorkflowLink() string { return p.workflowLink(p.Run.WorkflowID) }

// ActionLink is where an action's form is posted.
func (p runPage) ActionLink(action string) string { return address(p.path+"/"+action, p.Query) }

// JobLink leads to this page with another job's log and usage.
func (p runPage) JobLink(job api.Job) string { return p.with(jobParameters(job)...) }

// DownloadLink gives the whole log of the chosen job.
func (p runPage) DownloadLink() string { return p.Link(p.path+"/log", jobParameters(*p.Job)...) }

// LogLink gives the end of that log.
func (p runPage) LogLink() string { return p.DownloadLink() + "&tail=1" }
