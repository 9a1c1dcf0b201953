package client

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
	"go.yaml.in/yaml/v4"
)

// ConfigFile is the name of the client's settings in a data folder.
const ConfigFile = "client.yml"

// Config is the content of client.yml.
type Config struct {
	Projects []Entry `yaml:"projects"`
}

// Entry says how to reach one project.
type Entry struct {
	Name    string `yaml:"name"`
	URL     string `yaml:"url"`
	Token   string `yaml:"token"`
	Default bool   `yaml:"default,omitempty"`
}

// ConfigPath returns where client.yml is: in BERTH_DATA_DIR, as berthd writes it, or else in ~/.berth.
func ConfigPath(getenv func(string) string) (string, error) {
	if dir := getenv("BERTH_DATA_DIR"); dir != "" {
		return filepath.Join(dir, ConfigFile), nil
	}
	if home := getenv("HOME"); home != "" {
		return filepath.Join(home, ".berth", ConfigFile), nil
	}
	return "", errors.New("HOME is not set, so there is no client.yml; set BERTH_URL and BERTH_TOKEN instead")
}

// LoadConfig reads client.yml. A missing file is an empty Config.
func LoadConfig(path string) (Config, error) {
	var config Config
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return config, nil
	}
	if err != nil {
		return config, err
	}
	if err := yaml.Unmarshal(text, &config); err != nil {
		return Config{}, fmt.Errorf("%s cannot be read; mend it, or delete it and run `berth project add`: %w", path, err)
	}
	return config, nil
}

// UpdateConfig changes client.yml under a lock and replaces it whole, so that no writer loses another's entry.
func UpdateConfig(path string, change func(*Config) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	config, err := LoadConfig(path)
	if err != nil {
		return err
	}
	if err := change(&config); err != nil {
		return err
	}
	text, err := yaml.Marshal(config)
	if err != nil {
		return err
	}
	_ = os.Chmod(path, 0o600) // a file that exists keeps its mode, and this one holds tokens
	return renameio.WriteFile(path, text, 0o600, renameio.WithTempDir(filepath.Dir(path)))
}

// Put adds an entry, or replaces the one of that name. The first entry becomes the default.
func (c *Config) Put(entry Entry) {
	makeDefault := entry.Default || len(c.Projects) == 0
	if i := c.index(entry.Name); i >= 0 {
		entry.Default = c.Projects[i].Default
		c.Projects[i] = entry
	} else {
		c.Projects = append(c.Projects, entry)
	}
	if makeDefault {
		c.SetDefault(entry.Name)
	}
}

// Find returns the entry of that name.
func (c *Config) Find(name string) (Entry, bool) {
	if i := c.index(name); i >= 0 {
		return c.Projects[i], true
	}
	return Entry{}, false
}

// Remove forgets an entry, and reports whether there was one.
func (c *Config) Remove(name string) bool {
	i := c.index(name)
	if i >= 0 {
		c.Projects = slices.Delete(c.Projects, i, i+1)
	}
	return i >= 0
}

// SetDefault makes an entry the default, and reports whether there is one of that name.
func (c *Config) SetDefault(name string) bool {
	if c.index(name) < 0 {
		return false
	}
	for i := range c.Projects {
		c.Projects[i].Default = c.Projects[i].Name == name
	}
	return true
}

// Default returns the entry that is marked as the default, or else the first.
func (c *Config) Default() Entry {
	if len(c.Projects) == 0 {
		return Entry{}
	}
	return c.Projects[max(0, slices.IndexFunc(c.Projects, func(e Entry) bool { return e.Default }))]
}

func (c *Config) index(name string) int {
	return slices.IndexFunc(c.Projects, func(e Entry) bool { return e.Name == name })
}
