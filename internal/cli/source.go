package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/berth-run/berth/internal/api"
	"github.com/berth-run/berth/internal/client/sbatch"
	"github.com/berth-run/berth/spec"
)

// defaultFiles are tried in order when -f is not given, or names a folder.
var defaultFiles = []string{".berth.yml", ".berth.yaml", ".dstack.yml", ".dstack.yaml"}

// profileFiles are tried in each folder that may hold profiles.
var profileFiles = []string{".berth/profiles.yml", ".berth/profiles.yaml", ".dstack/profiles.yml", ".dstack/profiles.yaml"}

// source is the text of a configuration.
type source struct {
	name string
	dir  string // what its relative paths start from
	text []byte
}

func (a *app) readSource(ctx context.Context, file string) (source, error) {
	if file == "-" {
		text, err := await(ctx, func() ([]byte, error) { return readConfig(a.Stdin) })
		return source{name: "stdin", dir: ".", text: text}, err
	}
	if info, err := os.Stat(file); file == "" || err == nil && info.IsDir() {
		dir := file
		if file = firstExisting(dir, defaultFiles); file == "" {
			return source{}, fmt.Errorf("there is no %s or %s; name a configuration with -f FILE", filepath.Join(dir, defaultFiles[0]), defaultFiles[2])
		}
	}
	text, err := readConfigFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return source{}, fmt.Errorf("%s does not exist; check the path after -f", file)
	}
	return source{name: file, dir: filepath.Dir(file), text: text}, err
}

// locate moves the faults that the server has found from their places in the request to their lines in the file.
func (s source) locate(err error) error {
	if problem, ok := errors.AsType[*api.Problem](err); ok && len(problem.Errors) > 0 {
		return spec.Locate(s.name, s.text, spec.Problems(problem.Errors))
	}
	return err
}

func readConfigFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return readConfig(file)
}

// readConfig reads just enough of an oversized file for the parser to refuse it.
func readConfig(r io.Reader) ([]byte, error) { return io.ReadAll(io.LimitReader(r, spec.MaxSize+1)) }

func firstExisting(dir string, names []string) string {
	for _, name := range names {
		path := filepath.Join(dir, name)
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return ""
}

// loadProfile looks in the current folder, the configuration's and the home folder. The first file that has
// the named profile is used; with no name, the default of the first file there is.
func (a *app) loadProfile(configDir, name string) (spec.Profile, error) {
	var failure error
	for _, dir := range []string{".", configDir, a.getenv("HOME")} {
		path := firstExisting(dir, profileFiles)
		if path == "" {
			continue
		}
		text, err := readConfigFile(path)
		if err != nil {
			return spec.Profile{}, err
		}
		profile, err := spec.LoadProfile(path, text, name)
		if _, broken := spec.LoadProfile(path, text, ""); err == nil || broken != nil {
			return profile, err
		}
		if failure == nil {
			failure = err
		}
	}
	if failure == nil && name != "" {
		failure = fmt.Errorf("there is no profile %q, because there is no %s or %s", name, profileFiles[0], profileFiles[2])
	}
	return spec.Profile{}, failure
}

// parse reads a file's configurations and prints its warnings.
func (a *app) parse(src source, profile spec.Profile, overrides ...spec.Override) (configs []spec.Config, err error) {
	var warnings []spec.Problem
	if sbatch.IsScript(src.name, src.text) {
		configs = make([]spec.Config, 1)
		configs[0], warnings, err = sbatch.Parse(src.name, src.text, profile, overrides...)
	} else {
		configs, warnings, err = profile.ParseAll(src.name, src.text, overrides...)
	}
	for _, warning := range warnings {
		a.warn(warning.String())
	}
	a.fileWarnings = append(a.fileWarnings, warnings...)
	return configs, err
}
