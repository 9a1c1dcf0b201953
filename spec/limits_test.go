package spec

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// numbered is a list of n items, each a format of its number.
func numbered(format string, n int) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return "[" + strings.Join(items, ",") + "]"
}

func TestEachLimitIsAcceptedAndOneMoreIsRefused(t *testing.T) {
	const (
		anyTask  = "type: task\ncommands: [x]\n"
		anyFleet = "type: fleet\n"
	)
	number := func(format string) func(int) string { return func(n int) string { return fmt.Sprintf(format, n) } }
	for name, c := range map[string]struct {
		limit   int
		yaml    func(n int) string
		refusal string
	}{
		"nodes":           {256, number(anyTask + "nodes: %d"), "between 1 and 256"},
		"nodes in groups": {256, func(n int) string { return "type: task\ngroups: " + numbered("{name: g%d, commands: [x]}", n) }, "at most 256 nodes"},
		"replicas":        {256, number("type: service\nport: 80\ncommands: [x]\nreplicas: %d"), "0 to 256"},
		"blocks":          {4096, number(anyFleet + "nodes: 1\nblocks: %d"), "between 1 and 4096"},
		"a fleet's nodes": {10_000, number(anyFleet + "nodes: 0..%d"), "10000"},
		"names":           {1000, func(n int) string { return anyTask + "regions: " + numbered("r%d", n) }, "more than 1000 names"},
		"cron expressions": {100, func(n int) string {
			var all []string
			for i := range n {
				all = append(all, fmt.Sprintf("'%d %d * * *'", i%60, i/60))
			}
			return anyTask + "schedule: {cron: [" + strings.Join(all, ",") + "]}"
		}, "100"},
		"a tag":      {256, func(n int) string { return anyTask + "tags: {a: " + strings.Repeat("x", n) + "}" }, "256 bytes"},
		"a variable": {131_071, func(n int) string { return anyTask + "env: [A=" + strings.Repeat("x", n-2) + "]" }, "can be given 131071"},
		"a fleet's variable": {131_071, func(n int) string {
			return anyFleet + "ssh_config: {user: u, identity_file: k, hosts: [h]}\nenv: [A=" + strings.Repeat("x", n-2) + "]"
		}, "can be given 131071"},
		"an argument": {131_071, func(n int) string {
			return "type: task\nimage: a\nentrypoint: echo\ncommands: [" + strings.Repeat("x", n) + "]"
		}, "may have 131071 bytes"},
		"points": {1_000_000, number(anyTask + "sweep: {count: %d}"), "1000000"},
		"parameters": {100, func(n int) string {
			return anyTask + "sweep: {grid: {" + strings.Trim(numbered("p%d: 1", n), "[]") + "}}"
		}, "at most 100 parameters"},
		"a parameter": {4096, func(n int) string { return anyTask + "sweep: {grid: {a: " + strings.Repeat("x", n) + "}}" }, "4096 bytes"},
		"depends_on":  {100, func(n int) string { return anyTask + "depends_on: " + numbered("run-%d", n) }, "100"},
		"inputs":      {100, func(n int) string { return anyTask + "inputs: " + numbered("run-%d", n) }, "100"},
		"outputs":     {100, func(n int) string { return anyTask + "outputs: " + numbered("file-%d", n) }, "100"},
		// The map, the type and the list are values too.
		"values": {100_000, func(n int) string { return "type: task\ncommands: " + numbered("c%d", n-3) }, "more than 100000 values"},
	} {
		t.Run(name, func(t *testing.T) {
			_, _, err := Parse("f.yml", []byte(c.yaml(c.limit)))
			require.NoError(t, err)
			_, _, err = Parse("f.yml", []byte(c.yaml(c.limit+1)))
			require.ErrorContains(t, err, c.refusal)
		})
	}
}

func TestAVariableThatReferencesMakeTooLongIsNamed(t *testing.T) {
	config := mustParse(t, task+"env:\n  A: "+strings.Repeat("${{ secrets.key }}", 30))
	_, err := config.Run.Expand(JobContext{Secrets: map[string]string{"key": strings.Repeat("x", 5000)}})
	require.ErrorContains(t, err, "env.A: the variable has 150002 bytes")
}

func TestAStoredConfigurationOpensPastALimitThatWasLowered(t *testing.T) {
	var run Run
	require.NoError(t, json.Unmarshal([]byte(`{"type":"task","nodes":10000,"env":{"A":"`+strings.Repeat("x", 1_000_000)+`"}}`), &run))
	require.Equal(t, 10_000, run.NodeCount())
	require.Len(t, *run.Env["A"], 1_000_000)
}
