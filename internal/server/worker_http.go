package server

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.temporal.io/sdk/client"

	"github.com/berth-run/berth/internal/metrics"
	"github.com/berth-run/berth/internal/reconcile"
	"github.com/berth-run/berth/internal/refusal"
	"github.com/berth-run/berth/internal/store"
)

// workerHandler is all that a process without the web role serves.
func (d *daemon) workerHandler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", d.workerHealth)
	mux.HandleFunc("GET /metrics", d.workerMetrics)
	return mux
}

func (d *daemon) workerHealth(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), 5*time.Second)
	defer cancel()
	notice, err := reconcile.StuckNotice(ctx, d.store)
	if refusal.KindOf(err) != 0 {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	if err != nil {
		http.Error(w, "the database does not answer", http.StatusServiceUnavailable)
		return
	}
	if _, err := d.temporal.CheckHealth(ctx, &client.CheckHealthRequest{}); err != nil {
		http.Error(w, "Temporal does not answer", http.StatusServiceUnavailable)
		return
	}
	printf(w, "ok\n%s", notice)
}

// workerMetrics is for server admins, since the labels name every project. Failures are not
// throttled here, so it does not take --admin-token, which a person may have chosen.
func (d *daemon) workerMetrics(w http.ResponseWriter, r *http.Request) {
	bearer, err := d.store.Authenticate(r.Context(), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	if err != nil || !bearer.Admin || bearer.Kind != store.TokenAPI {
		http.Error(w, "send a token that a server admin made with `berth user token create`, as Authorization: Bearer TOKEN", http.StatusUnauthorized)
		return
	}
	promhttp.HandlerFor(metrics.Process(), promhttp.HandlerOpts{}).ServeHTTP(w, r)
}
