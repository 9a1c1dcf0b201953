package settings

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/berth-run/berth/internal/cloud"
	"github.com/berth-run/berth/internal/quantity"
	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

// FileName is the name of the server's configuration in the data folder.
const FileName = "server.yml"

var projectName = regexp.MustCompile(`^[a-z][a-z0-9-]{1,40}$`)

// File is the content of server.yml.
type File struct {
	// Backends has an entry, perhaps empty, for each project that is listed.
	Backends map[string][]cloud.Config
	Hooks    []wire.Hook
	// Notifications has those of all projects.
	Notifications []store.Notification
}

// LoadFile reads the data folder's server.yml, and reports every mistake with its line. It may be missing.
func LoadFile(dataDir string) (File, error) {
	path := filepath.Join(dataDir, FileName)
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return File{}, err
	}
	return parseFile(path, text)
}

func parseFile(path string, text []byte) (File, error) {
	file, d := File{Backends: map[string][]cloud.Config{}}, &document{path: path}
	top := d.fields(d.parse(text), "projects", "hooks")
	for _, node := range d.list(top["projects"]) {
		file.addProject(d, node)
	}
	for _, node := range d.list(top["hooks"]) {
		file.Hooks = append(file.Hooks, readHook(d, node))
	}
	if len(d.errs) > 0 {
		return File{}, errors.Join(d.errs...)
	}
	return file, nil
}

func (f *File) addProject(d *document, node *yaml.Node) {
	fields := d.fields(node, "name", "backends", "notifications")
	name := d.required(node, fields, "name")
	if name != "" && !projectName.MatchString(name) {
		d.failf(fields["name"], "a project's name is 2 to 41 lower-case letters, digits and dashes, starting with a letter")
	}
	if _, twice := f.Backends[name]; twice {
		d.failf(node, "project %q is listed twice", name)
	}
	var backends []cloud.Config
	for _, entry := range d.list(fields["backends"]) {
		config, ok := readBackend(d, entry)
		if ok && slices.ContainsFunc(backends, func(c cloud.Config) bool { return c.BackendName() == config.BackendName() }) {
			d.failf(entry, "backend %s is listed twice", config.BackendName())
		}
		backends = append(backends, config)
	}
	f.Backends[name] = backends
	f.Notifications = append(f.Notifications, readNotifications(d, name, fields["notifications"])...)
}

// readBackend decodes one key at a time, so that a mistake is reported on its own line.
func readBackend(d *document, node *yaml.Node) (config cloud.Config, ok bool) {
	before := len(d.errs)
	for _, pair := range d.pairs(node) {
		var value any
		if err := pair.value.Decode(&value); err != nil {
			d.failf(pair.key, "%s: %s", pair.key.Value, strings.Join(strings.Fields(err.Error()), " "))
			continue
		}
		text, err := json.Marshal(map[string]any{pair.key.Value: value})
		if err == nil {
			err = json.Unmarshal(text, &config)
		}
		if err != nil {
			d.failf(pair.key, "%v", err)
		}
	}
	if len(d.errs) > before {
		return config, false
	}
	if config.TaskQueue == wire.TaskQueue {
		d.failf(node, "task queue %q is Berth's own; give the backend's worker another", wire.TaskQueue)
	}
	if err := config.Validate(); err != nil {
		for line := range strings.SplitSeq(err.Error(), "\n") {
			d.failf(node, "%s", line)
		}
	}
	return config, len(d.errs) == before
}

func readHook(d *document, node *yaml.Node) wire.Hook {
	fields := d.fields(node, "point", "activity", "task_queue", "timeout", "on_failure", "projects")
	hook := wire.Hook{
		Activity:  d.required(node, fields, "activity"),
		TaskQueue: d.required(node, fields, "task_queue"),
		Timeout:   spec.Duration(wire.DefaultHookTimeout),
		OnFailure: wire.Block,
	}
	if d.required(node, fields, "point") != "" {
		hook.Point = choice(d, fields["point"], wire.Admit, wire.BeforeStart, wire.AfterFinish)
	}
	if hook.TaskQueue == wire.TaskQueue {
		d.failf(fields["task_queue"], "task queue %q is Berth's own; give the hook's worker another", wire.TaskQueue)
	}
	if value := fields["on_failure"]; value != nil {
		hook.OnFailure = choice(d, value, wire.Block, wire.Ignore)
	}
	if value := fields["timeout"]; value != nil {
		timeout, ok := quantity.Duration(value.Value, time.Second)
		if !ok {
			d.failf(value, "timeout must be a duration of at least a second, such as 30s or 5m")
		}
		hook.Timeout = spec.Duration(timeout)
	}
	for _, project := range d.list(fields["projects"]) {
		hook.Projects = append(hook.Projects, d.text(project))
	}
	return hook
}

// choice reads one of a few words, in any letter case and with - for _.
func choice[T ~string](d *document, node *yaml.Node, words ...T) T {
	word := T(strings.ReplaceAll(strings.ToLower(node.Value), "-", "_"))
	if !slices.Contains(words, word) {
		d.failf(node, "%q is not one of %s", node.Value, strings.ReplaceAll(strings.Trim(fmt.Sprint(words), "[]"), " ", ", "))
	}
	return word
}
