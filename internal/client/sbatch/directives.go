package sbatch

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/google/shlex"
)

// option is the long name of one of sbatch's options.
type option string

// The options that are read.
const (
	jobName       option = "job-name"
	nodes         option = "nodes"
	gres          option = "gres"
	gpus          option = "gpus"
	gpusPerNode   option = "gpus-per-node"
	gpusPerTask   option = "gpus-per-task"
	ntasks        option = "ntasks"
	ntasksPerNode option = "ntasks-per-node"
	cpusPerTask   option = "cpus-per-task"
	cpusPerGPU    option = "cpus-per-gpu"
	mem           option = "mem"
	memPerCPU     option = "mem-per-cpu"
	memPerGPU     option = "mem-per-gpu"
	timeLimit     option = "time"
	array         option = "array"
	dependency    option = "dependency"
	partition     option = "partition"
)

var (
	options = []option{jobName, nodes, gres, gpus, gpusPerNode, gpusPerTask, ntasks, ntasksPerNode, cpusPerTask, cpusPerGPU,
		mem, memPerCPU, memPerGPU, timeLimit, array, dependency, partition}
	shortOptions = map[string]option{
		"-J": jobName, "-N": nodes, "-G": gpus, "-n": ntasks, "-c": cpusPerTask, "-t": timeLimit, "-a": array, "-d": dependency, "-p": partition,
	}
)

const (
	useLogs    = "read the job's output with berth logs"
	useWorkDir = "the job starts in an empty folder, to which berth apply -P DIR sends one of yours"
	useNotify  = "ask the server's admin for a notification"
)

// alternatives say what takes the place of an option that has no effect.
var alternatives = map[string]string{
	"-o": useLogs, "--output": useLogs, "-e": useLogs, "--error": useLogs, "-D": useWorkDir, "--chdir": useWorkDir,
	"--mail-type": useNotify, "--mail-user": useNotify,
	"--export": "pass each variable with berth apply -e NAME", "--no-requeue": "pass berth apply --no-retry",
	"-w": "pass berth apply --instance NAME", "--nodelist": "pass berth apply --instance NAME",
}

// directive is an option's value, and where it was given.
type directive struct {
	place
	value string
}

// directives holds the last value of each option, which is the one that Slurm takes.
type directives map[option]directive

// nearMarker starts a line that looks like a directive, and that Slurm takes for a comment.
var nearMarker = regexp.MustCompile(`(?i)^#\s*sbatch\s+-`)

// readDirectives reads those above the first command, which is on the line with the index body.
func (c *converter) readDirectives(lines []string, body int) directives {
	all := directives{}
	for i, line := range lines {
		at := place{line: i + 1}
		rest, marked := strings.CutPrefix(strings.TrimSpace(line), marker)
		switch {
		case !marked && i < body && nearMarker.MatchString(line):
			c.warn(at, "this line is a comment, as in Slurm", "start it with #SBATCH exactly, or with ## to keep it off")
		case !marked:
		case i > body:
			c.warn(at, fmt.Sprintf("this #SBATCH has no effect, as in Slurm, because it follows the command on line %d", body+1), "move it up")
		case !strings.HasPrefix(line, marker):
			c.warn(at, "this #SBATCH has no effect, as in Slurm, because it is indented", "start the line with it")
		default:
			words, err := shlex.Split(rest)
			if err != nil {
				c.fail(at, "a quote is not closed", "close it, and keep the directive on one line")
				continue
			}
			for len(words) > 0 {
				words = c.readOption(all, at, words)
			}
		}
	}
	return all
}

// readOption takes one option and its value from the words of a line, and returns the rest.
func (c *converter) readOption(all directives, at place, words []string) []string {
	word, rest := words[0], words[1:]
	written, value, _ := strings.Cut(word, "=")
	switch {
	case word == "hetjob" || word == "packjob":
		c.fail(at, "heterogeneous jobs are not read", "write a configuration with groups")
		return nil
	case len(word) < 2 || word[0] != '-':
		c.fail(at, fmt.Sprintf("%q is not an option", word), "write --name=value, with plain dashes and no spaces, and start a comment with #")
		return nil
	case word[1] == '-':
		at.option = written
	case slices.Contains(options, option(written[1:])):
		c.fail(place{at.line, written}, "a long option has two dashes", "write -"+written)
		return nil
	default:
		at.option, value = word[:2], word[2:]
	}
	if at.option == word && len(rest) > 0 && (!strings.HasPrefix(rest[0], "-") || rest[0] == "-1") {
		value, rest = rest[0], rest[1:]
	}
	switch names := lookUp(at.option); {
	case len(names) == 0:
		c.warn(at, "this option has no effect", cmp.Or(alternatives[at.option], suggest(at.option)))
	case len(names) > 1:
		c.fail(at, "it is the start of several options", "write one of --"+strings.Join(names, ", --"))
	case value == "":
		c.fail(at, "the value is missing", "write --"+names[0]+"=VALUE, with no space after the =")
		return nil
	default:
		all[option(names[0])] = directive{at, value}
	}
	return rest
}

// lookUp returns the long names that an option may stand for. As in Slurm, the start of one will do.
func lookUp(written string) (names []string) {
	if name, known := shortOptions[written]; known {
		return []string{string(name)}
	}
	start, long := strings.CutPrefix(written, "--")
	for _, name := range options {
		if name == option(start) {
			return []string{start}
		}
		if long && strings.HasPrefix(string(name), start) {
			names = append(names, string(name))
		}
	}
	return names
}

// suggest allows one wrong letter, since Slurm has real options that differ from these by two.
func suggest(written string) string {
	written = strings.ReplaceAll(strings.ToLower(written), "_", "-")
	distance := func(name option) int { return levenshtein.ComputeDistance(written, "--"+string(name)) }
	if nearest := slices.MinFunc(options, func(a, b option) int { return distance(a) - distance(b) }); distance(nearest) <= 1 {
		return "did you mean --" + string(nearest) + "?"
	}
	return ""
}
