package spec

import "errors"

// Override sets one key from text, as a flag or a form field does, with the grammar of the file.
//
// Path is a key such as name, resources.gpu, retry or retry.duration. Overrides of a list (backends,
// fleets, commands, repos) add up and replace the file's list; those of env ("K=V" or "K"), tags ("K=V")
// and ports are merged into the file's. repos.branch and repos.hash apply to the repo. An empty Value
// removes the key.
type Override struct {
	Path  string
	Value string
}

// Profile holds defaults for a run's scheduling keys. The zero Profile has none.
type Profile struct{}

// LoadProfile reads a profiles.yml and returns the named profile, or the default one, if any, for
// an empty name. The error is a Problems.
func LoadProfile(file string, data []byte, name string) (Profile, error) {
	return Profile{}, errors.ErrUnsupported
}

// Parse reads a configuration in YAML or JSON and returns it with any warnings. The error is a
// Problems. The file's name is only used in problems, and data may be empty if overrides say enough.
func Parse(file string, data []byte, overrides ...Override) (Config, []Problem, error) {
	return Profile{}.Parse(file, data, overrides...)
}

// Parse is the package's Parse, with the profile's values for the keys that a run leaves unset.
func (p Profile) Parse(file string, data []byte, overrides ...Override) (Config, []Problem, error) {
	return Config{}, nil, errors.ErrUnsupported
}

// YAML writes the configuration in the short forms that people use. Parse reads it back unchanged.
func (c Config) YAML() ([]byte, error) { return nil, errors.ErrUnsupported }
