package sbatch

import (
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/berth-run/berth/internal/testkit"
	"github.com/berth-run/berth/spec"
)

// script has a line for each of the directives, from line 2 on.
func script(directives string) []byte {
	return []byte("#!/bin/bash\n#SBATCH " + strings.ReplaceAll(directives, "\n", "\n#SBATCH ") + "\n\ntrue\n")
}

func parse(t *testing.T, data []byte, overrides ...spec.Override) (spec.Run, string) {
	t.Helper()
	config, warnings, err := Parse("job", data, spec.Profile{}, overrides...)
	require.NoError(t, err)
	return *config.Run, spec.Problems(warnings).Error()
}

func canonical(t *testing.T, run spec.Run) string {
	t.Helper()
	run.Commands, run.Retry, run.Env = nil, nil, nil
	text, err := json.Marshal(run)
	require.NoError(t, err)
	return string(text)
}

func TestDirectivesBecomeKeys(t *testing.T) {
	for directives, keys := range map[string]string{
		"--job-name=train":                     "name: train",
		"-J train\n-Jlater # it's the last":    "name: later",
		`--job "ResNet 50_v2"`:                 "name: resnet-50-v2",
		"-J 3d":                                "name: job-3d",
		"-J " + strings.Repeat("abcd_", 20):    "name: " + strings.Repeat("abcd-", 8) + "a",
		"-N 2-4":                               "nodes: 2",
		"-p gpu,Long":                          "fleets: [gpu, long]",
		"-t 90":                                "max_duration: 90m",
		"--time=10:01":                         "max_duration: 11m",
		"--time 48:00:00":                      "max_duration: 2d",
		"-t 2-12":                              "max_duration: 60h",
		"-t 1-02:30":                           "max_duration: 26h30m",
		"-t 0-00:05:00":                        "max_duration: 5m",
		"-t 0":                                 "max_duration: off",
		"-t -1":                                "max_duration: off",
		"--time=UNLIMITED":                     "max_duration: off",
		"--gres=gpu":                           "resources: {gpu: 1}",
		"--gres gpu:4,scratch:10G":             "resources: {gpu: 4}",
		"--gres=gpu:h100":                      "resources: {gpu: 'H100:1'}",
		"--gres=gres/gpu:tesla_v100:2":         "resources: {gpu: 'V100:2'}",
		"--gres=gpu:a100-80gb:2":               "resources: {gpu: 'A100:80GB..:2'}",
		"--gres=gpu:0":                         "",
		"--gres=none":                          "",
		"-N2 -G h100:8":                        "nodes: 2\nresources: {gpu: 'H100:4'}",
		"-N2 --gpus=3":                         "nodes: 2\nresources: {gpu: 2}",
		"-N2 --gpus-per-node=8 --gpus=16":      "nodes: 2\nresources: {gpu: 8}",
		"--gpus-per-task=1 -n4 -c6":            "resources: {gpu: 4, cpu: 24..}",
		"-N2 --ntasks=8 --cpus-per-task=2":     "nodes: 2\nresources: {cpu: 8..}",
		"--ntasks-per-node=3 --mem-per-cpu=2G": "resources: {cpu: 3.., memory: 6GB..}",
		"-G2 --cpus-per-gpu=4 --mem-per-gpu=32GB": "resources: {gpu: 2, cpu: 8.., memory: 64GB..}",
		"--mem=512":                              "resources: {memory: 512MB..}",
		"--mem 1t":                               "resources: {memory: 1024GB..}",
		"--mem=0":                                "",
		"--array=0-31%4":                         "sweep: {count: 32, max_running: 4}",
		"-a 1-10":                                "sweep: {count: 11, only: 1..10}",
		"--array=9,1-7:3,2":                      "sweep: {count: 10, only: '1..2,4,7,9'}",
		"--array=0-999999":                       "sweep: {count: 1000000}",
		"-d afterok:prep:lr_7,afternotok:old":    "depends_on: [{run: prep, when: done}, {run: lr_7, when: done}, {run: old, when: failed}]",
		"--dep=prep,afterany:other":              "depends_on: [{run: prep, when: finished}, {run: other, when: finished}]",
		"--exclusive -A lab --qos high -J named": "name: named",
	} {
		t.Run(directives, func(t *testing.T) {
			want, _, err := spec.Parse("", []byte("type: task\ncommands: [ls]\n"+keys))
			require.NoError(t, err)
			got, _ := parse(t, script(directives))
			require.JSONEq(t, canonical(t, *want.Run), canonical(t, got))
		})
	}
}

