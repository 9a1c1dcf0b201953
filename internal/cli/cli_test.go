package cli

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/spec"
)

type result struct {
	code           int
	stdout, stderr string
}

// berth runs a command line that needs no server.
func berth(t *testing.T, stdin string, args ...string) result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	code := Run(t.Context(), args, Process{Stdin: strings.NewReader(stdin), Stdout: &stdout, Stderr: &stderr, Environ: []string{"HOME=" + t.TempDir()}})
	return result{code, stdout.String(), stderr.String()}
}

func writeFile(t *testing.T, path, content string) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestValidateNeedsNoServerFilesOrVariables(t *testing.T) {
	got := berth(t, "type: task\ncommands: ['a > b && c']\nenv: [UNSET]\nfiles: [missing]\nmax_duration: 1h30m\n", "validate", "-f", "-")
	require.Equal(t, 0, got.code, got.stderr)
	require.Contains(t, got.stdout, `"max_duration": 5400`)
	require.Contains(t, got.stdout, `a > b && c`)
	require.Equal(t, got, berth(t, got.stdout, "validate", "--json", "-f", "-"), "the canonical form reads back unchanged")
}

func TestValidatePrintsAPipelineAsAListAndAScriptAsItsTask(t *testing.T) {
	for text, want := range map[string]string{
		"{type: task, name: second, depends_on: [first], commands: [ls]}\n---\n{type: task, name: first, commands: [ls]}": `(?s)^\[.*"name": "first".*"name": "second"`,
		"#!/bin/sh\n#SBATCH --array=0-3\necho '${{ literal }}'\n":                                                         `(?s)^\{.*"count": 4`,
	} {
		got := berth(t, text, "validate", "-f", "-")
		require.Regexp(t, want, got.stdout, got.stderr)
		require.Equal(t, got, berth(t, got.stdout, "validate", "-f", "-"), "the canonical form reads back unchanged")
	}
}

func TestValidateListsEveryErrorOnStderr(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, ".dstack.yml", "type: task\ncomands: [ls]\nimage: x\npriority: 101\n")
	got := berth(t, "", "validate", "--json")
	require.Equal(t, result{1, "", got.stderr}, got)
	require.Regexp(t, `(?m)^error: \.dstack\.yml:2:1: .*commands.*\nerror: \.dstack\.yml:4:11: priority`, got.stderr)
}

func TestMistakesNameTheirFix(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "task.yml", anyTask)
	writeFile(t, "both.yml", "["+anyTask+","+anyTask+"]")
	writeFile(t, "huge.yml", strings.Repeat("#\n", spec.MaxSize))
	for line, want := range map[string]result{
		"aply":                                   {2, "", "did you mean `berth apply`?"},
		"fleet drain lab --for 0":                {2, "", "write a duration, such as 4h"},
		"fleet drian lab":                        {2, "", "did you mean `berth fleet drain`?"},
		"logs":                                   {2, "", "RUN is missing: berth logs RUN"},
		"priority train":                         {2, "", "N is missing"},
		"ps train":                               {2, "", `unexpected argument "train"`},
		"ps -n -1":                               {2, "", "a whole number from 0 up"},
		"ps -w --json":                           {2, "", "cannot go with --json"},
		"logs train --since yesterday":           {2, "", "such as 10m"},
		"apply task.yml":                         {2, "", "did you mean `berth apply -f task.yml`?"},
		"apply -f task.yml --retry always":       {2, "", "write --retry=always"},
		"apply -f task.yml --spot --on-demand":   {2, "", "contradicts --spot"},
		"apply --retry-duration 1h --no-retry":   {2, "", "contradicts --retry-duration"},
		"apply -f task.yml --max-price=":         {2, "", "it is empty"},
		"apply -f -":                             {2, "", "add -y"},
		"apply -f task.yml --gpu H100::":         {1, "", "error: --gpu: resources.gpu"},
		"apply -f task.yml --profile large":      {1, "", `there is no profile "large"`},
		"apply -f other.yml":                     {1, "", "other.yml does not exist"},
		"apply":                                  {1, "", "name a configuration with -f"},
		"validate -f huge.yml":                   {1, "", "1 MiB"},
		"apply -f both.yml -n same":              {1, "", "error: --name: name: two runs are named same"},
		"submit":                                 {2, "", "COMMAND is missing"},
		"submit python train.py":                 {2, "", "the command goes after --"},
		"submit --output ../model -- true":       {1, "", "error: --output: outputs[0]: \"../model\" leaves the working folder"},
		"stop":                                   {2, "", "RUN is missing"},
		"stop train --user me":                   {2, "", "either names or selectors"},
		"delete --status failed --user=":         {2, "", "--user is empty"},
		"priority --name try-*":                  {2, "", "N is missing"},
		"wait train --timeout soon":              {2, "", "write it like 90s"},
		"results lr --csv --json":                {2, "", "cannot go with --json"},
		"cp here there":                          {2, "", "exactly one of the two as RUN:PATH"},
		"cp one:a two:b":                         {2, "", "exactly one of the two as RUN:PATH"},
		"offer --group-by price":                 {2, "", "not one of gpu"},
		"ps":                                     {1, "", "berth project add"},
		"project add --name main --url host:707": {1, "", "write it like http://"},
	} {
		t.Run(line, func(t *testing.T) {
			got := berth(t, "", strings.Fields(line)...)
			require.Contains(t, got.stderr, want.stderr)
			require.Equal(t, result{want.code, "", got.stderr}, got)
		})
	}
}

