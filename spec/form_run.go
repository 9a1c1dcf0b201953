package spec

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/google/shlex"

	"github.com/berth-run/berth/spec/internal/document"
)

var (
	image     = matching(`^[A-Za-z0-9\[][\w.:/@+\[\]-]*$`, "an image's name", "write it like ubuntu:24.04 or ghcr.io/team/train:v2")
	user      = matching(`^\w[\w.@$-]*(:\w[\w.@$-]*)?$`, "a user", "write USER or USER:GROUP, as names or numbers")
	groupName = matching(`^\w[\w.-]{0,63}$`, "a group's name", "use up to 64 letters, digits and dashes")
	ideBuild  = matching(`^\w[\w.-]*$`, "a version", "write the editor's version or commit")
	ide       = enum("an editor", map[string]IDE{"code": IDEVSCode}, IDEVSCode, IDECursor, IDEWindsurf, IDEZed)
	priority  = integer(0, 100)
	nodeCount = integer(1, MaxJobs)
	namedType = enum("a type of configuration", nil, allTypes...)
)

var commands = listOf(withReferences(inCommand, exactText.then(func(_ value, command string) string {
	return strings.TrimSpace(command)
}))).then(func(_ value, all []string) []string {
	if all = slices.DeleteFunc(all, func(command string) bool { return command == "" }); len(all) == 0 {
		return nil
	}
	return all
})

var pythonVersion = regexp.MustCompile(`^3\.(9|1[0-4])$`)

var python = lineText.then(func(v value, version string) string {
	if version == "3.1" { // what any tool that reads 3.10 as a number writes back
		return "3.10"
	}
	if !pythonVersion.MatchString(version) {
		v.invalid("a Python version that Berth supplies", "write one of 3.9 to 3.14, or name an image")
	}
	return version
})

var shell = lineText.then(func(v value, name string) string {
	if word := v.word(); word == "sh" || word == "bash" {
		return word
	}
	if !strings.HasPrefix(name, "/") {
		v.invalid("a shell", "write sh, bash or an absolute path")
	}
	return name
})

var entrypoint = exactText.then(func(v value, text string) string {
	text = strings.TrimSpace(text)
	if parts, err := shlex.Split(text); err != nil {
		v.fail("the entrypoint cannot be split into words: "+err.Error(), "close its quotes")
	} else if len(parts) == 0 && text != "" {
		v.fail("the entrypoint names no program", "fill it in or remove it")
	}
	return text
})

var registryAuth = optional(object[RegistryAuth]{
	name: "registryAuth",
	keys: func(a *RegistryAuth) []key {
		return []key{
			field("username", &a.Username, withReferences(inCredential, lineText), "The user at the registry."),
			field("password", &a.Password, withReferences(inCredential, exactText), "The password, best as ${{ secrets.NAME }}."),
		}
	},
	check: func(v value, _ *RegistryAuth) {
		v.require("username", "give the user at the registry")
		// Only a warning, so that a redacted run can be read and filled in again.
		if v.lacks("password") {
			v.key().warn("password is missing, and the server will ask for it", "add password: ${{ secrets.NAME }}")
		}
	},
}.form())

var groups = distinct(listOf(object[Group]{
	keys: func(g *Group) []key {
		return []key{
			field("name", &g.Name, groupName, "The group's name."),
			field("nodes", &g.Nodes, nodeCount, "The number of nodes. The default is 1."),
			field("resources", &g.Resources, resources, "What each node needs. The run's resources are not inherited."),
			field("commands", &g.Commands, commands, "What each node runs."),
			field("ports", &g.Ports, ports, "The ports that berth attach forwards."),
		}
	},
}.form()), func(g Group) string { return g.Name }, "give each group its own name")

