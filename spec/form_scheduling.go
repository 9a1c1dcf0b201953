package spec

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth-run/berth/spec/internal/document"
)

// MaxName is the most characters in the name of a run or a fleet.
const MaxName = 41

const namePattern = `[a-z][a-z0-9-]{1,40}`

var (
	validName    = regexp.MustCompile(`^` + namePattern + `$`)
	notInName    = regexp.MustCompile(`[^a-z0-9]+`)
	fleetPattern = regexp.MustCompile(`^([\w-]+/)?` + namePattern + `$`)
)

var nameForm = form[string]{
	read: lineText.then(func(v value, name string) string {
		if !validName.MatchString(name) {
			fix := "use 2 to 41 lower-case letters, digits and dashes, starting with a letter"
			if near := strings.Trim(notInName.ReplaceAllString(strings.ToLower(name), "-"), "-"); validName.MatchString(near) {
				fix += ", such as " + near
			}
			v.invalid("a valid name", fix)
		}
		return name
	}).read,
	write:  lineText.write,
	schema: func() *schema { return &schema{Type: []string{"string"}, Pattern: validName.String()} },
}

var fleetName = lineText.then(func(v value, name string) string {
	at := strings.LastIndex(name, "/") + 1
	if name = name[:at] + strings.ToLower(name[at:]); !fleetPattern.MatchString(name) {
		v.invalid("a fleet's name", "write NAME or PROJECT/NAME, as berth fleet lists it")
	}
	return name
})

var instances = listOf(object[InstanceSelector]{
	name: "instance",
	keys: func(s *InstanceSelector) []key {
		return []key{
			field("name", &s.Name, lineText, "The instance's name."),
			field("hostname", &s.Hostname, lineText, "The host's name or address."),
			field("fleet", &s.Fleet, fleetName, "The instance's fleet."),
			field("instance", &s.Instance, optional(integer(0, maxCount)), "The instance's number in that fleet."),
		}
	},
	short:   func(v value, s *InstanceSelector) { s.Name = lineText.read(v) },
	shorten: func(s InstanceSelector) string { return s.Name },
	check: func(v value, s *InstanceSelector) {
		const fix = "give name, or hostname, or fleet and instance"
		v.exclude("name", fix, "hostname", "fleet", "instance")
		v.exclude("hostname", fix, "fleet", "instance")
		if s.Name == "" && v.lacks("name") && v.lacks("hostname") {
			v.require("fleet", fix)
			v.require("instance", fix)
		}
	},
}.form())

var utilizationPolicy = optional(object[UtilizationPolicy]{
	name: "utilizationPolicy",
	keys: func(p *UtilizationPolicy) []key {
		least := field("min_gpu_utilization", &p.MinGPUUtilization, integer(0, 100, "%"), "The percentage under which a GPU is unused.")
		least.write = func() *document.Node { return writeBare(strconv.Itoa(p.MinGPUUtilization)) } // even when 0
		return []key{least, field("time_window", &p.TimeWindow, duration(5*time.Minute), "How long a GPU may be unused, at least 5m.")}
	},
	check: func(v value, _ *UtilizationPolicy) {
		v.require("min_gpu_utilization", "give a percentage, such as 10")
		v.require("time_window", "give a duration, such as 1h")
	},
}.form())

var cronExpression = lineText.then(func(v value, text string) string {
	const fix = `write minute, hour, day, month and weekday in UTC, such as "0 8 * * mon-fri"`
	text = strings.ToLower(strings.Join(strings.Fields(text), " "))
	if len(text) > 256 {
		v.fail("the cron expression is longer than 256 characters", fix)
	} else if times, err := parseCron(text); err != nil {
		v.invalid("a cron expression: "+err.Error(), fix)
	} else if times.Next(time.Unix(0, 0).UTC()).IsZero() {
		v.fail(quote(text)+" names a day that never comes", "check the day and the month")
	} else if fields := strings.Fields(text); len(fields) == 5 && strings.ContainsAny(fields[4], "0123456789") {
		v.warn("weekdays count from Sunday as 0 here, as in crontab, but from Monday in dstack", "write their names, such as mon-fri")
	}
	return text
})

const maxCronExpressions = 100

var cronExpressions = form[[]string]{
	read: func(v value) []string {
		if count := len(v.list()); count < 1 || count > maxCronExpressions {
			v.fail("a schedule has from 1 to 100 cron expressions", `write it like "0 8 * * mon-fri"`)
			return nil
		}
		return listOf(cronExpression).read(v)
	},
	write:  words.write,
	schema: words.schema,
}

var schedule = optional(object[Schedule]{
	name: "schedule",
	keys: func(s *Schedule) []key {
		return []key{field("cron", &s.Cron, cronExpressions, "One or more cron expressions, in UTC.")}
	},
	short: func(v value, s *Schedule) { s.Cron = cronExpressions.read(v) },
	check: func(v value, s *Schedule) {
		if s.Cron == nil {
			v.require("cron", `write it like cron: "0 8 * * mon-fri"`)
		}
	},
}.form())

var (
	fleetNames     = wordsOf(fleetName)
	anyLimit       = limit(0)
	positiveLimit  = limit(time.Second)
	creationPolicy = enum("a creation policy", nil, CreationReuse, CreationReuseOrCreate)
	startupOrder   = enum("a startup order", nil, StartupAny, StartupMasterFirst, StartupWorkersFirst)
	stopCriteria   = enum("a stop criterion", nil, StopAllDone, StopMasterDone)
)

// rentAfter has no Off, which would say what creation_policy says. Turning the delay off is 0.
var rentAfter = anyLimit.then(func(_ value, d *Duration) *Duration {
	if d != nil && d.IsOff() {
		return new(Duration(0))
	}
	return d
})

// profileKeys are the keys of a run that a profile may set too.
func (r *Run) profileKeys() []key {
	return slices.Concat([]key{
		field("fleets", &r.Fleets, fleetNames, "The fleets that the run may use. The default is all."),
		field("instances", &r.Instances, instances, "The existing hosts that the run may use."),
		field("exclude_instances", &r.ExcludeInstances, instances, "Existing hosts that the run must not use."),
		field("ignore_drain", &r.IgnoreDrain, boolean, "Lets an admin's run use the drained or unhealthy hosts that instances names."),
		r.retryKey(),
		legacyRetryKey,
		field("never_retry", &r.NeverRetry, boolean, "What the canonical form has for retry: never.").spelling(),
		field("preemptible", &r.Preemptible, optional(boolean), "Whether other runs may interrupt it, and so whether it may borrow GPUs."),
		field("max_duration", &r.MaxDuration, positiveLimit, "How long an attempt may run. The default is off."),
		field("stop_duration", &r.StopDuration, anyLimit, "The time from SIGINT to SIGKILL. The default is 5m."),
		field("idle_duration", &r.IdleDuration, anyLimit, "How long a machine rented for this run may idle. The default is 5m."),
		field("rent_after", &r.RentAfter, rentAfter, "How long to wait for existing machines before renting."),
		field("creation_policy", &r.CreationPolicy, creationPolicy, "Whether a machine may be rented. The default is reuse-or-create."),
		field("utilization_policy", &r.UtilizationPolicy, utilizationPolicy, "Stops the run when a GPU goes unused."),
		field("startup_order", &r.StartupOrder, startupOrder, "Which nodes start first. The default is any."),
		field("stop_criteria", &r.StopCriteria, stopCriteria, "When a run on several nodes is done. The default is all-done."),
		field("schedule", &r.Schedule, schedule, "When to start the run, again and again."),
	}, r.CloudSelector.keys(), r.OfferPolicy.keys())
}
