package spec

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

func TestEveryErrorIsReportedWithItsPlaceAndFix(t *testing.T) {
	problems := problemsOf(t, "type: tsak\nname: My_Run\ncomands: [ls]\nresources:\n  gpu: 8..2\n")
	require.Equal(t, Problems{
		{"f.yml", 1, 7, "type", `"tsak" is not a type of configuration`, "did you mean task?"},
		{"f.yml", 2, 7, "name", `"My_Run" is not a valid name`, "use 2 to 41 lower-case letters, digits and dashes, starting with a letter, such as my-run"},
		{"f.yml", 3, 1, "comands", `unknown key "comands"`, "did you mean commands?"},
		{"f.yml", 5, 8, "resources.gpu", "the range 8..2 runs backwards", "write 2..8"},
	}, problems)
	require.Equal(t, `f.yml:3:1: comands: unknown key "comands"; did you mean commands?`, problems[2].String())
}

// requireOneProblem checks that each text has exactly one error, which has a fix and holds the wanted words.
func requireOneProblem(t *testing.T, cases map[string]string) {
	t.Helper()
	for text, want := range cases {
		t.Run(want, func(t *testing.T) {
			problems := problemsOf(t, text)
			require.Len(t, problems, 1, "%v", problems)
			require.Contains(t, problems[0].String(), want)
			require.NotEmpty(t, problems[0].Fix)
			require.Positive(t, problems[0].Line)
		})
	}
}

func TestSyntaxErrors(t *testing.T) {
	requireOneProblem(t, map[string]string{
		"":                                      "1:1: type: type is missing",
		"type:task\nname: aa":                   "space after the colon on the line before",
		"type:\u00a0task\nname: aa":             "no-break spaces",
		"```yaml\n" + task + "```":              "Markdown fence",
		"typ: task":                             "did you mean type?",
		"- a":                                   "not a map",
		task + "resources:\n\tgpu: 1":           "f.yml:4:1: this is not valid YAML",
		task + "env:\n\t- A":                    "indent with spaces",
		task + "name: \"open\nimage: x":         "f.yml:3:7:",
		task + "ports:\n  - *:80":               "starts with * or & in quotes",
		task + "name: aa\nname: bb":             `4:1: the key "name" is already on line 3`,
		`{"type": "task", "type": "fleet"}`:     `1:18: the key "type" is already`,
		"{\"type\": \"task\",\n \"image\": []}": "2:11: image: expected text, but found a list",
		task + "---\n" + task:                   "4:1: the file holds a second document",
		task + "# caf\xe9":                      "3:6: byte 0xE9 is not UTF-8",
		task + `shell: "\0"`:                    "NUL",
		dev + "init:\n  - echo a: b":            "3:5: init[0]: expected text, but found a map; put a value that holds ': '",
		dev + "init:\n  - ! grep -q x log":      "3:5: YAML reads a leading ! as a tag",
		task + "env:\n  - A=b: c":               "put the whole NAME=VALUE in quotes",
	})
}