// keys returns the keys of the run's type, in the order in which they are written.
func (r *Run) keys() []key {
	own := []key{
		field("commands", &r.Commands, commands, "Commands for one shell. The first that fails ends the job."),
		field("entrypoint", &r.Entrypoint, entrypoint, "Replaces the image's entrypoint. commands become its arguments."),
	}
	forwarded := field("ports", &r.Ports, ports, "The ports that berth attach forwards: 8080, 80:8080 or \"*:8080\".")
	switch r.Type {
	case TypeTask:
		own = append(own, forwarded,
			field("nodes", &r.Nodes, nodeCount, "The number of machines, placed all at once. The default is 1."),
			field("groups", &r.Groups, groups, "Sets of nodes with their own resources and commands."))
	case TypeService:
		own = append(own, r.serviceKeys()...)
	default:
		own = []key{
			field("ide", &r.IDE, ide, "The editor to make a link for."),
			field("version", &r.Version, ideBuild, "Has no effect: the editor installs its own server."),
			field("init", &r.Init, commands, "Commands to run at the start."),
			field("inactivity_duration", &r.InactivityDuration, positiveLimit, "How long it may go without a connection. The default is off."),
			forwarded,
		}
	}
	return slices.Concat(r.containerKeys(), own, r.experimentKeys(), []key{
		field("resources", &r.Resources, resources, "What each node needs."),
		field("priority", &r.Priority, priority, "From 0 to 100. Higher runs start first."),
	}, r.profileKeys())
}

func (r *Run) containerKeys() []key {
	return []key{
		field("type", &r.Type, namedType, "What this file describes."),
		field("name", &r.Name, nameForm, "The run's name. The default is a random one."),
		field("image", &r.Image, image, "The container image."),
		field("python", &r.Python, python, "A Python version from 3.9 to 3.14, in place of an image."),
		field("nvcc", &r.NVCC, boolean, "Whether the default image needs the CUDA compiler."),
		field("docker", &r.Docker, boolean, "Whether the job needs Docker inside it."),
		field("privileged", &r.Privileged, boolean, "Whether the container is privileged."),
		field("registry_auth", &r.RegistryAuth, registryAuth, "Signs in to the image's registry."),
		field("user", &r.User, user, "USER or USER:GROUP in the container."),
		field("shell", &r.Shell, shell, "sh, bash or an absolute path."),
		field("working_dir", &r.WorkingDir, rootedPath, "The folder in which commands start: an absolute path, or one under ~."),
		field("env", &r.Env, envForm, "Variables, as a map or a list of NAME=VALUE. A bare NAME takes your own value."),
		field("volumes", &r.Volumes, volumes, "Named volumes and paths of the host to mount, as NAME:/container or /host:/container."),
		field("files", &r.Files, files, "Your files and folders to copy to the job, as LOCAL or LOCAL:PATH."),
		field("repos", &r.Repos, repos, "A git repository to put in the job, as a local path or a URL."),
		field("single_branch", &r.SingleBranch, optional(boolean), "Whether to leave out the repo's other branches."),
		inert("home_dir", exactText, "Obsolete.", func(v value, _ string) {
			v.key().warn("home_dir is obsolete and has no effect", "remove it")
		}),
		{name: "setup", doc: "Obsolete: use init or commands.", schema: commands.schema, read: func(value) {}}, // see checkRun
		unsupported("dstack", "dstack: true (the server's API inside the job)", "pass BERTH_URL and a BERTH_TOKEN secret in env"),
	}
}

func runObject(t Type) object[Run] {
	return object[Run]{
		name: string(t),
		keys: func(r *Run) []key {
			r.Type = t
			return r.keys()
		},
		check:     checkRun,
		misplaced: func(name string) string { return misplacedKey(t, name) },
	}
}

