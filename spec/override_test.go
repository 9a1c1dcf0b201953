package spec

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOverrides(t *testing.T) {
	const all = `"on_events":["no-capacity","interruption","error"]`
	for name, c := range map[string]struct {
		file      string
		overrides []Override
		key, want string
	}{
		"one resource leaves the others": {"resources: {gpu: H100, cpu: 2}", []Override{{"resources.gpu", "2"}},
			"resources", `{"cpu":{"count":{"min":2,"max":2}},"gpu":{"count":{"min":2,"max":2}}}`},
		"a key inside a short form": {"resources: {gpu: H100:8}", []Override{{"resources.gpu.count", "2.."}},
			"resources.gpu", `{"name":["H100"],"count":{"min":2}}`},
		"a bad value is replaced":  {"name: BAD", []Override{{"name", "good"}}, "name", `"good"`},
		"text is never YAML":       {"", []Override{{"commands", "echo a: b # c"}, {"commands", "[ x ]"}}, "commands", `["echo a: b # c","[ x ]"]`},
		"lists replace the file's": {"backends: [gcp]", []Override{{"backends", "aws"}, {"backends", "lambda,runpod"}}, "backends", `["aws","lambda","runpod"]`},
		"env merges into a list":   {"env: [A, B=1]", []Override{{"env", "A=x=y"}, {"env", "C"}}, "env", `{"A":"x=y","B":"1","C":null}`},
		"env merges into a map":    {"env: {A: 1, B: 2}", []Override{{"env", "A="}}, "env", `{"A":"","B":"2"}`},
		"ports merge by the job's": {"ports: [80, 81]", []Override{{"ports", "9000:80"}},
			"ports", `[{"local_port":81,"container_port":81},{"local_port":9000,"container_port":80}]`},
		"empty removes":          {"repos: [.]", []Override{{"repos", ""}}, "repos", `null`},
		"the file's repo":        {"repos: [.:/r]", []Override{{"repos.branch", "dev"}}, "repos", `[{"local_path":".","path":"/r","branch":"dev"}]`},
		"no retry":               {"retry: always", []Override{{"retry", "never"}, {"retry.duration", "1h"}}, "retry", `null`},
		"always with a duration": {"", []Override{{"retry.duration", "2h"}, {"retry", "always"}}, "retry", `{` + all + `,"duration":7200}`},
		"a duration enables":     {"retry: false", []Override{{"retry.duration", "2h"}}, "retry", `{` + all + `,"duration":7200}`},
		"no duration does not":   {"retry: false", []Override{{"retry.duration", ""}}, "retry", `null`},
		"a duration keeps events": {"retry_policy: {retry: no-capacity}", []Override{{"retry.duration", "off"}},
			"retry", `{"on_events":["no-capacity","interruption"],"duration":"off"}`},
	} {
		t.Run(name, func(t *testing.T) {
			require.JSONEq(t, c.want, canonicalKey(t, mustParse(t, task+c.file, c.overrides...), c.key))
		})
	}
}

func TestOverridesAloneMakeARun(t *testing.T) {
	run := mustParse(t, "", Override{"resources.gpu", "24GB.."}, Override{"commands", ":"}, Override{"type", "task"}).Run
	require.Equal(t, atLeast[Size](24), run.Resources.GPU.Memory)
}

func TestABadOverrideIsNotBlamedOnTheFile(t *testing.T) {
	problems := problemsOf(t, task+"max_price: 1", Override{"max_price", "cheap"})
	require.Equal(t, Problems{{Path: "max_price", Message: `"cheap" is not a number`, Fix: "write dollars an hour, such as 2.50"}}, problems)
}

const profiles = `profiles:
  - name: thrifty
    default: true
    spot_policy: spot
    max_price: 1
    max_duration: 1h
    retry: {on: error}
  - name: patient
    retry_policy: {retry: always}
`

func TestFlagsBeatTheConfigurationWhichBeatsTheProfile(t *testing.T) {
	profile, err := LoadProfile("profiles.yml", []byte(profiles), "")
	require.NoError(t, err)

	config, _, err := profile.Parse("f.yml", []byte(task+"max_price: 2\nmax_duration: 2h"),
		Override{"max_price", "3"}, Override{"retry.duration", "1m"})
	require.NoError(t, err)
	require.Equal(t, mustParse(t, task+"spot_policy: spot\nmax_price: 3\nmax_duration: 2h\nretry: {on: error, duration: 1m}"), config)

	config, _, err = profile.Parse("f.yml", []byte(task))
	require.NoError(t, err)
	require.Equal(t, "1h", config.Run.Retry.Duration.String(), "an earlier override changed the profile")

	config, _, err = profile.Parse("f.yml", []byte(task+"retry: false"))
	require.NoError(t, err)
	require.Nil(t, config.Run.Retry)

	config, _, err = profile.Parse("f.yml", []byte(cloud))
	require.NoError(t, err)
	require.Equal(t, mustParse(t, cloud), config, "a fleet takes nothing from a profile")
}

func TestLoadProfile(t *testing.T) {
	profile, err := LoadProfile("profiles.yml", []byte(profiles), "patient")
	require.NoError(t, err)
	config, warnings, err := profile.Parse("f.yml", []byte(task))
	require.NoError(t, err)
	require.True(t, config.Run.Retry.Duration.IsOff())
	require.Equal(t, "profiles.yml:9:5: profiles[1].retry_policy: retry_policy is the older spelling; write retry: always", warnings[0].String())

	_, err = LoadProfile("profiles.yml", []byte(profiles), "thrifti")
	require.ErrorContains(t, err, "did you mean thrifty?")
	_, err = LoadProfile("profiles.yml", []byte("profiles:\n  - {name: a, image: b}"), "")
	require.ErrorContains(t, err, `profiles.yml:2:15: profiles[0].image: unknown key "image"`)

	profile, err = LoadProfile("profiles.yml", nil, "")
	require.NoError(t, err)
	require.Zero(t, profile)
}