func TestInvalidRuns(t *testing.T) {
	requireOneProblem(t, map[string]string{
		"type: task":                                   "commands is missing",
		"type: task\ncommands: []":                     "there is no command",
		"type: service\nimage: app":                    "port is missing",
		task + "gpu: 1":                                "put gpu under resources",
		task + "replicas: 2":                           "it belongs in a service",
		task + "maxDuration: 1h":                       "did you mean max_duration?",
		dev + "commands: [ls]":                         "go in init",
		dev + "entrypoint: sh":                         `unknown key "entrypoint"`,
		dev + "version: 1.2":                           "ide is missing",
		task + "priority: 101":                         "between 0 and 100",
		task + "priority: 1.5":                         "not a whole number",
		task + "nodes: 0":                              "between 1 and 256",
		task + "max_price: .nan":                       `".nan" is not a number`,
		task + "max_price: 1,5":                        `"1,5" is not a number`,
		task + "max_price: 0":                          `max_price: "0" is not between`,
		task + "min_reliability: 98":                   "or 98%",
		task + "min_cuda: 12.10":                       "one-digit minor",
		task + "max_duration: 1h30":                    `"1h30" is not a duration`,
		task + "max_duration: 0":                       "too short",
		task + "max_duration: 999999999999w":           "longer than 100 years",
		task + "retry: {duration: -5}":                 `"-5" is not a duration`,
		task + "retry: {on_events: []}":                "no event is listed",
		task + "retry: {on: eror}":                     "did you mean error?",
		task + "retry: error":                          "write {on_events: [error]}",
		task + "retry: {on: error, on_events: error}":  "on cannot be combined with on_events",
		task + "resources: {memory: ..}":               "has no bound",
		task + "resources: {memory: 24GX}":             `"24GX" is not a size`,
		task + "resources: {cpu: 2-8}":                 `write "2..8"`,
		task + "resources: {cpu: 1...2}":               "exactly two dots",
		task + "resources: {gpu: 'A100::2'}":           "empty part",
		task + "resources: {gpu: A100:80:2}":           "gives the count twice",
		task + "resources: {gpu: A100-80GB}":           `as "A100:80GB"`,
		task + "resources: {gpu: 8xH100}":              `as "H100:8"`,
		task + "image: a\npython: 3.12":                "python cannot be combined with image",
		task + "docker: true\nnvcc: true":              "nvcc cannot be combined with docker",
		task + "image: --privileged":                   "not an image's name",
		task + "python: 2.7":                           "3.9 to 3.14",
		task + "shell: zsh":                            "sh, bash or an absolute path",
		task + "working_dir: ~guest/src":               "another user's home",
		task + "working_dir: ~/../src":                 "has .. in it",
		task + "working_dir: src":                      "not an absolute path",
		task + "entrypoint: sh -c 'a":                  "close its quotes",
		task + "env: [A=1, A=2]":                       `env.A: "A" is set twice`,
		task + "env: [A-B=1]":                          "not a variable's name",
		task + "ports: [70000]":                        "between 1 and 65535",
		task + "ports: [80, 80:81]":                    `"80" is listed twice`,
		task + "volumes: [/a/../b:/c]":                 "has .. in it",
		task + "volumes: [/a:/b:ro]":                   "no options after it",
		task + "repos: ['https://${{secrets.a}}@h/r']": "takes no references",
		task + "repos: [a, b]":                         "at most one repo",
		task + "repos: [{url: --upload-pack=x}]":       "not a repository's URL",
		task + "instances: [{fleet: lab}]":             "instance is missing",
		task + "schedule: {cron: 0 25 * * *}":          "not a cron expression",
		task + "schedule: {cron: 0 0 30 2 *}":          "never comes",
		task + "schedule: TZ=UTC":                      "take no time zone",
		task + "groups: [{commands: [ls]}]":            "commands cannot be combined with groups",
		"type: task\ngroups: [{nodes: 2}]":             "groups[0].commands: commands is missing",
		service + "probes: [{body: x}]":                "add method: post",
		service + "replicas: 0..257":                   "from 0 to 256",

		task + "utilization_policy: {min_gpu_utilization: 5, time_window: 1m}": "write at least 5m",
	})
}

func TestInvalidFleets(t *testing.T) {
	requireOneProblem(t, map[string]string{
		"type: fleet": "or ssh_config for your own hosts",
		"type: fleet\nnodes: {target: 5, max: 2}":                                      "target is outside 0..2",
		"type: fleet\nnodes: 3..1":                                                     "runs backwards",
		cloud + "env: [A=1]":                                                           "only SSH fleets have env",
		cloud + "blocks: half":                                                         "a number or auto",
		cloud + "hosts: [a]":                                                           "put hosts under ssh_config",
		ssh + "  hosts: [a]\nnodes: 1":                                                 "nodes cannot be combined with ssh_config",
		ssh + "  hosts: []":                                                            "no host is listed",
		ssh + "  hosts: [a, A:22]":                                                     `hosts[1]: "A" is listed twice`,
		ssh + "  hosts: [-oProxyCommand=x]":                                            "not a host's name",
		ssh + "  hosts: [{hostname: a, internal_ip: 8.8.8.8}]":                         "not a private IP address",
		ssh + "  hosts: [{hostname: a, internal_ip: 127.0.0.2}, b]":                    "on all hosts or on none",
		ssh + "  hosts: [a]\n  state_dir: berth":                                       "start it with / or ~/",
		ssh + "  hosts: [a]\nenv: {A: '${{ dstack.node_rank }}'}":                      "cannot stand in a fleet",
		ssh + "  network: 10.0.0.0/8\n  hosts: [{hostname: a, internal_ip: 10.0.0.1}]": "network cannot be combined",
	})
}

func TestTheServerNeedsEachHostsUserAndKey(t *testing.T) {
	for text, want := range map[string]string{
		"{user: u, hosts: [{hostname: a, ssh_key: k}, b]}": "hosts[1].ssh_key: ssh_key is missing",
		"{ssh_key: k, hosts: [a]}":                         "hosts[0].user: user is missing",
		"{user: u, ssh_key: k, hosts: [a], proxy_jump: {hostname: j, proxy_jump: {hostname: k, identity_file: f}}}": "proxy_jump.proxy_jump.identity_file",
	} {
		require.ErrorContains(t, mustParse(t, "type: fleet\nssh_config: "+text).CheckResolved(), want)
	}
}

func TestMissingFeaturesAreRefusedByName(t *testing.T) {
	requireOneProblem(t, map[string]string{
		"type: gateway":                           "type: not supported: gateways",
		"type: preset":                            "not supported: presets",
		task + "dstack: true":                     "not supported: dstack: true",
		cloud + "reservation: cr-1":               "not supported: reservation",
		service + "replicas: [{count: 1}]":        "replicas: not supported: replica groups",
		service + "groups: [{replicas: 1}]":       "groups: not supported: replica groups",
		service + "router: {type: sglang}":        "not supported: routers",
		service + "model: {name: m, format: tgi}": "not supported: the tgi model format",
	})
}

