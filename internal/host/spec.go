package host

import (
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
)

// spec describes the job to its supervisor, as shell variables and functions. It holds secrets, and
// is never written to a file.
func (j Job) spec() string {
	var s source
	s.set("commands", j.commandScript())
	s.set("hostfile", j.Hostfile)
	s.set("gpus", gpuList(j.GPUs))
	s.flag("any_port", slices.Contains(j.Ports, AnyPort))
	s.flag("image_env", j.ImageEnv)
	s.flag("confined", j.Confined)
	s.set("git_commit", "")
	s.function("fetch_files", j.fetchSteps()...)
	j.describeLedger(&s)
	if j.Container != nil {
		j.describeContainer(&s)
	} else {
		s.set("image", "")
		s.WriteString(j.setting())
	}
	return s.String()
}

// setting is the part of the spec that is read where the commands run: on the host or in the container.
func (j Job) setting() string {
	var s source
	s.set("shell", j.Shell)
	s.set("python", j.Python)
	choose := []string{"work=" + location(j.WorkingDir)}
	if j.Container != nil && j.WorkingDir == "" && j.hasRepo() && path.Clean(j.repoPath()) == "." {
		choose = append(choose, "leave_root")
	}
	s.function("choose_work", choose...)
	s.function("each_upload", j.eachUpload()...)
	s.set("checkpoint", j.Checkpoint)
	if s.flag("has_peers", j.Peers != nil); j.Peers != nil {
		s.WriteString(j.Peers.setting(j.Container != nil))
	}
	s.line("export_env() {\n" + j.exports() + "}")
	return s.String()
}

// commandScript runs the commands in one shell. Each is parsed alone, so that it arrives unchanged and
// a stray quote or "&" cannot reach into the next. The traps make every kind of shell wait for its
// running program, and then leave.
func (j Job) commandScript() string {
	var s source
	s.line(`_berth_job=$1; shift; trap 'exit 130' INT; trap 'exit 143' TERM`)
	if j.Container == nil {
		s.line(`echo $$ >"$_berth_job/session"`)
	}
	s.line(`_berth_next() { [ "$1" = 0 ] || exit "$1"; [ ! -e "$_berth_job/share/stop" ] || exit 130; }; _berth_next 0`)
	for i, command := range j.Commands {
		line := "eval " + quote(command)
		if i < len(j.Commands)-1 || j.KeepAlive {
			// On the same line, since bash misreads the one after an unfinished loop. It is unseen under `set -x`.
			line += "; { _berth_next $?; } 2>/dev/null"
		}
		s.line(line)
	}
	if j.KeepAlive {
		s.line("while :; do sleep 3600; done 2>/dev/null")
	}
	return s.String()
}

// location is a shell word for a path that is absolute, under the home or under the working folder.
func location(name string) string {
	switch {
	case name == "~" || strings.HasPrefix(name, "~/"):
		return `"$HOME"` + quote(strings.TrimRight(name[1:], "/"))
	case path.IsAbs(name):
		return quote(path.Clean(name))
	case path.Clean(name) == ".":
		return `"$work"`
	default:
		return `"$work"/` + quote(path.Clean(name))
	}
}

func (j Job) fetchSteps() []string {
	var steps []string
	if repo := j.Repo; repo != nil {
		address, login := repo.split()
		clone := []string{"clone", address, repo.Branch, repo.Hash, login.answer(), login.server}
		if repo.SingleBranch && (repo.Branch != "" || repo.Hash == "") {
			clone = append(clone, "--single-branch")
		}
		steps = append(steps, words(clone...))
		if repo.IfExists != IfExistsSkip { // or else the job may get a folder that is at another commit
			steps = append(steps, "note_commit")
		}
	}
	for i, archive := range j.Archives {
		steps = append(steps, words("unpack", strconv.Itoa(i), archive.SHA256))
	}
	if len(steps) > 0 {
		steps = slices.Insert(steps, 0, "enter files")
	}
	return steps
}

func (j Job) hasRepo() bool {
	return j.Repo != nil || slices.ContainsFunc(j.Archives, func(a Archive) bool { return a.IsRepo })
}

func (j Job) repoPath() string {
	if j.Repo != nil {
		return j.Repo.Path
	}
	for _, archive := range j.Archives {
		if archive.IsRepo {
			return archive.Path
		}
	}
	return "."
}

// exports sets the job's variables. The job's own come last, since they may overwrite any of the script's.
func (j Job) exports() string {
	var s source
	for _, prefix := range []string{"DSTACK", "BERTH"} {
		s.line("export " + prefix + `_WORKING_DIR="$work" ` + prefix + `_MPI_HOSTFILE="$share/hostfile" ` +
			prefix + "_REPO_DIR=" + location(j.repoPath()))
	}
	if j.Container == nil {
		s.line(`export BERTH_RESULTS="$d/results.json"`)
	}
	if j.Container == nil && j.HasInputs {
		s.line(`export BERTH_INPUTS="$share/inputs"`)
	}
	if j.Repo != nil {
		s.line(`[ -z "$git_commit" ] || export BERTH_GIT_COMMIT="$git_commit"`)
	}
	if slices.Contains(j.Ports, AnyPort) {
		s.line(`export BERTH_PORT="$port"`)
	}
	s.line(`set -- "$peers_dir"`)
	s.WriteString(exportAll(j.variables()))
	if j.Python != "" {
		s.line(`[ -z "$VIRTUAL_ENV" ] || export PATH="$VIRTUAL_ENV/bin:$PATH"`)
	}
	if j.Peers != nil {
		s.line(`export PATH="$1/bin:$PATH"`)
	}
	return s.String()
}

// variables are those whose values berthd knows.
func (j Job) variables() map[string]string {
	// Output goes to a pipe, where Python would hold it back.
	env := map[string]string{"PYTHONUNBUFFERED": "1"}
	if j.Container != nil {
		env["BERTH_RESULTS"] = "/.berth/results/results.json"
	}
	if j.Container != nil && j.HasInputs {
		env["BERTH_INPUTS"] = "/.berth/share/inputs"
	}
	maps.Copy(env, j.Env)
	maps.Copy(env, deviceVariables(j))
	return env
}

func exportAll(env map[string]string) string {
	var s source
	for _, name := range slices.Sorted(maps.Keys(env)) {
		s.line("command export " + quote(name+"="+env[name]))
	}
	return s.String()
}
