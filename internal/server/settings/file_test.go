package settings

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/cloud"
	"github.com/berth-run/berth/internal/wire"
	"github.com/berth-run/berth/spec"
)

func TestAFullFile(t *testing.T) {
	file, err := parseFile("server.yml", []byte(`
projects:
  - name: main
    backends:
      - &vast
        type: vastai
        creds: {type: api_key, api_key: KEY}
        endpoint: http://127.0.0.1:9001
  - name: research
    backends: [*vast]
  - name: teaching
    backends:
hooks:
  - {point: admit, activity: CheckBudget, task_queue: hooks}
  - {point: After-Finish, activity: Notify, task_queue: hooks, timeout: 90, on_failure: ignore, projects: [research]}
`))
	require.NoError(t, err)
	vast := []cloud.Config{{Type: cloud.VastAI, Creds: cloud.Creds{Type: cloud.APIKey, APIKey: "KEY"}, Endpoint: "http://127.0.0.1:9001"}}
	require.Equal(t, File{
		Backends: map[string][]cloud.Config{"main": vast, "research": vast, "teaching": nil},
		Hooks: []wire.Hook{
			{Point: wire.Admit, Activity: "CheckBudget", TaskQueue: "hooks", Timeout: spec.Duration(30 * time.Second), OnFailure: wire.Block},
			{Point: wire.AfterFinish, Activity: "Notify", TaskQueue: "hooks", Timeout: spec.Duration(90 * time.Second), OnFailure: wire.Ignore, Projects: []string{"research"}},
		},
	}, file)
}

func TestDurationsReadTheSameEverywhere(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"1d": 24 * time.Hour, "1.5 Hours": 90 * time.Minute, "2w": 14 * 24 * time.Hour, "1m30s": 90 * time.Second,
		"0s": 0, "-5s": 0, "5 parsecs": 0, "36501d": 0,
	} {
		backends, backendErr := parseFile("server.yml", []byte("projects: [{name: main, backends: [{type: custom, task_queue: q, timeout: "+text+"}]}]"))
		hooks, hookErr := parseFile("server.yml", []byte("hooks: [{point: admit, activity: A, task_queue: q, timeout: "+text+"}]"))
		config, _, configErr := spec.Parse("", []byte("type: task\ncommands: [ls]\nmax_duration: "+text))
		var flag duration
		for i, err := range []error{backendErr, hookErr, configErr, flag.Set(text)} {
			require.Equal(t, want == 0, err != nil, "%s in place %d: %v", text, i, err)
		}
		if want != 0 {
			require.Equal(t, []time.Duration{want, want, want, want}, []time.Duration{
				backends.Backends["main"][0].TimeoutOrDefault(), hooks.Hooks[0].Timeout.Std(), config.Run.MaxDuration.Std(), time.Duration(flag),
			}, text)
		}
	}
}

func TestAMissingOrEmptyFileIsFine(t *testing.T) {
	file, err := LoadFile(t.TempDir())
	require.NoError(t, err)
	require.Empty(t, file.Backends)
	for _, text := range []string{"", "# nothing yet\n", "---\n", "projects:\n"} {
		_, err := parseFile("server.yml", []byte(text))
		require.NoError(t, err, text)
	}
}

func TestMistakesInTheFileHaveTheirLine(t *testing.T) {
	const backend = "projects:\n- name: main\n  backends:\n  - type: lambda\n"
	const creds = "    creds: {api_key: hunter2}\n"
	const hook = "hooks:\n- activity: A\n  task_queue: q\n"
	for text, want := range map[string]string{
		"project: []":                                  `server.yml:1:1: unknown key "project"; did you mean projects?`,
		"encryption: {}":                               `server.yml:1:1: unknown key "encryption"; the keys here are projects, hooks`,
		"hooks: []\nhooks: []":                         "server.yml:2:1: hooks is given twice",
		"hooks: []\n---\nprojects: []":                 "server.yml:2:1: a second document starts here",
		"projects: [":                                  "server.yml:2:1: did not find expected node content",
		"projects: {name: main}":                       "server.yml:1:11: expected a list",
		"projects: [main]":                             "server.yml:1:12: expected keys and values",
		"projects:\n-\n":                               "this entry is empty",
		"projects:\n- backends: []":                    "server.yml:2:3: name is required",
		"projects:\n- name: My/Team":                   "server.yml:2:9: a project's name is",
		"projects:\n- name: ab\n- name: ab":            `server.yml:3:3: project "ab" is listed twice`,
		backend:                                        "server.yml:4:5: backend lambda: creds must be",
		backend + creds + "    region: [a]":            `server.yml:6:5: backend: unknown key "region"`,
		backend + "    creds: hunter2":                 "server.yml:5:5: backend: creds must be a map",
		backend + "    creds: &loop {a: *loop}":        "server.yml:5:5: creds:",
		backend + creds + "  - type: lambda\n" + creds: "server.yml:6:5: backend lambda is listed twice",
		hook:                                     "server.yml:2:3: point is required",
		hook + "  point: start":                  `server.yml:4:10: "start" is not one of admit, before_start, after_finish`,
		hook + "  point: admit\n  timeout: soon": "server.yml:5:12: timeout must be a duration",
		hook + "  point: admit\n  on_failure: x": `server.yml:5:15: "x" is not one of block, ignore`,
		"hooks:\n- {point: admit, activity: A, task_queue: berth}": "is Berth's own",
	} {
		_, err := parseFile("server.yml", []byte(text))
		require.ErrorContains(t, err, want, text)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func FuzzParseFile(f *testing.F) {
	f.Add("projects:\n- name: main\n  backends: [{type: aws, creds: {type: default}}]\nhooks: [&a {point: admit, projects: [*a]}]")
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := parseFile("server.yml", []byte(text)); err != nil {
			require.Contains(t, err.Error(), "server.yml:")
		}
	})
}
