package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client"
	"github.com/berth-run/berth/internal/shellword"
	"github.com/berth-run/berth/spec"
)

// sweepCounts is empty for a run that is no sweep.
func sweepCounts(s *api.Sweep) string {
	if s == nil {
		return ""
	}
	some := func(count int, state string) string { return onlyIf(count > 0, fmt.Sprint(count, " ", state)) }
	return joinNonEmpty(", ", fmt.Sprintf("%d/%d done", s.Done, s.Total),
		some(s.Failed, "failed"), some(s.Stopped, "stopped"), some(s.Running, "running"), some(s.Waiting, "waiting"))
}

// describeSweep is the plan's line about a sweep.
func describeSweep(s *spec.Sweep) string {
	if s == nil {
		return ""
	}
	return joinNonEmpty("; ", plural(s.Total(), "point")+onlyIf(len(s.Names()) > 0, " over "+brief(s.Names(), 8)),
		onlyIf(s.MaxRunning > 0, fmt.Sprint(s.MaxRunning, " at a time")),
		onlyIf(s.MaxFailures > 0, "stops at "+plural(s.MaxFailures, "failure")))
}

// needPoint refuses a sweep where one job is meant.
func needPoint(run api.Run, command string) error {
	if run.Sweep == nil {
		return nil
	}
	first := 0
	if sweep := configOf(run).Sweep; sweep != nil {
		first = sweep.Index(0)
	}
	return fmt.Errorf("%s is a sweep, so name one of its points, as in `berth %s %[1]s_%[3]d`; `berth ps --sweep %[1]s` lists them", run.Name, command, first)
}

// unlessSweep replaces the outcome of a request that found no job in a run, if that is because the run is a sweep.
func unlessSweep(ctx context.Context, c *client.Client, name, command string, outcome error) error {
	if run, err := c.Run(ctx, name); err == nil && run.Sweep != nil {
		return needPoint(run, command)
	}
	return outcome
}

// enter connects to a job.
func enter(ctx context.Context, c *client.Client, job client.JobAddress) (*client.Link, error) {
	link, err := c.Enter(ctx, job)
	if client.Status(err) != 0 {
		err = unlessSweep(ctx, c, job.Run, "exec", err)
	}
	return link, err
}

func describeParams(point *api.Point) string {
	if point == nil {
		return ""
	}
	return pairs(point.Params, func(value string) string { return value })
}

func describeResults(results api.Results) string { return pairs(results, resultText) }

// pairs writes NAME=VALUE for each entry, with quotes where a reader could not tell where one ends.
func pairs[V any](entries map[string]V, text func(V) string) string {
	var all []string
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		all = append(all, shellword.Join(name)+"="+shellword.Join(text(entries[name])))
	}
	return strings.Join(all, " ")
}

// resultText is a result as the job wrote it, less the quotes of a string.
func resultText(value json.RawMessage) string {
	var text *string
	if json.Unmarshal(value, &text) == nil && text != nil {
		return *text
	}
	return string(value)
}