func configured(t *testing.T, file string, flags ...string) string {
	t.Helper()
	var o overrides
	cmd := &cobra.Command{}
	o.register(cmd, applyFlags)
	o.register(cmd, offerFlags)
	o.registerProfile(cmd)
	require.NoError(t, cmd.ParseFlags(flags))
	a := &app{Process: Process{Stderr: new(bytes.Buffer)}}
	configs, err := a.configure(source{dir: "configs", text: []byte("type: task\nimage: x\n" + file)}, &o)
	require.NoError(t, err)
	config := configs[0]
	config.Run.Type, config.Run.Image = "", ""
	canonical, err := json.Marshal(config)
	require.NoError(t, err)
	return strings.NewReplacer(`"type":"",`, "", `"type":""`, "").Replace(string(canonical))
}

func TestFlagsOverrideTheFile(t *testing.T) {
	here := t.TempDir()
	t.Chdir(here)
	const all, waits = `"no-capacity","interruption","error"`, `"no-capacity","interruption"`
	for _, c := range []struct{ file, flags, want string }{
		{"", "--retry", `{"retry":{"on_events":[` + all + `],"duration":3600}}`},
		{"retry: no-capacity", "--retry=always", `{"retry":{"on_events":[` + all + `],"duration":"off"}}`},
		{"", "--retry-duration 2h --retry=no-capacity", `{"retry":{"on_events":[` + waits + `],"duration":7200}}`},
		{"retry: no-capacity", "--retry-duration off", `{"retry":{"on_events":[` + waits + `],"duration":"off"}}`},
		{"retry: always", "--retry=never", `{"never_retry":true}`},
		{"retry: always", "--no-retry", `{"never_retry":true}`},
		{"backends: [aws]", "-b runpod,lambda -b vastai --spot -R", `{"backends":["runpod","lambda","vastai"],"spot_policy":"spot","creation_policy":"reuse"}`},
		{"env: [A=1, B=2]", "-e B=x,y -e C -n other", `{"name":"other","env":{"A":"1","B":"x,y","C":null}}`},
		{"resources: {gpu: 8, memory: 1GB}", "--gpu h100:2", `{"resources":{"memory":{"min":1,"max":1},"gpu":{"name":["H100"],"count":{"min":2,"max":2}}}}`},
		{"", "--offer-order price --min-cuda 12.4 --max-price 0.5", `{"offer_order":"price","min_cuda":12.4,"max_price":0.5}`},
		{"repos: [..]", "--no-repo", `{}`},
		{"repos: [..]", "-P src:/code --repo-branch dev", `{"repos":[{"local_path":"` + here + `/src","path":"/code","branch":"dev"}]}`},
		{"", "-P git@example.com:team/code.git", `{"repos":[{"url":"git@example.com:team/code.git"}]}`},
	} {
		require.JSONEq(t, c.want, configured(t, c.file, strings.Fields(c.flags)...), c.flags)
	}
}

func TestFlagOutranksFileWhichOutranksProfile(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, ".dstack/profiles.yml", "profiles:\n- {name: usual, default: true, max_price: 1, max_duration: 1, regions: [a]}\n")
	writeFile(t, "configs/.berth/profiles.yml", "profiles:\n- {name: large, max_price: 9}\n")
	require.JSONEq(t, `{"max_price":3,"max_duration":2,"regions":["a"]}`, configured(t, "max_price: 2\nmax_duration: 2", "--max-price", "3"))
	require.JSONEq(t, `{"max_price":9}`, configured(t, "", "--profile", "large"))
}

func TestParseTime(t *testing.T) {
	now := time.Date(2026, 3, 10, 12, 0, 0, 0, time.FixedZone("east", 3600))
	for text, want := range map[string]time.Time{
		"1h30m":                now.Add(-90 * time.Minute),
		"7d":                   now.AddDate(0, 0, -7),
		"2026-03-01":           time.Date(2026, 2, 28, 23, 0, 0, 0, time.UTC),
		"2026-03-01T09:30:00Z": time.Date(2026, 3, 1, 9, 30, 0, 0, time.UTC),
	} {
		got, err := parseTime(text, now)
		require.NoError(t, err)
		require.WithinDuration(t, want, got, 0, text)
	}
	for _, text := range []string{"", "off", "-5m", "2026-13-01"} {
		_, err := parseTime(text, now)
		require.Error(t, err, text)
	}
}

func TestPortsAreShownUnderAnotherNameThanTheConsole(t *testing.T) {
	require.Equal(t, "localhost", loopbackName("http://127.0.0.1:7070"))
	require.Equal(t, "127.0.0.1", loopbackName("http://localhost:7070"))
}
