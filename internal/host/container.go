package host

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
)

// describeContainer adds to the spec what scripts/container.sh needs.
func (j Job) describeContainer(s *source) {
	c := j.Container
	s.set("image", c.Image)
	s.set("user", c.User)
	s.set("registry", c.registryConfig())
	s.flag("moving_tag", hasMovingTag(c.Image))
	s.flag("host_network", c.HostNetwork)
	s.flag("keeps_files", j.KeepsFiles)
	s.set("ports", j.fixedPorts())
	s.set("devices", amdNodes(j.GPUs))
	s.set("needs_shell", j.needsShell())
	s.set("init", script("background", "init"))
	s.set("early_stop", script("background")+"term_in_container early")
	j.describeNVIDIA(s)

	s.flag("own_command", len(c.Entrypoint) == 0 && !j.runsCommands())
	if len(c.Entrypoint) > 0 {
		s.set("program", words(slices.Concat(c.Entrypoint, j.Commands)...))
	} else {
		s.set("program", "")
	}

	var inside source
	inside.WriteString(script("setting", "inside") + j.setting())
	inside.flag("nested", c.Docker)
	inside.flag("has_ledger", j.mayPlaceOnHost())
	s.set("inside", inside.String())

	s.line("with_options() {")
	for _, mount := range c.Mounts {
		s.line(mount.option())
	}
	s.line("docker create " + words(j.createOptions()...) + ` "$@"` + "\n}")
	s.function("with_variables", "create_container "+words(j.publicVariables()...)+` "$@"`)
}

func (j Job) runsCommands() bool {
	return len(j.Container.Entrypoint) == 0 && (len(j.Commands) > 0 || j.KeepAlive)
}

func (c *Container) privileged() bool { return c.Privileged || c.Docker }

// needsShell completes "the image has no /bin/sh, which …", and is empty if the job can do without.
func (j Job) needsShell() string {
	switch {
	case j.runsCommands():
		return "commands need: set an entrypoint, or use another image"
	case j.Repo != nil || len(j.Archives) > 0:
		return "files and repos need"
	case j.Checkpoint != "":
		return "a checkpoint needs"
	case j.Python != "" || j.Container.Docker:
		return "python and docker need"
	case strings.HasPrefix(j.WorkingDir, "~"):
		return "a working_dir under ~ needs"
	case !j.Container.EnvIsPublic:
		return "is needed to keep secrets out of `docker inspect`"
	}
	return ""
}

// publicVariables are options for an image without a shell.
func (j Job) publicVariables() []string {
	if j.needsShell() != "" {
		return nil
	}
	var options []string
	env := j.variables()
	for _, name := range slices.Sorted(maps.Keys(env)) {
		options = append(options, "-e", name+"="+env[name])
	}
	return options
}

func (j Job) createOptions() []string {
	c := j.Container
	options := []string{"--no-healthcheck"}
	add := func(wanted bool, more ...string) {
		if wanted {
			options = append(options, more...)
		}
	}
	add(c.User != "", "--user", c.User)
	add(path.IsAbs(j.WorkingDir), "--workdir", j.WorkingDir)
	add(c.privileged(), "--privileged")
	add(c.Docker, "-v", "/var/lib/docker") // overlay file systems do not nest
	add(c.ShmBytes > 0, "--shm-size", strconv.FormatInt(c.ShmBytes, 10))
	add(c.CPUs > 0, "--cpus", strconv.FormatFloat(c.CPUs, 'f', 3, 64))
	add(c.MemoryBytes > 0, "--memory", strconv.FormatInt(c.MemoryBytes, 10), "--memory-swap", strconv.FormatInt(c.MemoryBytes, 10))

	nvidia := j.nvidiaIDs(func(gpu GPU) string { return gpu.ID })
	add(nvidia != "", "--gpus", csvField("device="+nvidia))
	// NVIDIA's hook reads these before the job's variables are set.
	for _, name := range slices.Sorted(maps.Keys(j.Env)) {
		add(nvidia != "" && (name == "NVIDIA_DISABLE_REQUIRE" || strings.HasPrefix(name, "NVIDIA_REQUIRE_")), "-e", name+"="+j.Env[name])
	}
	// CUDA images ask for every GPU, and get them where NVIDIA's runtime is the default.
	add(nvidia == "", "-e", "NVIDIA_VISIBLE_DEVICES=void")
	return options
}

// nvidiaIDs lists the job's NVIDIA GPUs, with commas between them.
func (j Job) nvidiaIDs(id func(GPU) string) string {
	var ids []string
	for _, gpu := range j.GPUs {
		if gpu.Vendor == NVIDIA {
			ids = append(ids, id(gpu))
		}
	}
	return strings.Join(slices.Compact(ids), ",")
}

// describeNVIDIA adds to the spec what scripts/nvidia.sh needs.
func (j Job) describeNVIDIA(s *source) {
	devices := j.nvidiaIDs(func(gpu GPU) string { return cmp.Or(gpu.Parent, gpu.ID) })
	s.line("gpu_nodes='' capabilities=''")
	if devices == "" {
		s.function("prepare_gpus")
		return
	}
	s.WriteString(script("nvidia"))
	s.set("capabilities", j.Env["NVIDIA_DRIVER_CAPABILITIES"])
	s.function("prepare_gpus", words("prepare_nvidia", devices))
}

func amdNodes(gpus []GPU) string {
	if len(gpus) == 0 || gpus[0].Vendor != AMD {
		return ""
	}
	nodes := "/dev/kfd"
	for _, gpu := range gpus {
		nodes += " " + gpu.RenderNode
	}
	return nodes
}

func (j Job) fixedPorts() string {
	var ports []string
	for _, port := range slices.Compact(slices.Sorted(slices.Values(j.Ports))) {
		if port != AnyPort {
			ports = append(ports, strconv.Itoa(port))
		}
	}
	return strings.Join(ports, " ")
}

// option is shell text that puts the mount before the other arguments.
func (m Mount) option() string {
	// -v has the daemon create a missing folder, where the login may not, but cannot take a colon.
	if !strings.Contains(m.HostPath+m.Path, ":") {
		return "set -- " + words("-v", m.HostPath+":"+m.Path) + ` "$@"`
	}
	return "[ -e " + quote(m.HostPath) + " ] || mkdir -p " + quote(m.HostPath) + "; set -- " +
		words("--mount", "type=bind,"+csvField("source="+m.HostPath)+","+csvField("target="+m.Path)) + ` "$@"`
}

func csvField(text string) string { return `"` + strings.ReplaceAll(text, `"`, `""`) + `"` }

func hasMovingTag(image string) bool {
	name := path.Base(image)
	return !strings.Contains(name, "@") && (!strings.Contains(name, ":") || strings.HasSuffix(name, ":latest"))
}

// registryConfig is a Docker config.json that signs in to the image's registry and no other.
func (c *Container) registryConfig() string {
	if c.RegistryAuth == nil {
		return ""
	}
	registry, _, hasPath := strings.Cut(c.Image, "/")
	named := hasPath && (strings.ContainsAny(registry, ".:") || registry == "localhost")
	if !named || registry == "docker.io" || registry == "index.docker.io" {
		registry = "https://index.docker.io/v1/"
	}
	auth := base64.StdEncoding.EncodeToString([]byte(c.RegistryAuth.Username + ":" + c.RegistryAuth.Password))
	config, _ := json.Marshal(map[string]map[string]map[string]string{"auths": {registry: {"auth": auth}}}) // strings always encode
	return string(config)
}
