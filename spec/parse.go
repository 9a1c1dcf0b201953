package spec

import (
	"errors"

	"github.com/berth-run/berth/spec/internal/document"
)

// Parse reads a configuration in YAML or JSON and returns it with any warnings. The error is a
// Problems. The file's name is only used in problems, and data may be empty if overrides say enough.
func Parse(file string, data []byte, overrides ...Override) (Config, []Problem, error) {
	return Profile{}.Parse(file, data, overrides...)
}

// Parse is the package's Parse, with the profile's values for the keys that a run leaves unset.
func (p Profile) Parse(file string, data []byte, overrides ...Override) (Config, []Problem, error) {
	r := newReader()
	r.warnings = append(r.warnings, p.warnings...)
	var config Config
	if root, ok := r.open(file, data); ok {
		config = readConfig(root, p, overrides)
	}
	warnings, err := r.result()
	if err != nil {
		return Config{}, warnings, err
	}
	return config, warnings, nil
}

// open returns a document's top-level map, which is empty for an empty document.
func (r *reader) open(file string, data []byte) (value, bool) {
	n, err := document.Read(file, data)
	if err != nil {
		r.unreadable(file, err)
		return value{}, false
	}
	return r.root(n)
}

func (r *reader) unreadable(file string, err error) {
	failure := &document.Error{Position: document.Position{File: file}, Message: err.Error()}
	errors.As(err, &failure)
	value{&document.Node{Position: failure.Position}, r, ""}.fail(failure.Message, failure.Fix)
}

func (r *reader) root(n *document.Node) (value, bool) {
	root := value{n, r, ""}
	if n.Kind == document.Null {
		n.Kind = document.Map
	}
	if n.Kind != document.Map {
		root.fail("the file is not a map of keys and values", "write key: value lines, with a space after each colon")
		return value{}, false
	}
	return root, true
}

func readConfig(root value, profile Profile, overrides []Override) (config Config) {
	upgradeRetry(root)
	// Overrides may give the type, which decides whether the profile lies under the others.
	root.override(overrides, func(o Override) bool { return o.Path == "type" })
	t := readType(root)
	if t != TypeFleet && t != TypePolicy && t != TypePool && t != TypeVolume {
		profile.fill(root.Node)
	}
	root.override(overrides, func(o Override) bool { return o.Path != "type" })
	switch t {
	case "":
		return config
	case TypeFleet:
		config.Fleet = new(fleetObject.read(root))
	case TypePolicy:
		config.Policy = new(policyObject.read(root))
	case TypePool:
		config.Pool = new(poolObject.read(root))
	case TypeVolume:
		config.Volume = new(volumeObject.read(root))
	default:
		config.Run = new(runObject(t).read(root))
		checkScaling(root, config.Run)
		checkRateLimits(root, config.Run)
	}
	root.reader.checkReferences(config.Run)
	if config.Run != nil && config.Run.Sweep != nil && root.reader.failures == 0 {
		warnOfIdleParams(root, config.Run)
	}
	return config
}

// readType returns the type to read the other keys as, or nothing if there is no telling. It goes
// on with the likely type after a slip, so that the file's other errors are reported too.
func readType(root value) Type {
	stated := root.get("type")
	if !stated.stated() {
		for i, item := range root.Items {
			if item.Key != "type" && nearest(item.Key, []string{"type"}) != "" && nearest(item.Text, allTypes) != "" {
				root.item(i).key().fail("unknown key "+quote(item.Key), "did you mean type?")
				return ""
			}
		}
		root.require("type", "start with type: task, service, dev-environment, fleet, volume, policy or pool")
		return ""
	}
	switch stated.word() {
	case "gateway":
		stated.refuse("gateways", "start berthd with --service-domain DOMAIN and point *.DOMAIN at it; scaling and rate_limits need no gateway")
		return ""
	case "preset":
		stated.refuse("presets", "write the service out as type: service")
		return ""
	}
	t := namedType.read(stated)
	if t == "" {
		t = nearest(stated.Text, allTypes)
		put(root.Node, "type", writeText(t))
	}
	return t
}

// YAML writes the configuration in the short forms that people use. Parse reads it back unchanged.
func (c Config) YAML() ([]byte, error) {
	switch {
	case c.Run != nil:
		return runObject(c.Run.Type).write(*c.Run).YAML()
	case c.Fleet != nil:
		return fleetObject.write(*c.Fleet).YAML()
	case c.Policy != nil:
		return policyObject.write(*c.Policy).YAML()
	case c.Pool != nil:
		return poolObject.write(*c.Pool).YAML()
	case c.Volume != nil:
		return volumeObject.write(*c.Volume).YAML()
	}
	return nil, errors.New("the configuration is empty")
}
