package cli

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
	"github.com/berth-run/berth/internal/client/pack"
	"github.com/berth-run/berth/spec"
)

func drawPlan(p *page, project string, submission *client.Submission, plan api.Plan, verbose bool) {
	config := submission.Config.Redacted()
	var f facts
	f.add("Project", project)
	f.add("Type", string(config.Type()))
	f.add("Name", config.Name())
	f.add("Active run of", plan.Owner)
	switch {
	case config.Run != nil:
		if filled, _, err := plan.Defaults.Fill(*config.Run); len(plan.Defaults) > 0 && err == nil {
			config.Run = &filled
		}
		f.addRun(*config.Run)
		f.add("From the policy", strings.Join(slices.Sorted(maps.Keys(plan.Defaults)), ", "))
	case config.Fleet != nil:
		f.addFleet(*config.Fleet)
	case config.Volume != nil:
		f.addVolume(*config.Volume)
	default:
		verbose = true // a policy or a pool is short, and every key of it matters
	}
	for _, archive := range submission.Archives {
		f.add("Upload", fmt.Sprintf("%s (%s)", archive.LocalPath, pack.FormatSize(archive.Size)))
	}
	p.table(&f.table)
	if verbose {
		p.linef("\n%s", yamlOf(config))
	}
	if plan.Refusal != "" {
		p.linef("\nIt would be refused: %s", plain(plan.Refusal))
		return
	}
	drawChanges(p, config, plan)
	if len(plan.Instances) > 0 {
		p.linef("\nStarts now on %s.", brief(plan.Instances, 8))
	}
	// Whether hosts are busy says little while the run that is about to be replaced holds them.
	if why := plan.Why; why != nil && (plan.Action != api.ActionConflict || !slices.Contains(why.BlockingRuns, config.Name())) {
		p.linef("")
		drawWhy(p, *why, verbose)
	}
	if len(plan.Offers) > 0 && len(plan.Instances) == 0 {
		p.linef("")
		drawOffers(p, plan)
	}
	if config.Fleet != nil && config.Fleet.Nodes != nil && len(plan.Offers) == 0 && plan.OfferState != "" {
		p.linef("\n%s", plan.OfferState.Explanation())
	}
}

func drawChanges(p *page, config spec.Config, plan api.Plan) {
	name := config.Name()
	if config.Policy != nil {
		name = "The policy"
	}
	switch plan.Action {
	case api.ActionUpdate:
		p.linef("\n%s is updated in place:", name)
	case api.ActionConflict:
		p.linef("\n%s is active, and has to be stopped for these changes:", name)
	case api.ActionUnchanged:
		p.linef("\n%s exists, and its configuration is unchanged.", name)
	}
	for _, change := range plan.Changes {
		p.linef("  %s", plain(change))
	}
}

func (f *facts) addRun(run spec.Run) {
	f.add("Image", run.Image)
	f.add("Python", run.Python)
	for _, group := range run.NodeGroups() {
		f.add("Resources", joinNonEmpty(" ", onlyIf(group.Name != "", group.Name+":"),
			onlyIf(run.NodeCount() > 1, fmt.Sprint("nodes=", group.Nodes)), group.Resources.String()))
	}
	f.add("Sweep", describeSweep(run.Sweep))
	f.add("Replicas", onlyIf(run.Type == spec.TypeService, describeScaling(run)))
	f.add("Priority", countIfAny(run.Priority))
	var dependencies []string
	for _, d := range run.Dependencies() {
		dependencies = append(dependencies, describeDependency(d.Run, d.When, slices.Contains(run.Inputs, d.Run)))
	}
	f.add("Depends on", brief(dependencies, 8))
	f.add("Outputs", brief(run.Outputs, 8))
	if run.Checkpoint != nil {
		f.add("Checkpoint", run.Checkpoint.Path)
	}
	f.addMounts(run)
	f.add("Notify", run.Notify)
	f.add("Retry", describeRetry(run.Retry))
	if run.Preemptible != nil {
		f.add("Preemptible", strconv.FormatBool(*run.Preemptible))
	}
	f.add("Max duration", onlyIf(!run.MaxDurationOrDefault().IsOff(), run.MaxDurationOrDefault().String()))
	f.add("Rent after", onlyIf(run.RentAfter != nil, run.RentAfterOrDefault().String()))
	if run.Schedule != nil {
		f.add("Schedule", strings.Join(run.Schedule.Cron, "; ")+" (UTC)")
	}
	f.add("Fleets", strings.Join(run.Fleets, ", "))
	f.addCloud(run.CloudSelector, run.OfferPolicy)
	f.add("Env", brief(slices.Sorted(maps.Keys(run.Env)), 8))
	for _, repo := range run.Repos {
		f.add("Repo", onlyIf(repo.URL != "" || repo.Branch != "" || repo.Hash != "", joinNonEmpty(" ", repo.URL, repo.LocalPath, repo.Branch, repo.Hash)))
		f.add("Commit", describeCommit(repo.Commit, repo.Dirty))
	}
}

func describeDependency(run string, when spec.Condition, input bool) string {
	notes := joinNonEmpty(", ", onlyIf(input, "input"), onlyIf(when != spec.WhenDone, "when "+string(when)))
	return run + onlyIf(notes != "", " ("+notes+")")
}

func describeCommit(commit string, dirty bool) string {
	return commit + onlyIf(dirty, " with uncommitted changes")
}

func describeRetry(retry *spec.Retry) string {
	if retry == nil {
		return "no"
	}
	events := make([]string, len(retry.OnEvents))
	for i, event := range retry.OnEvents {
		events[i] = string(event)
	}
	wait := "waits up to " + retry.Duration.String()
	if retry.Duration.IsOff() {
		wait = "waits for ever"
	}
	return joinNonEmpty("; ", "on "+strings.Join(events, ", "), wait, onlyIf(retry.MaxAttempts > 0, "gives up after "+plural(retry.MaxAttempts, "error")))
}

func (f *facts) addFleet(fleet spec.Fleet) {
	var hosts []string
	for _, host := range fleet.Hosts() {
		hosts = append(hosts, host.Hostname+onlyIf(host.Port != 22, fmt.Sprint(":", host.Port)))
	}
	f.add("Hosts", brief(hosts, 8))
	if nodes := fleet.Nodes; nodes != nil {
		f.add("Nodes", spec.Range[int]{Min: &nodes.Min, Max: nodes.Max}.String()+
			onlyIf(nodes.TargetOrDefault() > 0, fmt.Sprintf(" (%d from the start)", nodes.TargetOrDefault())))
		f.add("Resources", fleet.Resources.String())
		f.add("Idle duration", fleet.IdleDurationOrDefault().String())
		f.add("Max spend", onlyIf(fleet.MaxHourlySpend > 0, price(fleet.MaxHourlySpend)+" an hour"))
	}
	f.add("Blocks", onlyIf(fleet.Blocks == spec.BlocksAuto, "auto")+onlyIf(fleet.Blocks > 0, fmt.Sprint(int(fleet.Blocks))))
	f.add("Placement", string(fleet.Placement))
	f.addCloud(fleet.CloudSelector, fleet.OfferPolicy)
}

func (f *facts) addCloud(selector spec.CloudSelector, policy spec.OfferPolicy) {
	f.add("Backends", strings.Join(selector.Backends, ", "))
	f.add("Regions", strings.Join(selector.Regions, ", "))
	f.add("Spot policy", string(selector.SpotPolicy))
	f.add("Max price", onlyIf(selector.MaxPrice > 0, price(selector.MaxPrice)+" an hour"))
	f.add("Offer order", string(policy.OfferOrder))
}
