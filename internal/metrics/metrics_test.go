package metrics

import (
	"net/http/httptest"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/stretchr/testify/assert"
)

func TestAScrapeShowsOnlyTheProjectsItIsGiven(t *testing.T) {
	waits.Reset()
	providerErrors.Reset()
	ObserveWait("shown", 2*time.Second)
	ObserveWait("hidden", time.Second)
	ProviderError("aws", "quota")

	scrape := httptest.NewRecorder()
	promhttp.HandlerFor(Gatherer([]Project{{Name: "shown"}}), promhttp.HandlerOpts{}).ServeHTTP(scrape, httptest.NewRequest("GET", "/metrics", nil))
	for _, line := range []string{
		`berth_run_wait_seconds_sum{project="shown"} 2`, `berth_queue_depth{project="shown"} 0`,
		`berth_provider_errors_total{backend="aws",kind="quota"} 1`, "berth_handoff_seconds_count",
	} {
		assert.Contains(t, scrape.Body.String(), line)
	}
	assert.NotContains(t, scrape.Body.String(), "hidden")
}
