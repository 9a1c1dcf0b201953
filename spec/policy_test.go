package spec

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	policy = "type: policy\n"
	pool   = "type: pool\nname: campus\n"
)

func TestPoliciesAndPoolsRoundTrip(t *testing.T) {
	for _, text := range []string{
		policy, policy + "fair_share: true\nmax_priority: 0", policy + "fair_share: false\nmax_duration: 7d\nmax_waiting_per_user: 9",
		policy + "fair_share: {half_life: 1d, weights: {user-1: 2, user-2: 0.5}}",
		policy + "defaults: {retry: {on_events: [no-capacity], duration: off}, max_duration: 24h, preemptible: false, regions: [eu]}",
		policy + "budgets: [{period: month, dollars: $5000}, {period: Week, per_user: true, gpu_hours: 500, stop: true}]",
		pool + "fleets: [main/lab]\nprojects: [{name: main, gpus: 0}, {name: vision, weight: 2, max_priority: 80}, speech]\nshared_login: true",
		task + "retry: never\npreemptible: true",
	} {
		requireRoundTrips(t, mustParse(t, text))
	}
}

func TestInvalidPoliciesAndPools(t *testing.T) {
	requireOneProblem(t, map[string]string{
		policy + "fair_share: maybe":                                  "not a boolean",
		policy + "fair_share: {weights: {user-1: 0}}":                 "2:32: fair_share.weights.user-1",
		policy + "name: ours":                                         "a project has one policy",
		policy + "retry: true":                                        "put it under defaults",
		policy + "defaults: {schedule: '@daily'}":                     "only a run itself can set it",
		policy + "max_duration: 1d\ndefaults: {max_duration: 2d}":     "3:26: defaults.max_duration: the default is longer",
		policy + "budgets: [{period: year, dollars: 1}]":              "not a period",
		policy + "budgets: [{period: day}]":                           "give dollars or gpu_hours",
		policy + "budgets: [{period: day, dollars: 1, gpu_hours: 1}]": "cannot be combined",
		pool + "fleets: [lab]\nprojects: [main]":                      "write PROJECT/lab",
		pool + "fleets: [main/lab]\nprojects: [vision]":               "which is not in the pool",
		pool + "fleets: [main/lab]\nprojects: [main, main]":           "listed twice",
		pool + "fleets: [main/lab]\nprojects: []":                     "none is listed",
		"type: fleet\nnodes: 1\nborrowing: true":                      "max_gpus_per_user is missing",
	})
}

func TestDefaultsLieBeneathARunsOwnKeys(t *testing.T) {
	defaults := mustParse(t, policy+"defaults: {retry: true, max_duration: 24h}").Policy.Defaults
	for text, want := range map[string][]string{
		task:                       {"max_duration", "retry"},
		task + "max_duration: off": {"retry"},
		task + "retry: never":      {"max_duration"},
		service:                    {"retry"},
	} {
		_, keys, err := defaults.Fill(*mustParse(t, text).Run)
		require.NoError(t, err)
		require.Equal(t, want, keys, text)
	}
	sweep, _, err := defaults.Fill(*mustParse(t, task+"sweep: {count: 2}").Run)
	require.NoError(t, err)
	require.Equal(t, mustParse(t, task+"sweep: {count: 2}\nretry: always\nmax_duration: 1d").Run, &sweep)
}

func TestPeriodsFollowTheCalendarInUTC(t *testing.T) {
	sundayNight := time.Date(2030, time.April, 1, 1, 0, 0, 0, time.FixedZone("east", 2*3600))
	for period, want := range map[Period]string{PeriodDay: "2030-03-31 2030-04-01", PeriodWeek: "2030-03-25 2030-04-01", PeriodMonth: "2030-03-01 2030-04-01"} {
		from, until := period.Around(sundayNight)
		require.Equal(t, want, from.Format(time.DateOnly)+" "+until.Format(time.DateOnly))
	}
}
