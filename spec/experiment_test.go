package spec

import (
	"encoding/json"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAGridsKeysAreSortedAndTheLastVariesFastest(t *testing.T) {
	config := mustParse(t, task+"sweep: {grid: {seed: -1..0, lr: [1e-4, 0.10], data: ../set}, max_running: 2}")
	requireRoundTrips(t, config)
	sweep := config.Run.Sweep
	var points []string
	for i := range sweep.Total() {
		p := sweep.Params(sweep.Index(i))
		points = append(points, p["data"]+" "+p["lr"]+" "+p["seed"])
	}
	require.Equal(t, []string{"../set 1e-4 -1", "../set 1e-4 0", "../set 0.10 -1", "../set 0.10 0"}, points)
}

func TestTheLargestSweepHasASmallConfiguration(t *testing.T) {
	config := mustParse(t, task+"sweep: {grid: {a: 1..1000, b: 0..999}}")
	require.Equal(t, MaxPoints, config.Run.Sweep.Total())
	require.Equal(t, Params{"a": "1000", "b": "999"}, config.Run.Sweep.Params(MaxPoints-1))
	require.JSONEq(t, `{"grid": {"a": "1..1000", "b": "0..999"}}`, canonicalKey(t, config, "sweep"))
}

func TestExperimentKeysRoundTrip(t *testing.T) {
	for _, keys := range []string{
		`sweep: {points: [{lr: 1e-4, on: yes}, {lr: "", on: 007}], max_failures: 1}`,
		`sweep: {count: 10, only: [9, "3..5", 4]}`,
		`sweep: {grid: {a: ["0..2"]}}`,
		"sweep: {count: 2}\nretry: {duration: 1h}",
		"sweep: {count: 2}\nretry: no-capacity",
		"depends_on: [prep, {run: train, when: failed}]\ninputs: [prep, lr_7]\nnotify: team",
		"outputs: [model/, .]\ncheckpoint: {path: ckpt/, interval: off}",
		"checkpoint: ckpt\nmax_duration: 1h\nretry: {on_events: [time-limit, error, no-capacity]}",
	} {
		requireRoundTrips(t, mustParse(t, task+keys))
	}
}

func TestASweepWaitsWithoutLimitUnlessADurationIsWritten(t *testing.T) {
	for retry, want := range map[string]Duration{"true": Off, "no-capacity": Off, "{max_attempts: 2}": Off, "{duration: 1h}": Duration(time.Hour)} {
		require.Equal(t, want, mustParse(t, task+"sweep: {count: 2}\nretry: "+retry).Run.Retry.Duration, retry)
	}
}

func TestOnlyOnEventsNamesTheTimeLimit(t *testing.T) {
	for retry, want := range map[string]bool{"true": false, "always": false, "{duration: 2h}": false, "{on_events: time_limit}": true} {
		require.Equal(t, want, mustParse(t, task+"max_duration: 1h\nretry: "+retry).Run.Retry.Has(RetryTimeLimit), retry)
	}
}

func TestInvalidExperiments(t *testing.T) {
	const uses = "type: task\ncommands: ['train ${{ sweep.rl }}']\n"
	requireOneProblem(t, map[string]string{
		uses + "sweep: {grid: {lr: [1]}}":                `2:12: commands[0]: "${{ sweep.rl }}" names a parameter that the sweep lacks`,
		uses:                                             "needs a sweep",
		uses + "sweep: {grid: {rl: []}}":                 "3:20: sweep.grid.rl: the parameter has no value",
		task + "sweep: {grid: {}}":                       "there is no parameter",
		task + "sweep: {max_running: 2}":                 "grid is missing",
		task + "sweep: {grid: {a: 0..1000, b: 1..1000}}": "3:9: sweep.grid: the grid has more than 1000000 points",
		task + "sweep: {count: 1000001}":                 "between 1 and 1000000",
		task + "sweep: {grid: {a: 0.1..0.5}}":            `"0.1..0.5" is not a range of integers`,
		task + "sweep: {grid: {a: 5..1}}":                `"5..1" is not a range of integers`,
		task + "sweep: {grid: {index: [1]}}":             "cannot name a parameter",
		task + "sweep: {grid: {a b: [1]}}":               "not a parameter's name",
		task + "sweep: {points: [{a: 1}, {b: 1}]}":       "other parameters than the first",
		task + "sweep: {points: []}":                     "there is no point",
		task + "sweep: {count: 2, grid: {a: 1}}":         "cannot be combined",
		task + "sweep: {count: 2, only: 2}":              "the last point has the index 1",
		task + "sweep: {count: 2}\nschedule: '@daily'":   "schedule cannot be combined with sweep",
		dev + "sweep: {count: 2}":                        "it belongs in a task",
		task + "outputs: [a/../../b]":                    `3:11: outputs[0]: "a/../../b" leaves the working folder`,
		task + "checkpoint: /tmp/ckpt":                   `"/tmp/ckpt" leaves the working folder`,
		task + "depends_on: [{run: aa, when: later}]":    "not a condition",
		task + "depends_on: [aa, aa]":                    "listed twice",
		task + "retry: time-limit":                       "write {on_events: [time-limit]}",
	})
}

func TestAParameterStaysTextWhereverItStandsInACommand(t *testing.T) {
	const hostile = "a  b'\"; $(echo run) `echo run` $HOME * \\ ${{ secrets.X }} ${{ sweep.v }}\n#"
	for _, value := range []string{hostile, "1e-4", ""} {
		for command, around := range map[string]string{
			`printf '<%s>' ${{ sweep.v }}`:                     "<V>",
			`printf '<%s>' "it's ${{ sweep.v }}."`:             "<it's V.>",
			`printf '<%s>' 'say "${{ sweep.v }}'`:              `<say "V>`,
			`printf '<%s>' "$(printf '(%s)' ${{ sweep.v }})"`:  "<(V)>",
			"# don't\nprintf '<%s>' \\\"${{ sweep.v }}":        `<"V>`,
			`printf '<%s>' ${{ sweep.v }} "${{ sweep.v }}" $V`: "<V><V>",
			`printf '<%s>' "$COPY"`:                            "<V>",
		} {
			run := Run{Type: TypeTask, Commands: []string{command}, Env: Env{"COPY": new("${{ sweep.v }}")}, Sweep: &Sweep{Points: []Params{{"v": value}}}}
			point, err := run.AtPoint(0).Expand(JobContext{})
			require.NoError(t, err)
			shell := exec.Command("sh", "-c", point.Commands[0])
			for name, value := range point.Env.Values() {
				shell.Env = append(shell.Env, name+"="+value)
			}
			printed, err := shell.Output()
			require.NoError(t, err, point.Commands[0])
			require.Equal(t, strings.ReplaceAll(around, "V", value), string(printed), point.Commands[0])
		}
	}
}

func TestAPointIsAnOrdinaryTask(t *testing.T) {
	sweep := mustParse(t, "type: task\nname: lr\ncommands: ['run ${{ sweep.index }}']\nsweep: {count: 9}\ndepends_on: [aa]\ninputs: [bb]\nnotify: team").Run
	point, err := json.Marshal(sweep.AtPoint(7))
	require.NoError(t, err)
	require.JSONEq(t, `{"type": "task", "name": "lr_7", "commands": ["run 7"], "env": {"BERTH_SWEEP_INDEX": "7"}, "inputs": ["bb"]}`, string(point))
}

func TestAnIndexSetLessSomeIndicesHasExactlyTheOthers(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		sweep := Sweep{Count: 12}
		var removed, want, got []int
		for index := range sweep.Count {
			in, out := random.IntN(3) > 0 || index == 0, random.IntN(2) == 0 && index > 0
			if in {
				sweep.Only = sweep.Only.With(Interval{First: index, Last: index})
			}
			if out {
				removed = append(removed, index)
			} else if in {
				want = append(want, index)
			}
		}
		sweep.Only = sweep.Only.Without(removed)
		for started := range sweep.Total() {
			got = append(got, sweep.Index(started))
		}
		require.Equal(t, want, got)
	}
}