func TestErrorsNameTheirLine(t *testing.T) {
	for directives, want := range map[string]string{
		"-J ok\n--time=2h":           `job:3:1: --time: "2h" is not a time limit`,
		"--mem=1.5G":                 `job:2:1: --mem: "1.5G" is not an amount of memory`,
		"--mem= 4G":                  "job:2:1: --mem: the value is missing",
		"--nodes":                    "job:2:1: --nodes: the value is missing",
		"–-nodes=2":                  `job:2:1: "–-nodes=2" is not an option`,
		"-gres=gpu:1":                "job:2:1: -gres: a long option has two dashes; write --gres",
		"--gpu=1":                    "job:2:1: --gpu: it is the start of several options; write one of --gpus, --gpus-per-node, --gpus-per-task",
		"-J 'open":                   "job:2:1: a quote is not closed",
		"hetjob":                     "job:2:1: heterogeneous",
		"-c 0":                       `job:2:1: -c: "0" is not a count`,
		"-N 0":                       `job:2:1: -N: "0" is not a number of nodes`,
		"-J ok\n-N 999":              "job:3:1: -N: ",
		"-J ok\n-p a/b/c":            `job:3:1: -p: "a/b/c" is not a fleet's name`,
		"--mem=1G\n--mem-per-cpu=1G": "job:3:1: --mem-per-cpu: it cannot go with --mem on line 2",
		"--mem-per-gpu=1G":           "job:2:1: --mem-per-gpu: the script asks for no GPU",
		"--gres=gpu:a:1,gpu:b:1":     "is not a request for GPUs of one type",
		"--array=5-1":                `job:2:1: --array: "5-1" is not an array`,
		"--array=1-9:0":              `job:2:1: --array: "1-9:0" is not an array`,
		"--array=1-$N":               "is not an array",
		"--array=1000000":            "job:2:1: --array: the index 1000000 is too high",
		"--array=0-999999:2":         "job:2:1: --array: an array with steps has at most 100000",
		"-d afterok:4242":            "job:2:1: -d: 4242 is the ID of a job in Slurm",
		"-d afterok:$FIRST":          `job:2:1: -d: "$FIRST" is not a run's name`,
		"-d after:prep+5":            `job:2:1: -d: Berth has no dependency of the type "after"`,
		"-d afterok:aa?afterok:bb":   "job:2:1: -d: a run cannot wait for any one of several",
		"-J ok\n-J caf\xe9":          "job:3:1: the line is not UTF-8",
	} {
		t.Run(directives, func(t *testing.T) {
			_, _, err := Parse("job", script(directives), spec.Profile{})
			require.ErrorContains(t, err, want)
		})
	}
	_, _, err := Parse("job", []byte("#!/bin/sh\n#SBATCH -N1\n"), spec.Profile{})
	require.ErrorContains(t, err, "the script has no command")
}

func TestTheLargestArrayWithStepsIsTaken(t *testing.T) {
	run, _ := parse(t, script("--array=800000-999999:2"))
	require.Equal(t, maxStepped, run.Sweep.Total())
}

func TestWarningsNameTheirLine(t *testing.T) {
	run, warnings := parse(t, []byte(`#!/bin/bash
#SBATCH -a 0-3 -o log.txt
##SBATCH -N 8
  #SBATCH -N 4

# srun is not used here
echo $SLURM_ARRAY_TASK_ID $SLURM_ARRAY_JOB_ID $SLURM_JOB_ID
#SBATCH -N 2
time srun python train.py ${SLURM_JOB_ID} --not-srun
`))
	require.Zero(t, run.Nodes)
	require.Equal(t, `job:2:1: -o: this option has no effect; read the job's output with berth logs
job:4:1: this #SBATCH has no effect, as in Slurm, because it is indented; start the line with it
job:7:1: SLURM_JOB_ID is not set; use $BERTH_RUN_ID
job:8:1: this #SBATCH has no effect, as in Slurm, because it follows the command on line 7; move it up
job:9:1: Berth has no srun; run the program directly: the script itself runs on every node`, warnings)
}

func TestAMisspeltDirectiveIsNotPassedOverInSilence(t *testing.T) {
	_, warnings := parse(t, []byte(`#!/bin/bash
# SBATCH --gres=gpu:1
#sbatch -N 2
# sbatch reads the lines below
#SBATCH --cpus_per_task=4 --tme=10 --nice=5
true
# sbatch --array=0-3 job.sh
`))
	require.Equal(t, `job:2:1: this line is a comment, as in Slurm; start it with #SBATCH exactly, or with ## to keep it off
job:3:1: this line is a comment, as in Slurm; start it with #SBATCH exactly, or with ## to keep it off
job:5:1: --cpus_per_task: this option has no effect; did you mean --cpus-per-task?
job:5:1: --tme: this option has no effect; did you mean --time?
job:5:1: --nice: this option has no effect`, warnings)
}

