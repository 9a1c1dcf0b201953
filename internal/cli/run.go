package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
	"github.com/berth-run/berth/internal/client/pack"
	"github.com/berth-run/berth/spec"
)

// runDetails is a run as the API gives it, with what only a person is shown.
type runDetails struct {
	api.Run
	attempts []api.Job
	outputs  []api.Output
	traffic  api.Traffic
	server   string
}

func (a *app) runCommand() *cobra.Command {
	get := view(a, "get RUN", "Show a run, its attempts and its configuration",
		func(ctx context.Context, c *client.Client, args []string) (runDetails, error) {
			run, err := c.Run(ctx, args[0])
			if err != nil {
				return runDetails{}, err
			}
			jobs, err := c.Jobs(ctx, run.ID)
			details := runDetails{Run: run, attempts: jobs.Items, server: c.URL()}
			if err == nil && run.Sweep == nil && len(configOf(run).Outputs) > 0 { // a sweep's may be millions
				outputs, _ := c.Outputs(ctx, run.ID, "") // a viewer may not list them, and sees the rest all the same
				details.outputs = outputs.Items
			}
			if err == nil && run.ServicePath != "" {
				details.traffic, _ = c.Traffic(ctx, run.ID, time.Now().Add(-time.Hour)) // an older server has none
			}
			return details, err
		}, drawRun)
	get.ValidArgsFunction = a.completeRuns("")
	return group("run", "Look at one run", get)
}

func drawRun(p *page, run runDetails) {
	var f facts
	f.add("Name", run.Name)
	f.add("ID", run.ID)
	f.add("Type", run.Type)
	f.add("User", run.User)
	f.add("Status", runStatus(run.Run))
	f.add("Message", run.Message)
	f.add("Replicas", describeReplicas(run.Replicas))
	f.add("Requests", describeTraffic(run.traffic.Total))
	f.add("Points", sweepCounts(run.Sweep))
	if point := run.Point; point != nil {
		f.add("Point", fmt.Sprint(point.Index, " of the sweep ", point.Sweep))
	}
	f.addVerbatim("Parameters", describeParams(run.Point))
	f.addVerbatim("Results", describeResults(run.Results))
	f.addVerbatim("Outputs", describeOutputs(run.outputs))
	f.add("Outputs error", run.OutputsError)
	for _, d := range run.DependsOn {
		f.add("Depends on", describeDependency(d.Run, d.When, d.Input)+": "+string(d.Status))
	}
	f.add("Commit", describeCommit(run.GitCommit, run.GitDirty))
	f.add("Priority", strconv.Itoa(run.Priority))
	f.add("Submitted", clock(run.SubmittedAt))
	f.add("Started", clock(run.StartedAt))
	f.add("Finished", clock(run.FinishedAt))
	f.add("Ran for", onlyIf(!run.StartedAt.IsZero(), span(run.Duration(p.now))))
	f.add("Service", onlyIf(run.ServicePath != "", run.server+run.ServicePath))
	f.add("In a browser", onlyIf(run.Replicas != nil, run.server+run.ServicePath+api.OpenPath))
	f.add("Workflow", run.WorkflowID)
	p.table(&f.table)

	t := newTable("JOB", "ATTEMPT", "STATUS", "INSTANCE", "GPUS", "PRICE", "STARTED", "TIME", "MESSAGE")
	for _, job := range run.attempts {
		t.add(jobLabel(run.Run, job), strconv.Itoa(job.Attempt), jobStatus(job), job.Instance, countIfAny(job.GPUs), priceIfAny(job.Price),
			clock(job.StartedAt), elapsed(job.StartedAt, job.FinishedAt, p.now), job.Message)
	}
	if len(t.rows) > 0 {
		p.linef("")
		p.table(t)
	}
	drawConfig(p, run.Config)
}

func describeOutputs(outputs []api.Output) string {
	var tops []string
	for _, output := range outputs {
		top, _, nested := strings.Cut(output.Path, "/")
		tops = append(tops, top+onlyIf(nested, "/"))
	}
	return onlyIf(len(outputs) > 0, fmt.Sprintf("%s (%s): %s", plural(len(outputs), "file"), pack.FormatSize(sizeOf(outputs)), brief(tops, 8)))
}

// drawConfig shows a stored configuration in the short forms that people write.
func drawConfig(p *page, canonical json.RawMessage) {
	var config spec.Config
	if json.Unmarshal(canonical, &config) != nil || config == (spec.Config{}) {
		return // it is in --json all the same
	}
	p.linef("\n%s", yamlOf(config))
}

func yamlOf(config spec.Config) string {
	text, _ := config.YAML() // what was parsed can be written
	return strings.TrimSpace(string(text))
}
