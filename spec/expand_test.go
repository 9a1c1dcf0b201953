package spec

import (
	"encoding/json"
	"errors"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func lookupIn(env map[string]string) func(string) (string, bool) {
	return func(name string) (string, bool) {
		value, ok := env[name]
		return value, ok
	}
}

func TestReferencesAreCheckedWhereTheyStand(t *testing.T) {
	requireOneProblem(t, map[string]string{
		task + "env:\n  - A=${{ secret.a }}":                   `4:5: env.A: "${{ secret.a }}" is not a known reference`,
		task + "env:\n  - A=${{ secrets.a":                     "never closed",
		task + "env:\n  - A=${{ run.args }}":                   "cannot stand here",
		dev + "init: ['${{ groups[0].nodes[1].IP_ADDRESS }}']": "a node that the run does not have",
		dev + "init: ['${{ groups[1].nodes[0].IP_ADDRESS }}']": "count from 0",
		service + "probes: [{url: '/${{ env.KEY }}'}]":         "a variable that env lacks",
	})
}

func TestBothPasses(t *testing.T) {
	config := mustParse(t, `type: task
image: app
registry_auth: {username: "${{ env.LOGIN }}", password: "${{env.TOKEN}}"}
env: [LOGIN, "TOKEN=t-${{ secrets.token }}", "PLAIN=pa$$word $HOME", "SHARED=run"]
volumes: ["/data/${{ dstack.node_rank }}:/data"]
groups:
  - nodes: 2
  - nodes: 2
    commands:
      - join ${{ groups[1].nodes[1].IP_ADDRESS }} ${{ run.args }}
      - echo $$ $${{ run.args }} ${{ secrets.unused }}
`)
	before, err := json.Marshal(config)
	require.NoError(t, err)
	require.Equal(t, []string{"token"}, config.Run.SecretNames())

	bound, err := config.Bind([]string{"-n", "${{ dstack.node_rank }}"}, lookupIn(map[string]string{"LOGIN": "$${{ secrets.other }}"}))
	require.NoError(t, err)
	requireRoundTrips(t, bound)
	require.NoError(t, bound.CheckResolved())
	require.Equal(t, []string{"token"}, bound.Run.SecretNames(), "a submitter's value is text, not a reference")

	run, err := bound.Run.Expand(JobContext{
		Secrets:  map[string]string{"token": "${{ secrets.other }}", "fleet": "f", "other": "leaked", "unused": "leaked"},
		FleetEnv: Env{"SHARED": new("fleet"), "FLEET": new("${{ secrets.fleet }}")},
		NodeIPs:  []string{"10.0.0.1", "10.0.0.2", "10.0.0.3", "10.0.0.4"},
		Rank:     2,
	})
	require.NoError(t, err)
	require.Equal(t, map[string]string{
		"LOGIN": "$${{ secrets.other }}", "TOKEN": "t-${{ secrets.other }}", "PLAIN": "pa$$word $HOME", "SHARED": "run", "FLEET": "f",
	}, run.Env.Values())
	require.Equal(t, &RegistryAuth{"$${{ secrets.other }}", "t-${{ secrets.other }}"}, run.RegistryAuth)
	require.Equal(t, "/data/2", run.Volumes[0].InstancePath)
	require.Equal(t, []string{"join 10.0.0.4 -n '${{ dstack.node_rank }}'", "echo $$ ${{ run.args }} ${{ secrets.unused }}"}, run.Groups[1].Commands)

	after, err := json.Marshal(config)
	require.NoError(t, err)
	require.JSONEq(t, string(before), string(after), "the passes changed their input")
}

func TestArgumentsReachTheProgramUnchanged(t *testing.T) {
	args := []string{"plain", "two words", "", "it's", `"$HOME" \n`, "a;b|c&", "*", "~", "line\nbreak", "$${{ x }}"}
	bound, err := mustParse(t, "type: task\ncommands:\n  - printf '%s\\0' ${{ run.args }}").Bind(args, lookupIn(nil))
	require.NoError(t, err)
	run, err := bound.Run.Expand(JobContext{})
	require.NoError(t, err)
	out, err := exec.Command("sh", "-c", run.Commands[0]).Output()
	require.NoError(t, err)
	require.Equal(t, strings.Join(args, "\x00")+"\x00", string(out))
}

func TestWhatCannotBeResolvedIsNamed(t *testing.T) {
	_, err := mustParse(t, task+"env: [TOKEN]").Bind([]string{"extra"}, lookupIn(nil))
	require.ErrorContains(t, err, "env.TOKEN: TOKEN is not set in your environment")
	require.ErrorContains(t, err, "no command takes them")

	_, err = mustParse(t, task+"env: ['A=${{ secrets.key }}']").Run.Expand(JobContext{})
	require.ErrorContains(t, err, "env.A: the project has no secret key")

	repeated := mustParse(t, task+"env:\n  A: "+strings.Repeat("${{ secrets.key }}", 1000))
	_, err = repeated.Run.Expand(JobContext{Secrets: map[string]string{"key": strings.Repeat("x", 5000)}})
	require.EqualError(t, err, "env.A: the run's references expand to more than 4 MiB")

	run, err := mustParse(t, dev+"init: ['ls ${{ run.args }}']").Run.Expand(JobContext{})
	require.NoError(t, err)
	require.Equal(t, []string{"ls "}, run.Init)
}

func problemPaths(t *testing.T, err error) []string {
	t.Helper()
	var problems Problems
	require.ErrorAs(t, err, &problems)
	var paths []string
	for _, p := range problems {
		paths = append(paths, p.Path)
	}
	return paths
}

func TestTheServerRefusesWhatTheClientLeftUnresolved(t *testing.T) {
	run := mustParse(t, task+"env: [A, B=1]\nfiles: [/etc/passwd]\nrepos: [.]")
	require.Equal(t, []string{"files[0]", "repos[0]", "env.A"}, problemPaths(t, run.CheckResolved()))
	require.NoError(t, mustParse(t, task+"repos: [https://example.com/repo]").CheckResolved())

	fleet := mustParse(t, ssh+"  hosts: [{hostname: a, identity_file: own, proxy_jump: {hostname: j, identity_file: jump}}]")
	paths := []string{"ssh_config.identity_file", "ssh_config.hosts[0].identity_file", "ssh_config.hosts[0].proxy_jump.identity_file"}
	require.Equal(t, paths, problemPaths(t, fleet.CheckResolved()))
	_, err := fleet.ReadKeys(func(string) (string, error) { return "", errors.New("no such file") })
	require.Equal(t, paths, problemPaths(t, err))

	withKeys, err := fleet.ReadKeys(func(file string) (string, error) { return "text of " + file, nil })
	require.NoError(t, err)
	require.NoError(t, withKeys.CheckResolved())
	require.Equal(t, "text of jump", withKeys.Fleet.Hosts()[0].ProxyJump.SSHKey)
	require.Equal(t, fleet, withKeys.Redacted())
}

func TestRedactedKeepsOnlyReferences(t *testing.T) {
	const text = service + `env: [A=hidden, "B=${{ secrets.b }}", "C=hidden${{ secrets.b }}"]
registry_auth: {username: u, password: hidden}
repos: ["https://u:hidden@example.com/repo"]
probes: [{headers: [{name: A, value: hidden}, {name: B, value: "${{ env.A }}"}]}]
`
	config := mustParse(t, text)
	require.Equal(t, mustParse(t, service+`env: [A, "B=${{ secrets.b }}", C]
registry_auth: {username: u}
repos: ["https://example.com/repo"]
probes: [{headers: [{name: A}, {name: B, value: "${{ env.A }}"}]}]
`), config.Redacted())
	require.Equal(t, mustParse(t, text), config, "Redacted changed its input")
	require.Equal(t, []string{"registry_auth.password", "env.A", "env.C"}, problemPaths(t, config.Redacted().CheckResolved()))

	require.Equal(t, Env{"A": nil}, mustParse(t, ssh+"  hosts: [a]\nenv: [A=hidden]").Redacted().Fleet.Env)
}
