package spec

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Each of these is two or three lines of a valid configuration, to which a test adds keys.
const (
	task    = "type: task\ncommands: [ls]\n"
	service = "type: service\nimage: app\nport: 80\n"
	dev     = "type: dev-environment\n"
	cloud   = "type: fleet\nnodes: 1\n"
	ssh     = "type: fleet\nssh_config:\n  user: u\n  identity_file: key\n"
)

func mustParse(t *testing.T, text string, overrides ...Override) Config {
	t.Helper()
	config, _, err := Parse("f.yml", []byte(text), overrides...)
	require.NoError(t, err)
	requireRoundTrips(t, config)
	return config
}

func problemsOf(t *testing.T, text string, overrides ...Override) Problems {
	t.Helper()
	_, _, err := Parse("f.yml", []byte(text), overrides...)
	var problems Problems
	require.ErrorAs(t, err, &problems)
	return problems
}

// requireRoundTrips checks the three ways in which a configuration is written and read again.
func requireRoundTrips(t *testing.T, config Config) {
	t.Helper()
	canonical, err := json.Marshal(config)
	require.NoError(t, err)
	var loaded Config
	require.NoError(t, json.Unmarshal(canonical, &loaded))
	require.Equal(t, config, loaded, "json.Unmarshal of %s", canonical)

	friendly, err := config.YAML()
	require.NoError(t, err)
	for _, text := range [][]byte{canonical, friendly} {
		again, _, err := Parse("again", text)
		require.NoError(t, err, "Parse of %s", text)
		require.Equal(t, config, again, "Parse of %s", text)
	}
}

// canonicalKey returns one key of the canonical form, or null.
func canonicalKey(t *testing.T, config Config, path string) string {
	t.Helper()
	value, err := json.Marshal(config)
	require.NoError(t, err)
	for key := range strings.SplitSeq(path, ".") {
		var keys map[string]json.RawMessage
		require.NoError(t, json.Unmarshal(value, &keys))
		if value = keys[key]; value == nil {
			return "null"
		}
	}
	return string(value)
}

// samples returns the examples, and the files that use every key between them.
func samples(t testing.TB) map[string][]byte {
	t.Helper()
	all := map[string][]byte{}
	for _, pattern := range []string{"../examples/*.yml", "testdata/*.yml"} {
		paths, err := filepath.Glob(pattern)
		require.NoError(t, err)
		require.NotEmpty(t, paths)
		for _, path := range paths {
			all[path], err = os.ReadFile(path)
			require.NoError(t, err)
		}
	}
	return all
}

func TestSamplesAreValidWithoutWarnings(t *testing.T) {
	for path, data := range samples(t) {
		t.Run(path, func(t *testing.T) {
			config, warnings, err := Parse(path, data)
			require.NoError(t, err)
			require.Empty(t, warnings)
			requireRoundTrips(t, config)
		})
	}
}

func TestCanonicalFormLeavesUnsetKeysOut(t *testing.T) {
	canonical, err := json.Marshal(mustParse(t, task+"name:\nresources: {}\nenv: []\nretry:\nmax_duration: true\n"))
	require.NoError(t, err)
	require.JSONEq(t, `{"type": "task", "commands": ["ls"]}`, string(canonical))
}

func TestCanonicalFormNeedNotEscapeShellOperators(t *testing.T) {
	canonical, err := mustParse(t, dev+"init: a && b > c").MarshalJSON()
	require.NoError(t, err)
	require.Contains(t, string(canonical), `"a && b > c"`)
}

type spellings struct {
	want  string
	typed []string
}

// requireSpellings checks that each value typed for a key has the wanted canonical form.
func requireSpellings(t *testing.T, base, path string, cases ...spellings) {
	t.Helper()
	for _, c := range cases {
		for _, typed := range c.typed {
			t.Run(path+"="+typed, func(t *testing.T) {
				text := base + strings.Replace(path, ".", ":\n  ", 1) + ": " + typed + "\n"
				require.JSONEq(t, c.want, canonicalKey(t, mustParse(t, text), path))
			})
		}
	}
}

func reads(want string, typed ...string) spellings { return spellings{want, typed} }

