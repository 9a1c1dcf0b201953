package spec

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/berth-run/berth/spec/internal/document"
)

const (
	maxBudgets = 20
	maxWeights = 1000
)

var (
	weight     = number(0.001, 1000, "write a number such as 2 or 0.5")
	memberName = matching(`^[\w][\w.@-]{0,63}$`, "a name", "write it as Berth lists it")
)

var weights = form[map[string]float64]{
	read: func(v value) map[string]float64 {
		if v.Kind != document.Map || len(v.Items) > maxWeights {
			v.fail("expected a map of up to "+strconv.Itoa(maxWeights)+" users", "write it like {user-1: 2}")
			return nil
		}
		var all map[string]float64
		for i, item := range v.Items {
			if all == nil {
				all = map[string]float64{}
			}
			all[memberName.read(v.item(i).key().part(item.Key))] = weight.read(v.item(i))
		}
		return all
	},
	write: writeMap(weight),
	schema: func() *schema {
		return &schema{Type: []string{"object"}, Values: map[string]*schema{".": weight.schema()}}
	},
}

var fairShareObject = object[FairShare]{
	name: "fairShare",
	keys: func(f *FairShare) []key {
		return []key{
			field("half_life", &f.HalfLife, optional(duration(time.Minute)), "The time after which GPU time counts half. The default is 7d."),
			field("weights", &f.Weights, weights, "Each user's share beside the others'. The default is 1."),
		}
	},
	short: func(v value, _ *FairShare) { boolean.read(v) },
}

var fairShare = form[*FairShare]{
	read: func(v value) *FairShare {
		if f := fairShareObject.read(v); !v.asksForNothing() {
			return &f
		}
		return nil
	},
	write: func(f *FairShare) *document.Node {
		if f.HalfLife == nil && f.Weights == nil {
			return writeBare("true")
		}
		return fairShareObject.write(*f)
	},
	schema: fairShareObject.schema,
}

var budgets = atMost(maxBudgets, listOf(object[Budget]{
	name: "budget",
	keys: func(b *Budget) []key {
		return []key{
			field("period", &b.Period, enum("a period", nil, PeriodDay, PeriodWeek, PeriodMonth), "day, week or month, by the calendar in UTC."),
			field("per_user", &b.PerUser, boolean, "Whether each user has that much, in place of the whole project."),
			field("dollars", &b.Dollars, number(0.000001, 1e12, "write an amount such as 5000", "$", "usd"), "What rented machines may cost."),
			field("gpu_hours", &b.GPUHours, number(0.000001, 1e12, "write a number such as 500", "h"), "The GPU-hours that jobs may hold."),
			field("stop", &b.Stop, boolean, "Whether running jobs are interrupted once it is spent."),
		}
	},
	check: func(v value, _ *Budget) {
		v.require("period", "write day, week or month")
		v.exclude("dollars", "give each a budget of its own", "gpu_hours")
		if v.lacks("gpu_hours") {
			v.require("dollars", "give dollars or gpu_hours")
		}
	},
}.form()))

// defaultsObject has a profile's keys, less those that no run should get without asking.
var defaultsObject = object[Run]{
	keys: func(r *Run) []key {
		return slices.DeleteFunc(r.profileKeys(), func(k key) bool { return slices.Contains(ownKeys, k.name) })
	},
	misplaced: func(name string) string {
		if slices.Contains(keyNames((&Run{Type: TypeTask}).keys()), name) {
			return "only a run itself can set it"
		}
		return ""
	},
}

var ownKeys = []string{"schedule", "ignore_drain", "never_retry"}

var defaults = form[Defaults]{
	read: func(v value) (all Defaults) {
		upgradeRetry(v)
		if err := recode(defaultsObject.read(v), &all); err != nil {
			v.fail(err.Error(), "")
		}
		if maps.DeleteFunc(all, func(key string, _ json.RawMessage) bool { return key == "type" || slices.Contains(ownKeys, key) }); len(all) == 0 {
			return nil
		}
		return all
	},
	write: func(all Defaults) *document.Node {
		var run Run
		_ = recode(all, &run) // they were made from one
		return defaultsObject.write(run)
	},
	schema: defaultsObject.schema,
}

var policyObject = object[Policy]{
	name: string(TypePolicy),
	keys: func(p *Policy) []key {
		return []key{
			field("type", &p.Type, namedType, "What this file describes."),
			field("fair_share", &p.FairShare, fairShare, "Within a priority, the user with the least recent GPU time goes first."),
			field("max_priority", &p.MaxPriority, optional(priority), "The highest priority that a member with the role user may ask for."),
			field("max_duration", &p.MaxDuration, positiveLimit, "The longest max_duration of their tasks and dev environments."),
			field("max_waiting_per_user", &p.MaxWaitingPerUser, integer(1, maxCount), "The most runs that one of them may have waiting."),
			field("defaults", &p.Defaults, defaults, "Scheduling keys for the runs that leave them unset."),
			field("budgets", &p.Budgets, budgets, "What may be spent in a day, a week or a month."),
		}
	},
	check: func(v value, p *Policy) {
		var given Run
		_ = recode(p.Defaults, &given) // they were made from one
		limit := valueOr(p.MaxDuration, Off)
		if usual := given.MaxDuration; usual != nil && !limit.IsOff() && (usual.IsOff() || *usual > limit) {
			v.get("defaults").get("max_duration").fail("the default is longer than the policy's max_duration", "write at most "+limit.String())
		}
	},
	misplaced: func(name string) string {
		switch {
		case name == "name":
			return "remove it: a project has one policy"
		case slices.Contains(keyNames(defaultsObject.keys(new(Run))), name):
			return "put it under defaults"
		case slices.Contains(keyNames(fairShareObject.keys(new(FairShare))), name):
			return "put it under fair_share"
		}
		return misplacedKey(TypePolicy, name)
	},
}
