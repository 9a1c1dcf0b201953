package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestHabitsOfOtherToolsGetTheirFix(t *testing.T) {
	for line, want := range map[string]string{
		"submit --gpus 1 -- true":       "unknown flag: --gpus; did you mean --gpu?",
		"submit --mem 4G -- true":       "did you mean --memory?",
		"submit --time 1h -- true":      "did you mean --max-duration?",
		"wait train --time 1h":          "did you mean --timeout?",
		"submit --max_duration 1h":      "did you mean --max-duration?",
		"submit python train.py --lr 3": "unknown flag: --lr; the command and its flags go after --",
		"exec train ls -l":              "the command and its flags go after --",
		"ps --nothing-like-it":          "unknown flag: --nothing-like-it\n",
		"shell train":                   "`berth exec train`",
		"stop try-*":                    "write --name 'try-*'",
	} {
		t.Run(line, func(t *testing.T) {
			got := berth(t, "", strings.Fields(line)...)
			require.Contains(t, got.stderr, want)
			require.Equal(t, 2, got.code)
		})
	}
	require.Contains(t, berth(t, "", "cp", "-r", "train:logs", ".").stderr, "berth project add", "it gets as far as the server")
}

func TestSubmitWarnsOfACommandThatWillFailOnceItHasWaited(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "train.py", "")
	require.Contains(t, berth(t, "", "submit", "--", "python", "train.py").stderr, "warning: train.py is not sent")
	require.Contains(t, berth(t, "", "submit", "--", "python train.py").stderr, `warning: "python train.py" is taken as the name of one program`)
	for _, line := range []string{"--files . -- python train.py", "-P . -- python train.py", "--image app -- python train.py", "--output train.py -- touch train.py", "-- ls ."} {
		require.NotContains(t, berth(t, "", strings.Fields("submit "+line)...).stderr, "warning", line)
	}
}
