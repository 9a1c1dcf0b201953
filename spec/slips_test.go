package spec

import (
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	usesRate  = "type: task\ncommands: ['train ${{ sweep.lr }}']\n"
	gridOf    = usesRate + "sweep:\n  grid:\n    lr: "
	newVolume = "type: volume\nname: data\nbackend: aws\nregion: us-east-1\nsize: 100\n"
)

func TestValidTextThatWasMeantOtherwiseGetsAWarning(t *testing.T) {
	for text, want := range map[string]string{
		gridOf + "1e-4, 3e-4":              `5:9: sweep.grid.lr: "1e-4, 3e-4" is taken as one value`,
		gridOf + "adam,sgd":                `"adam,sgd" is taken as one value`,
		gridOf + "1 2 4":                   `"1 2 4" is taken as one value`,
		gridOf + "0-9":                     `"0-9" is taken as one value`,
		gridOf + "..9":                     `"..9" is taken as one value`,
		gridOf + "range(5)":                `"range(5)" is taken as one value`,
		gridOf + "[0..3]":                  `5:10: sweep.grid.lr[0]: "0..3" is taken as one value`,
		gridOf + "[1e-4 3e-4, 0.1]":        `5:10: sweep.grid.lr[0]: "1e-4 3e-4" is taken as one value`,
		gridOf + "[1]\n    max_running: 4": "6:5: sweep.grid.max_running: max_running is taken as a parameter here",
		gridOf + "[1]\n    seed: 0..3":     "6:5: sweep.grid.seed: the job is never told the parameter seed; write ${{ sweep.seed }}",

		"type: task\ncommands: ['train ${lr}']\nsweep: {points: [{lr: 1}, {lr: 2}]}": "3:19: sweep.points[0].lr: the job is never told the parameter lr",

		task + "outputs: model/, logs/":                   `3:10: outputs: "model/, logs/" is taken as one path`,
		task + "outputs: [$OUT/model]":                    "variables in it are not expanded",
		task + `outputs: [model\best]`:                    "separate folders with /",
		task + "checkpoint: true":                         `3:13: checkpoint: "true" is taken as the name of a file or folder`,
		service + "rate_limits: {rps: 1, prefix: /api/*}": `"/api/*" is the start of a path, and not a pattern`,
		newVolume + "auto_cleanup_duration: 30":           "6:24: auto_cleanup_duration: a bare number is seconds, so the data is deleted after 30s unused",
	} {
		t.Run(want, func(t *testing.T) {
			_, warnings, err := Parse("f.yml", []byte(text))
			require.NoError(t, err)
			require.Len(t, warnings, 1)
			require.Contains(t, warnings[0].String(), want)
		})
	}
}

func TestTextThatSaysWhatItMeansGetsNoWarning(t *testing.T) {
	for _, text := range []string{
		gridOf + `"64,128"`,
		gridOf + `["0..3", '1 2']`,
		gridOf + "[1e-4, -1, 2026-03, ../data, a cat]",
		gridOf + "\n      - 64,128\n      - 128,256",
		gridOf + "1e-4",
		task + "env: ['LR=${{ sweep.lr }}']\nsweep: {grid: {lr: [1, 2]}}",
		"type: task\ncommands: ['train $BERTH_SWEEP_INDEX']\nsweep: {grid: {label: [a, b]}}",
		"type: task\ncommands: ['train ${{ sweep.index }}']\nsweep: {grid: {label: [a, b]}}",
		task + "outputs: [0, 1]",
		newVolume + "auto_cleanup_duration: 30s",
		newVolume + "auto_cleanup_duration: 0",
		newVolume + "auto_cleanup_duration: 86400",
	} {
		_, warnings, err := Parse("f.yml", []byte(text))
		require.NoError(t, err)
		require.Empty(t, warnings, text)
	}
}

func TestSlipsNameTheirCause(t *testing.T) {
	requireOneProblem(t, map[string]string{
		gridOf + "{values: [1, 2]}":          "5:9: sweep.grid.lr: expected the parameter's values, but found a map; write them like",
		gridOf + "[1]\nmax_running: 2":       "put it under sweep",
		task + "needs: [prep]":               "did you mean depends_on?",
		task + "type: task":                  "3:1: the key \"type\" is already on line 1; keep one of them, or start another run with a line of ---",
		service + "replicas: [0, 4]":         "replicas: expected a number or a range, but found a list; write it like 2 or 0..4",
		service + "scale_down_delay: 1m":     "put it under scaling",
		"type: policy\nweights: {user-1: 2}": "put it under fair_share",

		"type: pool\nname: campus\nfleets: [main/lab]\nprojects: [main?]": `"main?" is not a name`,
	})
}

func TestCommasSeparateTheNamesOfRunsAndProjects(t *testing.T) {
	require.Equal(t, []Dependency{{Run: "prep"}, {Run: "train"}}, mustParse(t, task+"depends_on: prep, train").Run.DependsOn)
	pool := mustParse(t, "type: pool\nname: campus\nfleets: main/lab\nprojects: main, vision").Pool
	require.Equal(t, []PoolProject{{Name: "main"}, {Name: "vision"}}, pool.Projects)
}