func TestResources(t *testing.T) {
	requireSpellings(t, task, "resources.memory",
		reads(`{"min":24,"max":24}`, "24", "24GB", "24 GiB", "24G", "24gb", "24Gi", "24.0", "24576MB", "024", "{min: 24, max: 24GB}"),
		reads(`{"min":0.5,"max":1536}`, "512MB..1.5TB", "0.5 .. 1536", ".5..1.5t"),
		reads(`{"min":8}`, "8GB..", "{min: 8, max: null}"),
		reads(`{"max":8}`, "..8GB"))
	requireSpellings(t, task, "resources.disk", reads(`{"size":{"min":100}}`, "100GB..", "{size: 100..}", "{min: 100}"))
	requireSpellings(t, task, "resources.cpu",
		reads(`{"count":{"min":8,"max":8}}`, "8", `"8"`, "8.0", "{count: 8}", "{min: 8, max: 8}"),
		reads(`{"arch":"arm","count":{"min":4}}`, "arm:4..", "4..:ARM", "aarch64:4..", "{arch: arm64, count: 4..}"),
		reads(`{"arch":"x86"}`, "x86", "x86_64"))
	requireSpellings(t, task, "resources.gpu",
		reads(`{"count":{"min":0,"max":0}}`, "0"),
		reads(`{"count":{"min":1}}`, "{}", "1.."),
		reads(`{"count":{"max":2}}`, "..2"),
		reads(`{"name":["H100"],"count":{"min":1}}`, "H100", "h100", "NVIDIA H100", "{name: h100}", "{name: [H100, h100]}"),
		reads(`{"name":["RTX4090"],"count":{"min":1}}`, "RTX4090", "rtx 4090"),
		reads(`{"name":["V2-8"],"count":{"min":1}}`, "v2-8", "tpu-v2-8"),
		reads(`{"memory":{"min":24,"max":24},"count":{"min":1}}`, "24GB", "24 GiB", "24G", "{memory: 24}"),
		reads(`{"vendor":"nvidia","memory":{"min":24},"count":{"min":1}}`, "nvidia:24GB..", "24GB..:NVIDIA"),
		reads(`{"vendor":"tenstorrent","count":{"min":1}}`, "tt"),
		reads(`{"name":["A100","H100"],"memory":{"min":80,"max":80},"count":{"min":2,"max":8}}`,
			"A100,H100:80GB:2..8", "2..8:80GB:a100, h100", `"A100,H100 : 80 GB : 2..8"`))
}

func TestDurations(t *testing.T) {
	requireSpellings(t, task, "max_duration",
		reads(`5400`, "5400", "90m", "1h30m", "1h 30m", "1.5h", "1.5H", "90 minutes", `"5400"`),
		reads(`694800`, "1w1d1h"),
		reads(`1.5`, "1500ms", "1.5"),
		reads(`"off"`, "off", "OFF", "false", `"off"`, "-1"),
		reads(`null`, "true", "~"))
	requireSpellings(t, task, "stop_duration", reads(`0`, "0", "0s"))
	requireSpellings(t, task, "rent_after", reads(`0`, "off"), reads(`1800`, "30m"))
}

func TestRetrySpellings(t *testing.T) {
	const all = `["no-capacity","interruption","error"]`
	retry := func(events, duration string) string {
		return fmt.Sprintf(`{"on_events":%s,"duration":%s}`, events, duration)
	}
	requireSpellings(t, task, "retry",
		reads(`null`, "", "false", "never", "Never", "no", "off"),
		reads(retry(all, "3600"), "true", "True", "yes", "{}", "{duration: true}", "{on_events: [error, no_capacity, Interruption, error]}"),
		reads(retry(all, `"off"`), "always", "ALWAYS", "{duration: off}"),
		reads(retry(`["no-capacity","interruption"]`, "3600"), "no-capacity", "no_capacity"),
		reads(retry(`["no-capacity"]`, "3600"), "{on_events: no-capacity}", "{on: no-capacity}"),
		reads(retry(`["error"]`, "5"), "{on_events: [error], duration: 5s}", "{on: error, duration: 5}", "{true: [error], duration: 5}"),
		reads(`{"on_events":["error"],"duration":3600,"max_attempts":2}`, "{on: error, max_attempts: 2}"))

	for typed, want := range map[string]struct{ canonical, fix string }{
		"{retry: true}":                       {retry(all, "3600"), "write retry: true"},
		"{retry: always}":                     {retry(all, `"off"`), "write retry: always"},
		"{retry: never, duration: 2h}":        {"null", "write retry: false"},
		"{}":                                  {"null", "write retry: false"},
		"{duration: 2h}":                      {retry(all, "7200"), "duration: 2h}"},
		"{duration: 2h, retry: always}":       {retry(all, "7200"), "duration: 2h}"},
		"{retry: no-capacity, duration: 30m}": {retry(`["no-capacity","interruption"]`, "1800"), "write retry: {on_events: [no-capacity, interruption], duration: 30m}"},
		"{retry: true}\nretry: false":         {"null", "remove it"},
	} {
		config, warnings, err := Parse("f.yml", []byte(task+"retry_policy: "+typed))
		require.NoError(t, err, typed)
		require.JSONEq(t, want.canonical, canonicalKey(t, config, "retry"), typed)
		require.Len(t, warnings, 1, typed)
		require.Contains(t, warnings[0].Fix, want.fix, typed)
	}
}

