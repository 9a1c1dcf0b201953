package client

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

func TestLocate(t *testing.T) {
	home := t.TempDir()
	require.NoError(t, UpdateConfig(filepath.Join(home, ".berth", ConfigFile), func(c *Config) error {
		c.Put(Entry{Name: "main", URL: "http://127.0.0.1:7070", Token: "local"})
		c.Put(Entry{Name: "team", URL: "https://team.example", Token: "remote", Default: true})
		return nil
	}))
	for name, c := range map[string]struct {
		flag    string
		env     map[string]string
		want    Entry
		refusal string
	}{
		"the default": {want: Entry{Name: "team", URL: "https://team.example", Token: "remote"}},
		"the flag outranks the variable": {
			flag: "main", env: map[string]string{"BERTH_PROJECT": "team"}, want: Entry{Name: "main", URL: "http://127.0.0.1:7070", Token: "local"}},
		"an unlisted project is on the default's server": {
			flag: "other", want: Entry{Name: "other", URL: "https://team.example", Token: "remote"}},
		"a URL picks its own token": {
			env: map[string]string{"BERTH_URL": "http://localhost:7070/"}, want: Entry{Name: "main", URL: "http://localhost:7070", Token: "local"}},
		"variables need no file": {
			env:  map[string]string{"HOME": "", "BERTH_URL": "https://x.example", "BERTH_TOKEN": "t\n"},
			want: Entry{Name: "main", URL: "https://x.example", Token: "t"}},
		"a saved token goes to no other server": {env: map[string]string{"BERTH_URL": "https://x.example"}, refusal: "set BERTH_TOKEN"},
		"a URL needs a scheme":                  {env: map[string]string{"BERTH_URL": "x.example:7070"}, refusal: "write it like http://"},
		"nothing is configured":                 {env: map[string]string{"BERTH_DATA_DIR": t.TempDir()}, refusal: "berth project add"},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := Locate(c.flag, func(key string) string {
				if value, ok := c.env[key]; ok || key != "HOME" {
					return value
				}
				return home
			})
			if c.refusal != "" {
				require.ErrorContains(t, err, c.refusal)
				return
			}
			require.NoError(t, err)
			require.Equal(t, c.want, got)
		})
	}
}

func TestConcurrentUpdatesLoseNothingAndStayPrivate(t *testing.T) {
	path := filepath.Join(t.TempDir(), ConfigFile)
	var writers errgroup.Group
	for i := range 8 {
		writers.Go(func() error {
			return UpdateConfig(path, func(c *Config) error { c.Put(Entry{Name: fmt.Sprint("project-", i)}); return nil })
		})
	}
	require.NoError(t, writers.Wait())
	config, err := LoadConfig(path)
	require.NoError(t, err)
	require.Len(t, config.Projects, 8)
	info, err := os.Stat(path)
	require.NoError(t, err)
	require.EqualValues(t, 0o600, info.Mode().Perm())
}

func TestABrokenConfigIsNotOverwritten(t *testing.T) {
	path := filepath.Join(t.TempDir(), ConfigFile)
	require.NoError(t, os.WriteFile(path, []byte("projects: ["), 0o600))
	require.ErrorContains(t, UpdateConfig(path, func(*Config) error { return nil }), path)
	kept, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, "projects: [", string(kept))
}
