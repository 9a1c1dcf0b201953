package draft

import (
	"slices"
	"strings"

	"github.com/berth-run/berth/spec"
)

// Section is a titled group of the form's fields.
type Section struct {
	Title  string
	Fields []Field
}

// Field is a control that edits one key.
type Field struct {
	// Path is the key, such as resources.gpu. It also names the control.
	Path        string
	Label       string
	Placeholder string
	Hint        string
	// Choices makes the control a menu.
	Choices []Choice
	shape   shape
	// types are the types of run that have the key; none means all.
	types []spec.Type
}

// Choice is one entry of a menu. Value is YAML.
type Choice struct{ Value, Label string }

// shape is how a key's value is laid out in its control.
type shape int

const (
	scalar    shape = iota // as YAML would have it on one line
	words                  // a list, with commas
	script                 // a list of commands, as in a shell script
	variables              // NAME=value, one a line
)

// ID is the control's ID in the page.
func (f Field) ID() string { return "field-" + strings.ReplaceAll(f.Path, ".", "-") }

// Multiline reports whether the control has several lines.
func (f Field) Multiline() bool { return f.shape == script || f.shape == variables }

// Offers reports whether value is one of the menu's choices.
func (f Field) Offers(value string) bool {
	for _, choice := range f.Choices {
		if choice.Value == value {
			return true
		}
	}
	return false
}

const (
	commandsHint    = `One a line, in one shell. A loop, a heredoc or a line that ends in \ may take several.`
	preemptibleHint = "It may borrow idle GPUs, and be interrupted for other runs."
	sweepHint       = "A command reads ${{ sweep.lr }}. Points wait for room without limit."
)

var (
	tasks           = []spec.Type{spec.TypeTask}
	services        = []spec.Type{spec.TypeService}
	devEnvironments = []spec.Type{spec.TypeDevEnvironment}
	notServices     = []spec.Type{spec.TypeTask, spec.TypeDevEnvironment}
)

