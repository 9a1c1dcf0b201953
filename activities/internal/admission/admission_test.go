package admission

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/spec"
)

const submitted = `
type: task
name: train
image: example/train
commands: ["echo ${{ env.PLAIN }}"]
env: {PLAIN: "010", TOKEN: "${{ secrets.token }}"}
registry_auth: {username: robot, password: hidden}
retry: true
`

func amended(t *testing.T, changes string) (before, after *spec.Run, err error) {
	config, _, err := spec.Parse("", []byte(submitted))
	require.NoError(t, err)
	var keys object
	require.NoError(t, json.Unmarshal([]byte(changes), &keys))
	after, err = amend(config.Run, keys)
	return config.Run, after, err
}

func TestAnAmendmentKeepsWhatItDoesNotName(t *testing.T) {
	before, after, err := amended(t, `{"priority": 3, "retry": null}`)
	require.NoError(t, err)
	before.Priority, before.Retry = 3, nil
	require.Equal(t, before, after)
}

func TestSendingBackTheRedactedEnvLosesNoValue(t *testing.T) {
	_, after, err := amended(t, `{"env": {"PLAIN": null, "TOKEN": "${{ secrets.token }}", "ADDED": "1"}}`)
	require.NoError(t, err)
	require.Equal(t, map[string]string{"PLAIN": "010", "TOKEN": "${{ secrets.token }}", "ADDED": "1"}, after.Env.Values())
}

func TestAnInvalidAmendmentIsNamed(t *testing.T) {
	for changes, want := range map[string]string{
		`{"priority": 101}`:     "priority",
		`{"env": ["A=1"]}`:      "env must be an object",
		`{"env": {"A B": "1"}}`: "A B",
		`{"files": ["data"]}`:   "files[0]",
		`{"name": null}`:        "type or name",
	} {
		_, _, err := amended(t, changes)
		require.ErrorContains(t, err, want)
	}
}
