package sbatch

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth-run/berth/spec"
)

// apply turns the directives into keys of the run.
func (c *converter) apply(all directives) {
	for _, key := range []struct {
		option option
		name   string
		read   func(directive)
	}{
		{jobName, "name", c.readName},
		{nodes, "nodes", c.readNodes},
		{timeLimit, "max_duration", c.readTime},
		{array, "sweep", c.readArray},
		{dependency, "depends_on", c.readDependencies},
		{partition, "fleets", func(d directive) { c.run.Fleets = strings.Split(d.value, ",") }},
	} {
		if d, given := all[key.option]; given {
			c.origins[key.name] = d.place
			key.read(d)
		}
	}
	c.readResources(all)
}

func (c *converter) invalid(d directive, what, fix string) {
	c.fail(d.place, fmt.Sprintf("%q is not %s", d.value, what), fix)
}

// number reads digits that a pattern has matched, and takes none for 0.
func number(digits string) int {
	n, _ := strconv.Atoi(digits) // the patterns let only short numbers through
	return n
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// readName makes do with the nearest name that a run may have, since a job's may be any text.
func (c *converter) readName(d directive) {
	name := strings.Trim(notInName.ReplaceAllString(strings.ToLower(d.value), "-"), "-")
	if len(name) < 2 || name[0] <= '9' {
		name = "job-" + name
	}
	if c.run.Name = strings.TrimRight(name[:min(len(name), spec.MaxName)], "-"); c.run.Name != d.value {
		c.warn(d.place, "the run is named "+c.run.Name, "a run's name has lower-case letters, digits and dashes, and starts with a letter")
	}
}

var nodeRange = regexp.MustCompile(`^(\d{1,9})(-\d{1,9})?$`)

// readNodes takes the least of a range.
func (c *converter) readNodes(d directive) {
	m := nodeRange.FindStringSubmatch(d.value)
	if m == nil || number(m[1]) == 0 {
		c.invalid(d, "a number of nodes", "write it like 2")
	} else if c.run.Nodes = number(m[1]); c.run.Nodes > 1 {
		c.warn(d.place, "the script runs on every node, and not only on the first as in Slurm", "tell them apart by $BERTH_NODE_RANK")
	}
}

var timeFormat = regexp.MustCompile(`^(?:(\d{1,4})-)?(\d{1,6})(?::(\d{1,6}))?(?::(\d{1,6}))?$`)

func (c *converter) readTime(d directive) {
	c.run.MaxDuration = new(spec.Off)
	if slices.Contains([]string{"unlimited", "infinite", "-1"}, strings.ToLower(d.value)) {
		return
	}
	m := timeFormat.FindStringSubmatch(d.value)
	if m == nil {
		c.invalid(d, "a time limit", "write MINUTES, MINUTES:SECONDS, HOURS:MINUTES:SECONDS or DAYS-HOURS[:MINUTES[:SECONDS]]")
		return
	}
	days, hours, minutes, seconds := m[1], m[2], m[3], m[4]
	if days == "" && seconds == "" {
		hours, minutes, seconds = "", m[2], m[3]
	}
	// Slurm counts in whole minutes, and takes none for no limit.
	if total := (number(days)*24+number(hours))*60 + number(minutes) + (number(seconds)+59)/60; total > 0 {
		c.run.MaxDuration = new(spec.Duration(time.Duration(total) * time.Minute))
	}
}

const (
	// arrayJobID is what all the elements of an array share, which here is the sweep's name.
	arrayJobID = "SLURM_ARRAY_JOB_ID"
	// maxStepped keeps the indices of ranges with steps, each of which is written out, within the size of a configuration.
	maxStepped = 100_000
)

var (
	arrayFormat = regexp.MustCompile(`^\[?([^%\]]+)\]?(?:%(\d{1,9}))?$`)
	arrayRange  = regexp.MustCompile(`^(\d{1,9})(?:-(\d{1,9})(?::0*([1-9]\d{0,8}))?)?$`)
)

// readArray gives each point the index of its element, so that element 7 of the array lr is the run lr_7.
func (c *converter) readArray(d directive) {
	const what, fix = "an array", "write it like 0-31, 1,3,5 or 1-7:2, with %4 after it for four at a time"
	whole := arrayFormat.FindStringSubmatch(d.value)
	if whole == nil {
		c.invalid(d, what, fix)
		return
	}
	var intervals []spec.Interval
	parts, step := strings.Split(whole[1], ","), 1
	for _, part := range parts {
		m := arrayRange.FindStringSubmatch(part)
		if m == nil || m[2] != "" && number(m[2]) < number(m[1]) {
			c.invalid(d, what, fix)
			return
		}
		first, last := number(m[1]), max(number(m[1]), number(m[2]))
		switch step = max(number(m[3]), 1); {
		case last >= spec.MaxPoints:
			c.fail(d.place, fmt.Sprintf("the index %d is too high", last), fmt.Sprintf("keep indices below %d", spec.MaxPoints))
			return
		case step == 1:
			intervals = append(intervals, spec.Interval{First: first, Last: last})
		case len(intervals)+(last-first)/step >= maxStepped:
			c.fail(d.place, fmt.Sprintf("an array with steps has at most %d elements", maxStepped), "count without a step, and multiply the index in the script")
			return
		default:
			for i := first; i <= last; i += step {
				intervals = append(intervals, spec.Interval{First: i, Last: i})
			}
		}
	}
	if len(parts) > 1 {
		step = 1
	}
	c.setArray(intervals, step, number(whole[2]))
}

func (c *converter) setArray(intervals []spec.Interval, step, maxRunning int) {
	slices.SortFunc(intervals, func(a, b spec.Interval) int { return a.First - b.First })
	sweep := &spec.Sweep{MaxRunning: maxRunning}
	for _, interval := range intervals {
		sweep.Only = sweep.Only.With(interval)
	}
	first, last := sweep.Only[0].First, sweep.Only[len(sweep.Only)-1].Last
	if sweep.Count = last + 1; sweep.Total() == sweep.Count {
		sweep.Only = nil
	}
	c.run.Sweep, c.run.Env = sweep, spec.Env{
		"SLURM_ARRAY_TASK_ID":    new("${{ sweep.index }}"),
		"SLURM_ARRAY_TASK_COUNT": new(strconv.Itoa(sweep.Total())),
		"SLURM_ARRAY_TASK_MIN":   new(strconv.Itoa(first)),
		"SLURM_ARRAY_TASK_MAX":   new(strconv.Itoa(last)),
		"SLURM_ARRAY_TASK_STEP":  new(strconv.Itoa(step)),
	}
	c.run.Commands = []string{"export " + arrayJobID + `="${BERTH_RUN_NAME%_*}"`}
}

var (
	conditions = map[string]spec.Condition{
		"afterok": spec.WhenDone, "aftercorr": spec.WhenDone, "afternotok": spec.WhenFailed, "afterany": spec.WhenFinished,
	}
	jobID = regexp.MustCompile(`^\d+(_\d+)?$`)
)

// readDependencies refuses what it cannot keep, since a job that starts too early does more harm than one that is not taken.
func (c *converter) readDependencies(d directive) {
	if strings.Contains(d.value, "?") {
		c.fail(d.place, "a run cannot wait for any one of several", "separate them with commas, to wait for all")
		return
	}
	for part := range strings.SplitSeq(d.value, ",") {
		kind, targets, typed := strings.Cut(part, ":")
		if !typed {
			kind, targets = "afterany", part
		}
		when, known := conditions[strings.ToLower(kind)]
		switch {
		case part == "singleton":
			c.warn(d.place, "singleton has no effect", "only one run of a name is active at a time, and berth apply offers to replace it")
			continue
		case !known:
			c.fail(d.place, fmt.Sprintf("Berth has no dependency of the type %q", kind), "use afterok, afternotok or afterany")
			continue
		case strings.EqualFold(kind, "aftercorr"):
			c.warn(d.place, "aftercorr is read as afterok, so every element waits for the whole array", "")
		}
		for target := range strings.SplitSeq(targets, ":") {
			if jobID.MatchString(target) {
				c.fail(d.place, target+" is the ID of a job in Slurm", "write the name of a run, as berth ps lists it")
			}
			c.run.DependsOn = append(c.run.DependsOn, spec.Dependency{Run: target, When: when})
		}
	}
}