func stages(keys ...string) string {
	return task + strings.Join(keys, "\n---\n"+task)
}

func TestAPipelinesRunsFollowThoseThatTheyDependOn(t *testing.T) {
	text := stages("name: eval\ndepends_on: [train, earlier]", "name: train\ninputs: [prep]", "name: other", "name: prep") + "\n---\n"
	configs, _, err := ParseAll("f.yml", []byte(text), Override{Path: "priority", Value: "7"})
	require.NoError(t, err)
	var names []string
	for _, config := range configs {
		names = append(names, config.Name())
	}
	require.Equal(t, []string{"prep", "train", "eval", "other"}, names)
	require.False(t, slices.ContainsFunc(configs, func(c Config) bool { return c.Run.Priority != 7 }))

	list, err := json.Marshal(configs)
	require.NoError(t, err)
	again, _, err := ParseAll("", list)
	require.NoError(t, err)
	require.Equal(t, configs, again)
}

func TestInvalidPipelines(t *testing.T) {
	for text, want := range map[string]string{
		stages("name: aa\ndepends_on: bb", "name: bb\ninputs: aa"): "f.yml:9:1: inputs: the runs wait for each other in a cycle: aa → bb → aa",
		stages("name: aa", "name: bb\ndepends_on: bb"):             "cycle: bb → bb",
		stages("inputs: aa_1", "name: aa\nsweep: {count: 2}"):      "f.yml:3:1: inputs: aa_1 is a point of this file's sweep aa",
		stages("name: aa", "name: aa"):                             "f.yml:7:7: name: two runs are named aa",
		stages("name: aa", "priority: high"):                       "f.yml:7:11: priority",
		task + "---\n{type: fleet, name: lab, nodes: 1}":           "holds only runs",
		stages(make([]string, MaxPipeline+1)...):                   "at most 100 runs",
	} {
		_, _, err := ParseAll("f.yml", []byte(text))
		require.ErrorContains(t, err, want)
	}
}