func TestValuesAsPeopleTypeThem(t *testing.T) {
	requireSpellings(t, task, "python", reads(`"3.10"`, "3.10", `"3.10"`, "3.1"), reads(`"3.9"`, "3.9"))
	requireSpellings(t, task, "env",
		reads(`{"A":"3.10","B":"off","C":"010","D":"1e3","E":"pa$$word","F":"80:22"}`,
			"{A: 3.10, B: off, C: 010, D: 1e3, E: pa$$word, F: 80:22}", "[A=3.10, B=off, C=010, D=1e3, E=pa$$word, F=80:22]"),
		reads(`{"A":null,"B":"","C":" x=y "}`, `[A, B=, "C= x=y "]`, `{A: null, B: "", C: " x=y "}`))
	requireSpellings(t, task, "ports",
		reads(`[{"local_port":80,"container_port":22}]`, "[80:22]", "80:22"),
		reads(`[{"local_port":10022,"container_port":10022},{"container_port":1}]`, `[10022, "*:1"]`))
	requireSpellings(t, task, "spot_policy", reads(`"on-demand"`, "On_Demand", "ondemand", "on demand"))
	requireSpellings(t, task, "max_price", reads(`2.5`, "2.50", "$2.50"))
	requireSpellings(t, task, "min_reliability", reads(`0.999`, "0.999", "99.9%"))
	requireSpellings(t, task, "backends", reads(`["aws","vastai"]`, "[AWS, Vast.ai]", "aws, vastai"), reads(`["my-cloud"]`, "my-cloud"))
	requireSpellings(t, task, "files",
		reads(`[{"local_path":"~/.netrc","path":"~/.netrc"}]`, "[~/.netrc]"),
		reads(`[{"local_path":".","path":"src"}]`, "[.:src]"),
		reads(`[{"local_path":"C:\\data","path":"/data"}]`, `['C:\data:/data']`))
	requireSpellings(t, task, "repos",
		reads(`[{"local_path":"..","path":"/repo"}]`, "[..:/repo]"),
		reads(`[{"url":"https://example.com:8443/team/repo"}]`, "[https://example.com:8443/team/repo]"),
		reads(`[{"url":"https://u:p@example.com/repo","path":"~/r"}]`, "[https://u:p@example.com/repo:~/r]"),
		reads(`[{"url":"git@example.com:team/repo.git","path":"src"}]`, "[git@example.com:team/repo.git:src]"))
	requireSpellings(t, "type: service\nimage: app\n", "port", reads(`8000`, "8000", "80:8000", "{container_port: 8000}"))
	requireSpellings(t, service, "replicas", reads(`{"min":2,"max":2}`, "2", "2..2"))
	requireSpellings(t, service, "model", reads(`{"name":"m"}`, "m", "{type: chat, name: m, format: OpenAI}"))
	requireSpellings(t, service, "gateway", reads(`null`, "false"))
	requireSpellings(t, "type: fleet\n", "nodes",
		reads(`{"min":2,"max":2}`, "2", "{min: 2, target: 2, max: 2}"),
		reads(`{"min":0}`, "..", "0..", "{}"),
		reads(`{"min":0,"max":0}`, "0"),
		reads(`{"min":0,"target":2,"max":4}`, "{target: 2, max: 4}"))
	requireSpellings(t, cloud, "blocks", reads(`"auto"`, "Auto"), reads(`4`, "4"))
	requireSpellings(t, "", "type", reads(`"dev-environment"`, "Dev_Environment"))
}

func TestAnchorsAndMerges(t *testing.T) {
	run := mustParse(t, `type: task
groups:
  - &first {name: a, nodes: 2, commands: [ls]}
  - <<: *first
    name: b
`).Run
	require.Equal(t, Group{Name: "b", Nodes: 2, Commands: []string{"ls"}}, run.Groups[1])
}

func BenchmarkParseSmallJSON(b *testing.B) {
	data := []byte(`{"type":"task","name":"bench","commands":["true"],"resources":{"gpu":1},"retry":{"on_events":["no-capacity"],"duration":"1h"}}`)
	for b.Loop() {
		_, _, err := Parse("", data)
		require.NoError(b, err)
	}
}

func FuzzParse(f *testing.F) {
	for _, data := range samples(f) {
		f.Add(data)
	}
	f.Add([]byte(`{"type":"task","commands":["\ud83d\ude00"],"retry_policy":{"retry":true}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		config, _, err := Parse("f.yml", data)
		if err == nil {
			requireRoundTrips(t, config)
			config.Run = config.Redacted().Run
			requireRoundTrips(t, config)
			return
		}
		var problems Problems
		require.ErrorAs(t, err, &problems)
		require.Positive(t, problems[0].Line, "%v", problems[0])
		require.Positive(t, problems[0].Column, "%v", problems[0])
	})
}

// FuzzOverride spends its time in the grammars of values, which FuzzParse seldom gets past YAML to.
func FuzzOverride(f *testing.F) {
	paths := strings.Fields(`resources.gpu resources.cpu resources.memory resources.gpu.name max_duration retry env ports
		volumes files repos schedule tags commands entrypoint min_reliability min_cuda max_price instances fleets image`)
	for i, seed := range strings.Fields(`nvidia:A100,H100:80GB..:2 arm:4..8 512MB..1TB rtx4090 1h30m always A=${{secrets.a}} 80:22
		/a:/b a:~/b https://example.com/r:p @daily a=b ls sh 99% 12.4 $1.5 lab-0 main/lab ubuntu:24.04`) {
		f.Add(uint8(i), seed)
	}
	f.Fuzz(func(t *testing.T, which uint8, text string) {
		if config, _, err := Parse("", []byte(task), Override{paths[int(which)%len(paths)], text}); err == nil {
			requireRoundTrips(t, config)
		}
	})
}
