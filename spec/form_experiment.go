package spec

import (
	"path"
	"slices"
	"strings"
)

const (
	maxDependencies = 100
	maxOutputs      = 100
)

var otherRun = matching(`^[a-z0-9][a-z0-9_-]{0,63}$`, "a run's name or ID", "write it as berth ps lists it")

var dependencies = withCommas(atMost(maxDependencies, distinct(listOf(object[Dependency]{
	name: "dependency",
	keys: func(d *Dependency) []key {
		return []key{
			field("run", &d.Run, otherRun, "The run's name, which means the newest of that name, or its ID."),
			field("when", &d.When, enum("a condition", nil, WhenDone, WhenFailed, WhenFinished), "How it must end. The default is done."),
		}
	},
	short: func(v value, d *Dependency) { d.Run = otherRun.read(v) },
	shorten: func(d Dependency) string {
		if d.When != "" {
			return ""
		}
		return d.Run
	},
	check: func(v value, d *Dependency) {
		if d.Run == "" {
			v.require("run", "name the run to wait for")
		}
	},
}.form()), func(d Dependency) string { return d.Run }, "give each run one condition")))

// keptPath is a path within the working folder, which may be that folder itself.
var keptPath = lineText.then(func(v value, text string) string {
	switch {
	case path.IsAbs(text) || strings.HasPrefix(text, "~") || slices.Contains(strings.Split(text, "/"), ".."):
		v.fail(quote(text)+" leaves the working folder", "write a path from the working folder, without ..; the job can copy the file there")
	case strings.Contains(text, referenceOpen):
		v.fail("a path takes no references", "use the same path in every run: each has its own files")
	case strings.ContainsAny(text, "*?"):
		v.key().warn(quote(text)+" is a name, and not a pattern", "name a folder to keep all that is in it")
	case strings.Contains(text, ","):
		v.warn(quote(text)+" is taken as one path", "give each path by itself, as in [model/, logs/]")
	case strings.Contains(text, "$"):
		v.warn(quote(text)+" is a name, and variables in it are not expanded", "write the path from the working folder")
	case strings.Contains(text, `\`):
		v.warn(quote(text)+" is one name, since a backslash separates nothing on a host", "separate folders with /")
	case slices.Contains([]string{"true", "false", "yes", "no", "on", "off"}, v.word()):
		v.warn(quote(text)+" is taken as the name of a file or folder", "write the path that the job saves to, or remove the key")
	}
	return text
})

var checkpoint = optional(object[Checkpoint]{
	name: "checkpoint",
	keys: func(c *Checkpoint) []key {
		return []key{
			field("path", &c.Path, keptPath, "The file or folder, from the working folder."),
			field("interval", &c.Interval, positiveLimit, "The time between saves while the job runs, or off. The default is 10m."),
		}
	},
	short: func(v value, c *Checkpoint) { c.Path = keptPath.read(v) },
	shorten: func(c Checkpoint) string {
		if c.Interval != nil {
			return ""
		}
		return c.Path
	},
	check: func(v value, c *Checkpoint) {
		if c.Path == "" {
			v.require("path", "name the file or folder to save")
		}
	},
}.form())

var (
	outputs      = atMost(maxOutputs, distinct(listOf(keptPath), path.Clean, "keep one of them"))
	inputs       = atMost(maxDependencies, wordsOf(otherRun))
	notification = matching(`^[\w-]{1,64}$`, "a notification's name", "write a name that the server's admin has given the project")
)

// experimentKeys are those that tie a run to others, and keep what it makes.
func (r *Run) experimentKeys() []key {
	var keys []key
	if r.Type == TypeTask {
		keys = append(keys, field("sweep", &r.Sweep, sweep, "Runs the task once for each point of a grid, a list or a count."))
	}
	keys = append(keys,
		field("depends_on", &r.DependsOn, dependencies, "Runs that must end before this one joins the queue."),
		field("inputs", &r.Inputs, inputs, "Runs to wait for, whose outputs the job finds in $BERTH_INPUTS."))
	if r.Type != TypeService {
		keys = append(keys,
			field("outputs", &r.Outputs, outputs, "Files and folders to keep when the job ends, from the working folder."),
			field("checkpoint", &r.Checkpoint, checkpoint, "A file or folder that is saved, and put back before the next attempt."))
	}
	return append(keys, field("notify", &r.Notify, notification, "One of the project's notifications, to which the run's end is sent."))
}
