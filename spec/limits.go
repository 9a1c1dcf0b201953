package spec

import (
	"fmt"
	"strconv"
)

// MaxJobs bounds the nodes or replicas of one run. Every job's watch writes to the run's one workflow, and at
// a thousand those writes time out behind each other.
const MaxJobs = 256

const (
	// maxMachines bounds the nodes of a cloud fleet.
	maxMachines = 10_000
	// maxArgument is the longest argument or NAME=VALUE with which Linux starts a program.
	maxArgument = 128<<10 - 1
)

const longVariableFix = "send large data as files"

// longVariable says why no program could be started with a variable, and is empty if one could.
func longVariable(name, value string) string {
	if size := len(name) + len("=") + len(value); size > maxArgument {
		return fmt.Sprintf("the variable has %d bytes with its name, and a program can be given %d", size, maxArgument)
	}
	return ""
}

// checkArguments refuses commands that an entrypoint could not be given.
func checkArguments(v value, r *Run) {
	for _, command := range r.Commands {
		if r.Entrypoint != "" && len(command) > maxArgument {
			v.get("commands").key().fail("a command is an argument of the entrypoint, and so may have "+strconv.Itoa(maxArgument)+" bytes", "send a long script as a file")
			return
		}
	}
}
