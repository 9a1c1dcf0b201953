package spec

import (
	"testing"

	"github.com/stretchr/testify/require"
)

const scaled = service + "scaling: {metric: concurrency, target: 0.5}\n"

func TestInvalidScalingAndRateLimits(t *testing.T) {
	const ranged = service + "replicas: 0..4\n"
	requireOneProblem(t, map[string]string{
		ranged:                                       "scaling is missing",
		scaled + "replicas: 1..":                     "has no maximum",
		service + "replicas: many":                   "from 0 to 256",
		ranged + "scaling: {target: 1}":              "metric is missing",
		ranged + "scaling: {metric: rps}":            "target is missing",
		ranged + "scaling: {metric: cpu, target: 1}": "is not a metric",
		ranged + "scaling: {metric: rps, target: 0}": "the load that one replica should carry",

		service + "rate_limits: [{burst: 1}]":                       "rps is missing",
		service + "rate_limits: [{rps: 1, prefix: api}]":            "start it with /",
		service + "rate_limits: [{rps: 1, key: header}]":            "header is missing",
		service + "rate_limits: [{rps: 1}, {rps: 2, prefix: /}]":    "give each prefix one limit",
		service + "probes: [{until_ready: true, restart_after: 5}]": "remove until_ready",
		"type: gateway": "start berthd with --service-domain",
	})
}

func TestReplicasAreChangedAsAFileWouldWriteThem(t *testing.T) {
	config, _, err := Parse("", []byte(scaled+"replicas: ..4"))
	require.NoError(t, err)
	require.Equal(t, "0..4", config.Run.Replicas.String())
	for _, text := range []string{"0", "3", "1..8"} {
		changed, err := config.Run.WithReplicas(text)
		require.NoError(t, err)
		require.Equal(t, text, changed.Replicas.String())
	}
	for _, text := range []string{"many", "-1", "257", "4..1", "2..", "1.5", "[1]", "1\nimage: x"} {
		_, err := config.Run.WithReplicas(text)
		require.ErrorContains(t, err, "replicas", text)
	}
}

func TestAGatewayIsAcceptedWithANote(t *testing.T) {
	for value, notes := range map[string]int{"true": 1, "edge": 1, "false": 0} {
		_, warnings, err := Parse("", []byte(service+"gateway: "+value))
		require.NoError(t, err)
		require.Len(t, warnings, notes, value)
	}
}
