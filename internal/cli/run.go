package cli

import (
	"context"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
	"github.com/berth-run/berth/spec"
)

// runDetails is a run as the API gives it, with what only a person is shown.
type runDetails struct {
	api.Run
	attempts []api.Job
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
			return runDetails{Run: run, attempts: jobs.Items, server: c.URL()}, err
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
	f.add("Priority", strconv.Itoa(run.Priority))
	f.add("Submitted", clock(run.SubmittedAt))
	f.add("Started", clock(run.StartedAt))
	f.add("Finished", clock(run.FinishedAt))
	f.add("Ran for", onlyIf(!run.StartedAt.IsZero(), span(run.Duration(p.now))))
	f.add("Service", onlyIf(run.ServicePath != "", run.server+run.ServicePath))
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

// drawConfig shows a stored configuration in the short forms that people write.
func drawConfig(p *page, canonical json.RawMessage) {
	var config spec.Config
	if json.Unmarshal(canonical, &config) != nil || config == (spec.Config{}) {
		return // it is in --json all the same
	}
	if text, err := config.YAML(); err == nil {
		p.linef("\n%s", strings.TrimSpace(string(text)))
	}
}