func TestWarnings(t *testing.T) {
	for text, want := range map[string]string{
		task + "resources: {gpu: A100:80}":                          "asks for 80 GPUs on one machine; write 80GB",
		task + "backends: [runpood]":                                "did you mean runpod?",
		cloud + "retry: true":                                       "retry has no effect on a fleet",
		dev + "ide: vscode\nversion: 1.2.3":                         "version has no effect",
		task + "schedule: {cron: 0 9 * * 1-5}":                      "from Monday in dstack; write their names",
		task + "home_dir: /root":                                    "obsolete",
		task + "setup: [make]":                                      "is not run",
		task + "image: a\nnvcc: true":                               "no effect beside image",
		task + "image: a\nregistry_auth: {username: u}":             "password is missing",
		service + "https: true":                                     "https has no effect",
		dev + "init: ['echo ${{ secrets.key }}']":                   "not replaced in commands; set it in env and use $KEY",
		"type: task\nimage: a\nresources: {cpu: 1}\ngroups: [{}]\n": "do not inherit",
	} {
		config, warnings, err := Parse("f.yml", []byte(text))
		require.NoError(t, err, text)
		requireRoundTrips(t, config)
		require.Len(t, warnings, 1, text)
		require.Contains(t, warnings[0].String(), want)
	}
	require.Equal(t, []string{"a", "b"}, mustParse(t, dev+"init: [b]\nsetup: [a]").Run.Init)
}

func TestLimits(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 10))
	}
	requireOneProblem(t, map[string]string{
		task + "#" + strings.Repeat("x", MaxSize): "1:1: the configuration is larger than 1 MiB",
		bomb: "more than 100000 values",
		"a: &a " + strings.Repeat("x", MaxSize/2) + "\nb: [*a, *a]":       "once its aliases are expanded",
		"a: " + strings.Repeat("[", MaxSize/2):                            "nested more than 32",
		`{"a":` + strings.Repeat("[", 40) + strings.Repeat("]", 40) + "}": "1:38: values are nested",
		"a: &a [*a]": "an alias that refers to itself",
		task + "regions: " + strings.Repeat("a,", 5000) + "a": "more than 1000 names",
	})

	nested := func(depth int) string {
		return task + "tags: " + strings.Repeat("[", depth) + strings.Repeat("]", depth)
	}
	require.NotContains(t, problemsOf(t, nested(32))[0].Message, "nested")
	require.Contains(t, problemsOf(t, nested(33))[0].Message, "nested more than 32")

	padding := MaxSize - len(dev) - len("init: []")
	config, _, err := Parse("f.yml", []byte(dev+"init: ["+strings.Repeat("x", padding)+"]"))
	require.NoError(t, err)
	require.Len(t, config.Run.Init[0], padding)

	problems := problemsOf(t, task+"ports: ["+strings.Repeat("x,", 500)+"]")
	require.Len(t, problems, maxProblems+1)
	require.Equal(t, "and 400 more problems", problems[maxProblems].Message)
}

func TestEncodingsChangeNothing(t *testing.T) {
	const yaml = "type: task\ncommands:\n  - |\n    echo größe 😀\n    ls\n"
	want := mustParse(t, yaml)
	for _, text := range []string{yaml, strings.ReplaceAll(yaml, "\n", "\r\n"), "---\n" + yaml + "...\n---\n",
		"{\r\n\t\"type\": \"task\", \"commands\": [\"echo größe \\ud83d\\ude00\\nls\"]}"} {
		for _, e := range []encoding.Encoding{
			unicode.UTF8, unicode.UTF8BOM,
			unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
		} {
			encoded, err := e.NewEncoder().String(text)
			require.NoError(t, err)
			require.Equal(t, want, mustParse(t, encoded), "%v of %q", e, text)
		}
	}
}

func TestAnEncodingThatIsNotReadIsNamed(t *testing.T) {
	for _, e := range []encoding.Encoding{
		unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
		utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), utf32.UTF32(utf32.BigEndian, utf32.UseBOM),
	} {
		encoded, err := e.NewEncoder().String(task)
		require.NoError(t, err)
		problems := problemsOf(t, encoded)
		require.Len(t, problems, 1)
		require.Contains(t, problems[0].Message, "UTF-32, or UTF-16 without a byte-order mark", "%v", e)
		require.Equal(t, "save the file as plain UTF-8 text", problems[0].Fix)
	}
	halfAPair := "\xff\xfea\x00\x3d\xd8b\x00"
	require.Equal(t, "the file is marked as UTF-16, and is damaged here", problemsOf(t, halfAPair)[0].Message)
}
