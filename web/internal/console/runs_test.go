package console

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/labstack/echo/v4"
	"github.com/stretchr/testify/require"

	"github.com/berth-run/berth/internal/store"
	"github.com/berth-run/berth/internal/testkit/storetest"
	"github.com/berth-run/berth/spec"
	"github.com/berth-run/berth/web/internal/app"
	"github.com/berth-run/berth/web/internal/auth"
)

// BenchmarkRunsPage serves the list of a project that has 10,000 active runs, all of which are counted.
func BenchmarkRunsPage(b *testing.B) {
	s, token := storetest.SQLite(b).Open(b), store.GenerateToken()
	require.NoError(b, s.EnsureAdmin(b.Context(), token))
	for i := range 10_000 {
		config := &spec.Run{Type: spec.TypeTask, Name: fmt.Sprint("run-", i), Commands: []string{"true"}}
		row := store.Run{ID: store.NewID(), Project: storetest.Project, Name: config.Name, Type: config.Type, User: store.AdminUser, SubmittedAt: store.Now()}
		_, err := s.CreateRun(b.Context(), row, config)
		require.NoError(b, err)
	}
	e := echo.New()
	Mount(e, auth.NewGate(&app.App{Store: s}), "")
	for name, path := range map[string]string{"first": "/", "last": "/?cursor=51", "filtered": "/?name=nothing"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				request, reply := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
				request.Header.Set(echo.HeaderAuthorization, "Bearer "+token)
				e.ServeHTTP(reply, request)
				require.Contains(b, reply.Body.String(), "10,000")
			}
		})
	}
}