func TestFlagsOutrankDirectivesAndTheRunWaitsWithoutLimit(t *testing.T) {
	run, _ := parse(t, script("-p no_such -J mine"), spec.Override{Path: "fleets", Value: "lab"})
	require.Equal(t, []string{"lab"}, run.Fleets)
	require.True(t, run.Retry.Has(spec.RetryNoCapacity) && run.Retry.Duration.IsOff())
	require.False(t, run.Retry.Has(spec.RetryError))
}

func TestAScriptReadsTheSameHoweverItWasSaved(t *testing.T) {
	clean := string(script("-J train\n--mem=4G"))
	want, _ := parse(t, []byte(clean))
	windows := strings.ReplaceAll(clean, "\n", "\r\n")
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	require.NoError(t, err)
	for _, saved := range []string{windows, wide, "\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r"), strings.TrimSpace(clean), "\n" + clean} {
		require.True(t, IsScript("stdin", []byte(saved)), "%q", saved)
		got, warnings := parse(t, []byte(saved))
		require.Equal(t, want, got, "%q", saved)
		require.Empty(t, warnings)
	}
}

func TestAConfigurationIsNoScript(t *testing.T) {
	require.False(t, IsScript("job.yml", script("-N 1")))
	require.False(t, IsScript("stdin", []byte("#!/usr/bin/env -S berth apply -f\ntype: task\n")))
	require.False(t, IsScript("stdin", []byte("# It was:\n#SBATCH -N 1\ntype: task\n")))
	require.True(t, IsScript("job.SLURM", []byte("true")))
}

// execute runs the script's point with an index as a host would, and returns its output and exit code.
func execute(t *testing.T, text string, index int, args ...string) (string, int) {
	t.Helper()
	run, _ := parse(t, []byte(text))
	bound, err := spec.Config{Run: &run}.Bind(args, os.LookupEnv)
	require.NoError(t, err)
	if run = *bound.Run; run.Sweep != nil {
		run = run.AtPoint(index)
	}
	run, err = run.Expand(spec.JobContext{})
	require.NoError(t, err)
	scratch := t.TempDir()
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", strings.Join(run.Commands, "\n"))
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "TMPDIR=" + scratch, "BERTH_RUN_NAME=" + run.Name}
	for name, value := range run.Env.Values() {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	out, _ := cmd.CombinedOutput()
	left, err := os.ReadDir(scratch)
	require.NoError(t, err)
	require.Empty(t, left)
	return string(out), cmd.ProcessState.ExitCode()
}

func TestTheScriptRunsAsItIsWritten(t *testing.T) {
	testkit.Need(t, "bash", "bash")
	for name, c := range map[string]struct {
		script, want string
		code         int
	}{
		"text stays literal":         {"#!/bin/sh\necho '${{ secrets.KEY }} $${{ run.args }} %s é' \"it's\"", "${{ secrets.KEY }} $${{ run.args }} %s é it's\n", 0},
		"arguments":                  {"#!/bin/sh\nprintf '<%s>' \"$@\"", "<a b><${{ x }}>", 0},
		"a failure is not the end":   {"#!/usr/bin/env bash\nfalse\necho on\nexit 3", "on\n", 3},
		"the interpreter's options":  {"#!/bin/sh -e\nfalse\necho on", "", 1},
		"another language":           {"#!/usr/bin/env -S awk -f\nBEGIN { print 6 * 7; exit }", "42\n", 0},
		"bash without a first line":  {"#SBATCH -N 1\nwords=(a b); echo ${words[1]}", "b\n", 0},
		"the variables of the array": {"#!/bin/sh\n#SBATCH -J lr -a 1-7:2\nenv | grep ^SLURM_ | cut -c13- | sort | xargs", "JOB_ID=lr TASK_COUNT=4 TASK_ID=5 TASK_MAX=7 TASK_MIN=1 TASK_STEP=2\n", 0},
	} {
		t.Run(name, func(t *testing.T) {
			out, code := execute(t, c.script, 5, "a b", "${{ x }}")
			require.Equal(t, c.want, out)
			require.Equal(t, c.code, code)
		})
	}
}