func checkRun(v value, r *Run) {
	v.exclude("image", "choose an image that has the Python you need, or remove image", "python")
	if r.Docker {
		v.exclude("docker", "remove one of them; docker: true brings its own image", "image", "python")
		if r.NVCC {
			v.exclude("docker", "remove one of them", "nvcc")
		}
	} else if r.NVCC && r.Image != "" {
		v.get("nvcc").key().warn("nvcc has no effect beside image", "choose an image that has the compiler")
	}
	if r.IgnoreDrain {
		v.require("instances", "name the hosts that ignore_drain is for")
	}
	if setup := v.get("setup"); setup.stated() && r.Type == TypeDevEnvironment {
		r.Init = append(commands.read(setup), r.Init...)
		setup.key().warn("setup is obsolete, and runs before init", "move its commands to init")
	} else if setup.stated() && !setup.asksForNothing() {
		setup.key().warn("setup is obsolete and is not run", "move its commands to commands")
	}
	switch {
	case r.Type == TypeDevEnvironment:
		if r.Version != "" {
			v.require("ide", "name the editor that version is for")
			v.get("version").key().warn("version has no effect: the editor installs its own server when it connects", "remove it")
		}
	case len(r.Groups) > 0:
		checkGroups(v, r)
	case r.Type == TypeTask || !v.has("groups") && v.get("replicas").kind() != document.List:
		requireCommands(v, v, r.Commands)
	}
	checkArguments(v, r)
	if r.Sweep != nil {
		checkSweep(v, r)
	}
	checkRetry(v, r)
	if r.Type == TypeService {
		v.require("port", "give the port that the service listens on, such as port: 8000")
	}
}

func (v value) kind() document.Kind {
	if !v.stated() {
		return document.Null
	}
	return v.Kind
}

// requireCommands reports a run, or a group of it, that has nothing to start.
func requireCommands(run, owner value, stated []string) {
	const fix = "add commands, or an image whose entrypoint is to run"
	switch {
	case len(stated) > 0 || !run.lacks("image"):
	case owner.has("commands"):
		owner.get("commands").fail("there is no command", fix)
	default:
		owner.require("commands", fix)
	}
}

func checkGroups(v value, r *Run) {
	v.exclude("groups", "move it into a group", "nodes", "commands", "ports")
	v.exclude("groups", "remove it, and give each group commands", "entrypoint")
	if v.has("resources") {
		v.get("resources").key().warn("groups do not inherit resources", "give each group its own")
	}
	for i, group := range v.get("groups").list() {
		if group.Kind == document.Map {
			requireCommands(v, group, r.Groups[i].Commands)
		}
	}
	if r.NodeCount() > MaxJobs {
		v.get("groups").key().fail("a run has at most "+strconv.Itoa(MaxJobs)+" nodes", "ask for fewer")
	}
}

// misplacedKey explains a key that is right for another type, or for another level.
func misplacedKey(t Type, name string) string {
	if slices.Contains([]string{"gpu", "gpus", "cpu", "cpus", "memory", "disk", "shm_size"}, name) {
		return "put " + strings.TrimSuffix(name, "s") + " under resources"
	}
	if name == "environment" {
		return "did you mean env?"
	}
	if slices.Contains([]string{"needs", "after", "dependency", "dependencies"}, name) && slices.Contains([]Type{TypeTask, TypeService, TypeDevEnvironment}, t) {
		return "did you mean depends_on?"
	}
	if t == TypeTask && slices.Contains(keyNames(sweepObject.keys(new(Sweep))), name) {
		return "put it under sweep"
	}
	if t == TypeService && slices.Contains(keyNames(scalingObject.keys(new(Scaling))), name) {
		return "put it under scaling"
	}
	if t == TypeDevEnvironment && name == "commands" {
		return "a dev environment's commands go in init"
	}
	if name == "port" || name == "ports" {
		return "a service has port; tasks and dev environments have ports"
	}
	for _, other := range []Type{TypeTask, TypeService, TypeDevEnvironment} {
		if slices.Contains(keyNames((&Run{Type: other}).keys()), name) {
			return "it belongs in a " + string(other) + ", and this is a " + string(t)
		}
	}
	if slices.Contains(keyNames(new(Fleet).keys()), name) {
		return "it belongs in a fleet, and this is a " + string(t)
	}
	return ""
}
