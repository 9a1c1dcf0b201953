// Package sbatch reads a Slurm batch script as a task.
package sbatch

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/berth-run/berth/internal/shellword"
	"github.com/berth-run/berth/spec"
)

const marker = "#SBATCH"

// IsScript reports whether a file is a batch script, by its extension or else by its having both #! and #SBATCH lines.
func IsScript(file string, data []byte) bool {
	switch strings.ToLower(filepath.Ext(file)) {
	case ".sbatch", ".slurm", ".sh":
		return true
	case ".yml", ".yaml", ".json":
		return false
	}
	text := decode(data)
	return strings.HasPrefix(strings.TrimSpace(text), "#!") && strings.Contains(text, "\n"+marker)
}

// Parse is Profile.Parse for a batch script. Errors and warnings name the script's own lines.
func Parse(file string, data []byte, profile spec.Profile, overrides ...spec.Override) (spec.Config, []spec.Problem, error) {
	if len(data) > spec.MaxSize {
		return spec.Config{}, nil, spec.Problems{{File: file, Message: "the script is larger than 1 MiB", Fix: "move its data into files or a repo"}}
	}
	c := converter{file: file, origins: map[string]place{}}
	c.convert(decode(data))
	if len(c.failures) > 0 {
		return spec.Config{}, inOrder(c.warnings), spec.Problems(inOrder(c.failures))
	}
	document, err := json.Marshal(c.run)
	if err != nil {
		return spec.Config{}, nil, err
	}
	config, warnings, err := profile.Parse(file, document, overrides...)
	failures, _ := errors.AsType[spec.Problems](err)
	c.relocate(failures)
	c.relocate(warnings)
	return config, inOrder(append(c.warnings, warnings...)), err
}

func inOrder(problems []spec.Problem) []spec.Problem {
	slices.SortStableFunc(problems, func(a, b spec.Problem) int { return cmp.Compare(a.Line, b.Line) })
	return problems
}

// decode returns text with plain line feeds. A file is UTF-8 unless its byte-order mark says UTF-16.
func decode(data []byte) string {
	text, _, _ := transform.String(unicode.BOMOverride(transform.Nop), string(data)) // neither decoder fails
	text = strings.ReplaceAll(text, "\r\n", "\n")
	if !strings.Contains(text, "\n") { // elsewhere a lone carriage return is part of a command
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	return text
}

// place is a line of the script, and the option on it that is meant, if any.
type place struct {
	line   int
	option string
}

type converter struct {
	file string
	run  spec.Run
	// origins says which directive each key of run came from.
	origins            map[string]place
	warnings, failures []spec.Problem
}

func (c *converter) problem(at place, message, fix string) spec.Problem {
	return spec.Problem{File: c.file, Line: at.line, Column: min(at.line, 1), Path: at.option, Message: message, Fix: fix}
}

func (c *converter) warn(at place, message, fix string) {
	c.warnings = append(c.warnings, c.problem(at, message, fix))
}

func (c *converter) fail(at place, message, fix string) {
	c.failures = append(c.failures, c.problem(at, message, fix))
}

// relocate moves problems from the configuration that was made, which the user never sees, to the directives behind it.
func (c *converter) relocate(problems []spec.Problem) {
	for i, p := range problems {
		if p.File != c.file || p.Line == 0 {
			continue // it is a flag's or a profile's
		}
		problems[i] = c.problem(place{}, p.Message, p.Fix)
		for key, at := range c.origins {
			if strings.HasPrefix(p.Path, key) {
				problems[i] = c.problem(at, p.Message, p.Fix)
			}
		}
	}
}

func (c *converter) convert(text string) {
	lines := strings.Split(text, "\n")
	if i := slices.IndexFunc(lines, func(line string) bool { return !utf8.ValidString(line) || strings.ContainsRune(line, 0) }); i >= 0 {
		c.fail(place{line: i + 1}, "the line is not UTF-8 text", "save the file as plain UTF-8")
		return
	}
	body := slices.IndexFunc(lines, isCommand)
	if body < 0 {
		c.fail(place{line: 1}, "the script has no command", "add some below its #SBATCH lines")
		return
	}
	c.run = spec.Run{Type: spec.TypeTask, Retry: &spec.Retry{OnEvents: []spec.RetryEvent{spec.RetryNoCapacity, spec.RetryInterruption}, Duration: spec.Off}}
	c.apply(c.readDirectives(lines, body))
	c.checkCommands(lines)
	c.run.Commands = append(c.run.Commands, commands(text)...)
}

func isCommand(line string) bool {
	line = strings.TrimSpace(line)
	return line != "" && line[0] != '#'
}

// commands run a copy of the script with its own interpreter, as Slurm does. The copy is no program by itself,
// since a host may forbid running those in its temporary folder.
func commands(script string) []string {
	interpreter := "bash"
	first, _, _ := strings.Cut(strings.TrimSpace(script), "\n")
	if words, found := strings.CutPrefix(first, "#!"); found && strings.TrimSpace(words) != "" {
		interpreter = shellword.Command(strings.Fields(words)...)
	}
	literal := strings.NewReplacer("${{", "$${{").Replace
	return []string{
		`berth_script=$(mktemp) && trap 'rm -f "$berth_script"' EXIT`,
		`printf '%s\n' ` + literal(shellword.Quote(strings.TrimSpace(script))) + ` >"$berth_script"`,
		literal(interpreter) + ` "$berth_script" ${{ run.args }}`,
	}
}

var (
	srun          = regexp.MustCompile(`(^|[\s;&|(/` + "`" + `])srun(\s|$)`)
	slurmVariable = regexp.MustCompile(`\bSLURM_[A-Z_]+`)
	// counterparts are the variables that Berth sets in place of Slurm's.
	counterparts = map[string]string{
		"SLURM_JOB_ID": "BERTH_RUN_ID", "SLURM_JOBID": "BERTH_RUN_ID", "SLURM_JOB_NAME": "BERTH_RUN_NAME",
		"SLURM_NNODES": "BERTH_NODES_NUM", "SLURM_JOB_NUM_NODES": "BERTH_NODES_NUM", "SLURM_NODEID": "BERTH_NODE_RANK",
		"SLURM_JOB_NODELIST": "BERTH_NODES_IPS", "SLURM_NODELIST": "BERTH_NODES_IPS",
		"SLURM_GPUS_ON_NODE": "BERTH_GPUS_PER_NODE", "SLURM_SUBMIT_DIR": "BERTH_WORKING_DIR",
	}
)

// checkCommands warns of what the script expects of Slurm once it runs.
func (c *converter) checkCommands(lines []string) {
	seen := map[string]bool{}
	for i, line := range lines {
		if !isCommand(line) {
			continue
		}
		if srun.MatchString(line) {
			c.warn(place{line: i + 1}, "Berth has no srun", "run the program directly: the script itself runs on every node")
		}
		for _, name := range slurmVariable.FindAllString(line, -1) {
			if _, set := c.run.Env[name]; set || seen[name] || name == arrayJobID && c.run.Sweep != nil {
				continue
			}
			seen[name] = true
			fix := ""
			if counterpart, ok := counterparts[name]; ok {
				fix = fmt.Sprintf("use $%s", counterpart)
			}
			c.warn(place{line: i + 1}, name+" is not set", fix)
		}
	}
}
