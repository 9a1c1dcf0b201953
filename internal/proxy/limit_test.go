package proxy

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/spec"
)

func TestABucketLeaksAsNginxsDoes(t *testing.T) {
	b, limit := buckets{}, spec.RateLimit{RPS: 4, Burst: 1}
	const ms = time.Millisecond
	for i, c := range []struct{ at, wait time.Duration }{{0, 0}, {0, 0}, {0, 250 * ms}, {249 * ms, ms}, {250 * ms, 0}, {250 * ms, 250 * ms}, {time.Hour, 0}, {time.Hour, 0}, {time.Hour, 250 * ms}} {
		wait, err := b.fill(t.Context(), "run", limit, "key", epoch.Add(c.at))
		require.NoError(t, err)
		assert.Equal(t, c.wait, wait, "request %d", i)
	}
	b.forgetEmpty(epoch.Add(2 * time.Hour))
	assert.Empty(t, b.byRun)
}

func TestAServiceWithTooManyCallersCrowdsOnlyItsOwn(t *testing.T) {
	b, limit := buckets{}, spec.RateLimit{RPS: 1}
	waitOf := func(run, key string) time.Duration {
		wait, err := b.fill(t.Context(), run, limit, key, epoch)
		require.NoError(t, err)
		return wait
	}
	for i := range maxBuckets {
		require.Zero(t, waitOf("crowded", strconv.Itoa(i)))
	}
	assert.Equal(t, []time.Duration{0, time.Second}, []time.Duration{waitOf("crowded", "a"), waitOf("crowded", "b")})
	assert.Equal(t, []time.Duration{0, 0}, []time.Duration{waitOf("quiet", "a"), waitOf("quiet", "b")})
}

func TestALimitCoversEverySpellingOfItsPaths(t *testing.T) {
	limits := []spec.RateLimit{{Prefix: "/api/"}, {Prefix: "/my%20files/"}, {Prefix: "/old//v1/"}, {Prefix: "/100%"}, {Prefix: "/."}, {Prefix: "/%61"}}
	for requested, want := range map[string]string{
		"/api/": "/api/", "//api//x": "/api/", "/api/.": "/api/", "/api/x/..": "/api/", "/api": "/%61", "/api/..": "", "/other": "",
		"/my files/a": "/my%20files/", "/old//v1/a": "/old//v1/", "/100%/a": "/100%", "/.env": "/.",
	} {
		found, _ := limitOn(limits, requested)
		assert.Equal(t, want, found.Prefix, requested)
	}
}