// allSections is the form. Every other key is written in the YAML.
var allSections = []Section{
	{"What to run", []Field{
		{Path: "type", Label: "Type", Choices: []Choice{{"task", "Task"}, {"service", "Service"}, {"dev-environment", "Dev environment"}}},
		{Path: "name", Label: "Name", Placeholder: "Chosen for you"},
		{Path: "commands", Label: "Commands", Hint: commandsHint, shape: script, types: []spec.Type{spec.TypeTask, spec.TypeService}},
		{Path: "init", Label: "Commands at start", Hint: commandsHint, shape: script, types: devEnvironments},
		{Path: "port", Label: "Port", Placeholder: "e.g. 8000", types: services},
		{Path: "model", Label: "Model for OpenAI's API", Placeholder: "None", types: services},
		{Path: "replicas", Label: "Replicas", Placeholder: "1, or a range: 0..4", types: services},
		{Path: "scaling.metric", Label: "A range follows", types: services, Choices: []Choice{
			{"", "Nothing"}, {"rps", "Requests a second"}, {"concurrency", "Requests in flight"},
		}},
		{Path: "scaling.target", Label: "Load for each replica", Placeholder: "e.g. 8", types: services},
		{Path: "scaling.scale_up_delay", Label: "Add replicas after", Placeholder: "5m", types: services},
		{Path: "scaling.scale_down_delay", Label: "Remove replicas after", Placeholder: "10m", types: services},
		{Path: "rate_limits", Label: "Rate limits", Placeholder: "e.g. [{rps: 5}]", types: services},
		{Path: "ide", Label: "Editor", types: devEnvironments, Choices: []Choice{
			{"", "SSH only"}, {"vscode", "VS Code"}, {"cursor", "Cursor"}, {"windsurf", "Windsurf"}, {"zed", "Zed"},
		}},
		{Path: "inactivity_duration", Label: "Stop when unused for", Placeholder: "off", types: devEnvironments},
		{Path: "image", Label: "Image", Placeholder: "None"},
		{Path: "python", Label: "Python", Placeholder: "e.g. 3.12"},
		{Path: "env", Label: "Environment", Hint: "NAME=value, one a line. A secret is NAME=${{ secrets.NAME }}.", shape: variables},
	}},
	{"Resources for each node", []Field{
		{Path: "resources.gpu", Label: "GPUs", Placeholder: "e.g. H100:8"},
		{Path: "resources.cpu", Label: "CPUs", Placeholder: "e.g. 8.."},
		{Path: "resources.memory", Label: "Memory", Placeholder: "e.g. 64GB.."},
		{Path: "resources.disk", Label: "Disk", Placeholder: "e.g. 200GB.."},
	}},
	{"Scheduling", []Field{
		{Path: "retry", Label: "Waiting and retry", Choices: []Choice{
			{"no-capacity", "Wait up to an hour"},
			{"{on_events: [no-capacity, interruption], duration: off}", "Wait without limit"},
			{"true", "Wait an hour, retry errors"},
			{"always", "Always wait and restart"},
			{"", "Fail if there is no room"},
		}},
		{Path: "priority", Label: "Priority, 0 to 100", Placeholder: "0"},
		{Path: "nodes", Label: "Nodes", Placeholder: "1", types: tasks},
		{Path: "max_duration", Label: "Time limit", Placeholder: "e.g. 12h"},
		{Path: "preemptible", Label: "Preemptible", Hint: preemptibleHint, Choices: []Choice{
			{"", "As its type and retry imply"}, {"true", "Yes"}, {"false", "No"},
		}},
		{Path: "fleets", Label: "Fleets", Placeholder: "Any", shape: words},
	}},
	{"Experiment", []Field{
		{Path: "sweep.grid", Label: "Sweep over", Placeholder: "e.g. {lr: [1e-4, 3e-4]}", Hint: sweepHint, types: tasks},
		{Path: "sweep.max_running", Label: "Points at once", Placeholder: "All that fit", types: tasks},
		{Path: "outputs", Label: "Outputs to keep", Placeholder: "e.g. model/", shape: words, types: notServices},
		{Path: "checkpoint", Label: "Checkpoint", Placeholder: "e.g. ckpt/", types: notServices},
		{Path: "depends_on", Label: "Start after the runs", Placeholder: "None", shape: words},
		{Path: "inputs", Label: "Take the outputs of", Placeholder: "None", shape: words},
	}},
	{"Renting", []Field{
		{Path: "spot_policy", Label: "Spot machines", Choices: []Choice{
			{"", "The fleet's policy"}, {"on-demand", "On-demand only"}, {"auto", "Spot or on-demand"}, {"spot", "Spot only"},
		}},
		{Path: "max_price", Label: "Max $ an hour", Placeholder: "The fleet's"},
		{Path: "rent_after", Label: "Wait before renting", Placeholder: "e.g. 30m"},
		{Path: "backends", Label: "Backends", Placeholder: "Any", shape: words},
	}},
}

// SectionsWith is the form of a project whose policy has defaults. A field that is left empty says that it gets one.
func SectionsWith(defaults spec.Defaults) []Section {
	const byPolicy = "The project's default"
	sections := slices.Clone(allSections)
	for s := range sections {
		sections[s].Fields = slices.Clone(sections[s].Fields)
		for i := range sections[s].Fields {
			field := &sections[s].Fields[i]
			if defaults[field.Path] == nil {
				continue
			}
			field.Placeholder, field.Choices = byPolicy, slices.Clone(field.Choices)
			if unset := slices.IndexFunc(field.Choices, func(c Choice) bool { return c.Value == "" }); unset >= 0 {
				if field.Path == "retry" { // which must now be said
					field.Choices = append(field.Choices, Choice{"false", field.Choices[unset].Label})
				}
				field.Choices[unset].Label = byPolicy
			}
		}
	}
	return sections
}

func eachField(yield func(Field) bool) {
	for _, section := range allSections {
		for _, field := range section.Fields {
			if !yield(field) {
				return
			}
		}
	}
}
